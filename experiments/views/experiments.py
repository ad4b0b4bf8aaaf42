"""The list of experiments, one experiment's overview, and how it scores."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render

from experiments import charts
from experiments.access.decorators import SignedInRequest, authorize, requires
from experiments.metric import Scale
from experiments.models import Experiment, Iteration, ReviewItem, Run
from experiments.services.experiments import change_scoring, weighable_metrics
from experiments.services.grades import with_present_grades
from experiments.views.common import errors_on, experiment_named, paged


@requires("viewer")
def index(request: SignedInRequest) -> HttpResponse:
    shows_archived = request.GET.get("show") == "archived"
    listed = Experiment.objects.filter(archived=shows_archived).select_related("live", "problem_set")
    page = paged(request, listed.order_by("name"))
    iterations = Iteration.objects.filter(experiment__in=list(page), item__isnull=False).values_list("experiment")
    total = dict(iterations.annotate(Count("id")))
    awaiting = dict(iterations.filter(item__state=ReviewItem.State.AWAITING).annotate(Count("id")))
    rows = [(experiment, total.get(experiment.pk, 0), awaiting.get(experiment.pk, 0)) for experiment in page]
    archived = Experiment.objects.filter(archived=True).count()
    context = {"page": page, "rows": rows, "shows_archived": shows_archived, "archived": archived}
    return render(request, "experiments/experiments.html", context)


@requires("viewer")
def detail(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    iterations = experiment.iterations.exclude(item=None)
    measured = iterations.filter(measurement__score__isnull=False)
    reported = measured.values_list("measurement__report__overall__metrics", flat=True).last()
    axes = charts.Axes.of(experiment.metrics, reported or (), request.GET)
    edition = charts.edition_to_draw(experiment)
    context = {
        **_live_score(experiment, measured),
        "experiment": experiment,
        "axes": axes,
        "scale": Scale.of(experiment.metrics),
        "progress": charts.score_over_iterations(experiment, edition),
        "path": charts.path_of_versions(experiment, edition, axes),
        "draws_earlier_problems": edition != experiment.problem_set.edition,
        "problems": experiment.problem_set.current_revisions().count(),
        "awaiting": iterations.filter(item__state=ReviewItem.State.AWAITING).count(),
        "spent": experiment.work.aggregate(
            cost=Sum("cost"),
            tokens=Sum("tokens"),
            trials=Sum("trials_done"),
            unpriced=Sum("unpriced_tokens") + Sum("unpriced_trials"),
        ),
        "unfinished": experiment.work.unfinished().order_by("-id")[:5],
        "page": paged(request, iterations.select_related("item", "measurement").order_by("-id"), 20),
    }
    return render(request, "experiments/experiment.html", context)


def _live_score(experiment: Experiment, measured: QuerySet[Iteration]) -> dict[str, Any]:
    """Where to read it: on the present problems if it was measured on those, and in a run rather than a verdict."""
    runs = experiment.runs.filter(
        purpose=Run.Purpose.BENCHMARK,
        state=Run.State.FINISHED,
        version=experiment.live,
        work__weights=experiment.weights,
    )
    if program := experiment.program.partition(":")[0]:
        runs = runs.filter(work__identity=program)
    verdicts = measured.filter(
        Q(candidate=experiment.live) | Q(parent=experiment.live), experiment_edition=experiment.edition
    )
    for problems in (Q(problems_edition=experiment.problem_set.edition), Q()):
        if run := runs.filter(problems).last():
            return {"live_run": with_present_grades(run), "scored_on_earlier_problems": not problems}
        if iteration := verdicts.filter(problems).last():
            return {"live_iteration": iteration, "scored_on_earlier_problems": not problems}
    return {}


@requires("viewer")
def spending(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    titles = Run.objects.filter(work=OuterRef("pk")).values("iteration__item__title")
    work = experiment.work.annotate(title=Subquery(titles[:1])).order_by("-id")
    context = {"experiment": experiment, "page": paged(request, work)}
    return render(request, "experiments/spending.html", context)


UNITS = {"cost": " dollars a trial", "latency": " seconds"}


class ScoringForm(forms.Form):
    tolerated_breaks = forms.IntegerField(
        min_value=0,
        required=False,
        help_text="A change that breaks more problems than this is never called better. If you leave it empty, a gain "
        "beyond churn may break any problem that isn't critical.",
    )

    def __init__(self, request: SignedInRequest, experiment: Experiment) -> None:
        super().__init__(request.POST or None, initial={"tolerated_breaks": experiment.tolerated_breaks})
        self.metrics = weighable_metrics(experiment)
        for name, metric in self.metrics.items():
            self.fields[f"weight-{name}"] = forms.FloatField(
                label=name,
                initial=metric.weight,
                required=name in experiment.weights,
                help_text=f"Ranges from {metric.low:g} to {metric.high:g}{UNITS.get(name, '')}.",
            )

    def weight_fields(self) -> list[forms.BoundField]:
        return [self[f"weight-{name}"] for name in self.metrics]

    def weights(self) -> dict[str, float]:
        return {name: self.cleaned_data[f"weight-{name}"] or 0.0 for name in self.metrics}


@requires("viewer")
def scoring(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    form = ScoringForm(request, experiment)
    if request.method == "POST" and authorize(request, "admin") and form.is_valid():
        with errors_on(form):
            change_scoring(experiment, form.weights(), form.cleaned_data["tolerated_breaks"])
            messages.success(request, "The scoring is saved.")
            return redirect(request.path)
    return render(request, "experiments/scoring.html", {"experiment": experiment, "form": form})
