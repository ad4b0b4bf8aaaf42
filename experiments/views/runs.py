"""An experiment's runs, and one run's answers or grid."""

from operator import attrgetter
from typing import Any

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.metric import Scale
from experiments.models import ProblemRevision, Run
from experiments.models.experiments import as_metrics
from experiments.planning.case_index import has_cases
from experiments.services.grades import with_present_grades
from experiments.views import answers
from experiments.views.common import experiment_named, paged
from experiments.views.tallies import Tally, tally

CELLS_A_PAGE = 1_000
SCORED_UNASKED = 5_000  # Trials. To score a larger run after each correction would hold up the person who makes them.
_RUNS = Run.objects.select_related("experiment", "version", "work", "iteration")


def get_run(pk: int | None) -> Run:
    return with_present_grades(get_object_or_404(_RUNS, pk=pk))


def page_size(trials: int, problems: int) -> int:
    return max(1, min(50, CELLS_A_PAGE * problems // max(trials, 1)))


def by_revision(run: Run, revision_ids: list[int]) -> dict[int, Tally]:
    return tally(run.trials.filter(revision__in=revision_ids), attrgetter("revision_id"), as_metrics(run.work.weights))


@requires("viewer")
def index(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    runs = experiment.runs.prefetch_related("version", "iteration", "work").order_by("-id")
    page = paged(request, runs)
    context = {"experiment": experiment, "page": page, "runs": list(map(with_present_grades, page))}
    return render(request, "experiments/runs.html", context)


@requires("viewer")
def detail(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(_RUNS, pk=pk)
    if "score" in request.GET:
        return redirect(with_present_grades(run))
    if run.planned <= SCORED_UNASKED:
        run = with_present_grades(run)
    statuses = run.summary["statuses"] if run.summary else {}
    context: dict[str, Any] = {
        "run": run,
        "experiment": run.experiment,
        "weights": as_metrics(run.work.weights),
        "done": sum(number for status, number in statuses.items() if status not in ("PENDING", "CANCELLED")),
        "scale": Scale.of(as_metrics(run.work.weights)),
        "has_answers": has_cases(run.experiment) and run.planned,
        "others": run.experiment.runs.exclude(pk=pk).values("id", "version__number", "purpose").order_by("-id")[:30],
    }
    # The grid fills in as the trials finish, so a run under way opens on that.
    if context["has_answers"] and request.GET.get("show", "seeds" if run.state == Run.State.OPEN else "") != "seeds":
        context["answers"] = answers.of_run(run, request.GET)
    else:
        context |= _grid(request, run)
    return render(request, "experiments/run.html", context)


def _grid(request: SignedInRequest, run: Run) -> dict[str, Any]:
    revision_ids = list(run.trials.values_list("revision", flat=True).distinct().order_by("revision"))
    page = paged(request, revision_ids, page_size(run.planned, len(revision_ids)))
    tallies = by_revision(run, list(page))
    revisions = ProblemRevision.objects.filter(pk__in=list(page)).select_related("problem").defer("data")
    statuses = run.summary["statuses"] if run.summary else dict(run.trials.values_list("status").annotate(Count("id")))
    return {
        "page": page,
        "rows": [(revision, tallies[revision.pk]) for revision in revisions.order_by("pk")],
        "statuses": {status or "PENDING": number for status, number in sorted(statuses.items())},
    }
