"""Starting a run or a campaign, following it, and pausing, resuming or cancelling it."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from experiments.access.decorators import SignedInRequest, authorize, requires
from experiments.models import Work
from experiments.optimizer.search import ENOUGH_PROBLEMS, suggested_trials
from experiments.services import control, estimate, start
from experiments.services.grades import with_present_grades
from experiments.views import sweeps
from experiments.views.common import back_or, errors_as_messages, errors_on, experiment_named, paged
from experiments.views.limit_forms import CampaignForm, RunForm, limits_of


@requires("admin")
def start_run(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    form, forecast = RunForm(request.POST or {"seeds": 3}), None
    if form.is_valid():
        with errors_on(form):
            if form.confirms(experiment, form.cleaned_data["seeds"]):
                work = start.start_run(experiment, form.cleaned_data["seeds"], form.limits(request))
                return redirect(work.runs.first() or work)
            forecast = estimate.estimate_run(experiment, form.cleaned_data["seeds"])
    context = {"experiment": experiment, "form": form, "estimate": forecast}
    return render(request, "experiments/start_run.html", context)


@requires("admin")
def start_campaign(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    problems = experiment.problem_set.current_revisions().count()
    suggests_search = problems >= ENOUGH_PROBLEMS
    suggested = {"way": "search" if suggests_search else "steps", "trials": suggested_trials(problems), "steps": 4}
    form, forecast = CampaignForm(request.POST or suggested | {"model": experiment.optimizer_model}), None
    if form.is_valid():
        trials, steps, model = (form.cleaned_data[name] for name in ("trials", "steps", "model"))
        with errors_on(form):
            if form.cleaned_data["way"] == "search":
                limits = form.limits(request)
                # Without a number of trials, the budget is the order.
                if form.confirms(experiment, "search", trials or [limits.budget], model):
                    return redirect(start.start_search(experiment, trials, limits, model))
                forecast = estimate.estimate_search(experiment, trials, limits, model)
            else:
                if form.confirms(experiment, steps, model):
                    return redirect(start.start_campaign(experiment, steps or 0, form.limits(request), model))
                forecast = estimate.estimate_campaign(experiment, steps or 0, model)
    context = {"experiment": experiment, "form": form, "estimate": forecast}
    context |= {"problems": problems, "suggests_search": suggests_search}
    return render(request, "experiments/start_campaign.html", context)


@requires("viewer")
def detail(request: SignedInRequest, pk: int) -> HttpResponse:
    work = get_object_or_404(Work.objects.select_related("experiment__live"), pk=pk)
    if work.kind == Work.Kind.SWEEP:
        return sweeps.detail(request, work)
    runs = work.runs.filter(iteration=None).select_related("version", "work").order_by("-id")[:10]
    context = {
        "work": work,
        "experiment": work.experiment,
        "page": paged(request, work.iterations.select_related("item", "measurement").order_by("-id"), 25),
        "runs": list(map(with_present_grades, runs)),
        "invalid_proposals": work.invalid_proposals.order_by("-id")[:20],
        "calls": work.replies.count(),
    }
    return render(request, "experiments/work.html", context)


@requires("viewer")
def calls(request: SignedInRequest, pk: int) -> HttpResponse:
    work = get_object_or_404(Work.objects.select_related("experiment"), pk=pk)
    context = {"subject": work, "experiment": work.experiment, "page": paged(request, work.replies.order_by("id"), 5)}
    return render(request, "experiments/calls.html", context)


@requires("reviewer")
@require_POST
def steer(request: SignedInRequest, pk: int) -> HttpResponse:
    work = get_object_or_404(Work, pk=pk)
    with errors_as_messages(request):
        match request.POST.get("action"):
            case "pause":
                control.pause(work)
            case "cancel":
                control.cancel(work)
            case "resume" if authorize(request, "admin"):
                control.resume(work, limits_of(request), needs_room=True)
    return back_or(request, work)
