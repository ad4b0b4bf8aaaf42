"""Reapplying an iteration, measuring it again, and leaving edits out of it. Each shows its estimate first."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.models import Iteration
from experiments.pipelines.prompts import VersionSpec
from experiments.planning.search_verdict import edits_without
from experiments.services import approval, estimate, start
from experiments.views.changes import changed_parts
from experiments.views.common import errors_as_messages, errors_on
from experiments.views.iterations import get_iteration
from experiments.views.limit_forms import LeaveOutForm, LimitsForm, limits_of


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
    about = "Its finished trials are kept, but for those of a problem that crashed. The estimate is for the rest."
    specs = iteration.parent.spec, iteration.candidate.spec
    return _ask(
        request, iteration, form, *specs, completing=iteration, heading=f"Measure {iteration} again", about=about
    )


@requires("reviewer")
def leave_out(request: SignedInRequest, pk: int) -> HttpResponse:
    iteration, form = get_iteration(pk), LeaveOutForm(request.POST)
    form.full_clean()
    numbers = form.cleaned_data.get("edit", [])
    with errors_as_messages(request):
        rest, _ = edits_without(iteration, numbers)
        if form.confirms(iteration.experiment, numbers) and form.is_valid():
            with errors_on(form):
                return redirect(start.leave_out(iteration, numbers, request.user, form.limits(request)))
        heading = f"Leave edit {', '.join(map(str, numbers))} out of {iteration}"
        about = "The other edits are measured again on the problems that the search never used, as a new iteration."
        return _ask(request, iteration, form, iteration.parent.spec, rest, "leave_out", heading=heading, about=about)
    return redirect(iteration)


def _ask(
    request: SignedInRequest,
    iteration: Iteration,
    form: LimitsForm,
    parent: VersionSpec,
    candidate: VersionSpec,
    page: str = "remeasure",
    completing: Iteration | None = None,
    **words: str,
) -> HttpResponse:
    experiment = iteration.experiment
    context = {"iteration": iteration, "experiment": experiment, "form": form, **words}
    context["parts"] = changed_parts(parent, candidate)
    with errors_on(form):
        context["estimate"] = estimate.estimate_verdict(
            experiment, candidate, parent, iteration.policy, completing, among=iteration.kept_back
        )
    return render(request, f"experiments/{page}.html", context)
