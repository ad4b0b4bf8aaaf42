"""Reapplying a stale iteration, and measuring an incomplete one again. Each shows its estimate first."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.models import Iteration
from experiments.pipelines.prompts import VersionSpec
from experiments.services import approval, estimate, start
from experiments.views.changes import changed_parts
from experiments.views.common import errors_as_messages, errors_on
from experiments.views.iterations import get_iteration
from experiments.views.limit_forms import LimitsForm, limits_of


@requires("reviewer")
def reapply(request: SignedInRequest, pk: int) -> HttpResponse:
    iteration, form = get_iteration(pk), LimitsForm(request.POST)
    live = iteration.experiment.live_version
    merged = approval.carried_over(iteration, live)
    if not isinstance(merged, VersionSpec):
        # There is nothing to measure. The service marks the iteration, whose page then says why.
        if request.method == "POST":
            with errors_as_messages(request):
                iteration = start.reapply(iteration, request.user, limits_of(request))
        return redirect(iteration)
    if form.confirms(iteration.experiment) and form.is_valid():
        with errors_on(form):
            return redirect(start.reapply(iteration, request.user, form.limits(request)))
    about = f"Its own change is carried over to the live version, {live}, and measured as a new iteration."
    return _ask(request, iteration, form, live.spec, merged, heading=f"Reapply {iteration}", about=about)


@requires("reviewer")
def measure_again(request: SignedInRequest, pk: int) -> HttpResponse:
    iteration, form = get_iteration(pk), LimitsForm(request.POST)
    if form.confirms(iteration.experiment) and form.is_valid():
        with errors_on(form):
            start.measure_again(iteration, form.limits(request))
            return redirect(iteration)
    about = "Finished trials are kept, so it may take fewer than the estimate."
    specs = iteration.parent.spec, iteration.candidate.spec
    return _ask(request, iteration, form, *specs, heading=f"Measure {iteration} again", about=about)


def _ask(
    request: SignedInRequest,
    iteration: Iteration,
    form: LimitsForm,
    parent: VersionSpec,
    candidate: VersionSpec,
    **words: str,
) -> HttpResponse:
    experiment = iteration.experiment
    context = {"iteration": iteration, "experiment": experiment, "form": form, **words}
    context["parts"] = changed_parts(parent, candidate)
    with errors_on(form):
        context["estimate"] = estimate.estimate_verdict(experiment, candidate, parent)
    return render(request, "experiments/remeasure.html", context)
