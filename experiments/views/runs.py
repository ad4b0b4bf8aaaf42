"""A run's grid, and two runs side by side."""

from operator import attrgetter
from typing import Any

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from experiments.access.decorators import SignedInRequest, requires
from experiments.models import ProblemRevision, Run
from experiments.models.experiments import as_metrics
from experiments.views.changes import changed_parts
from experiments.views.common import experiment_named, number_in, paged
from experiments.views.tallies import Tally, tally

CELLS_A_PAGE = 1_000
# Putting regressions first means scoring every problem, not only a page of them.
MAX_SORTED_PROBLEMS = 200


def get_run(pk: int | None) -> Run:
    return get_object_or_404(Run.objects.select_related("experiment", "version", "work", "iteration"), pk=pk)


def _revision_ids(run: Run) -> list[int]:
    return list(run.trials.values_list("revision", flat=True).distinct().order_by("revision"))


def _page_size(trials: int, problems: int) -> int:
    return max(1, min(50, CELLS_A_PAGE * problems // max(trials, 1)))


def _by_revision(run: Run, revision_ids: list[int]) -> dict[int, Tally]:
    return tally(run.trials.filter(revision__in=revision_ids), attrgetter("revision_id"), as_metrics(run.work.weights))


@requires("viewer")
def index(request: SignedInRequest, name: str) -> HttpResponse:
    experiment = experiment_named(name)
    runs = experiment.runs.prefetch_related("version", "iteration", "work").order_by("-id")
    return render(request, "experiments/runs.html", {"experiment": experiment, "page": paged(request, runs)})


@requires("viewer")
def detail(request: SignedInRequest, pk: int) -> HttpResponse:
    run = get_run(pk)
    revision_ids = _revision_ids(run)
    page = paged(request, revision_ids, _page_size(run.planned, len(revision_ids)))
    tallies = _by_revision(run, list(page))
    revisions = ProblemRevision.objects.filter(pk__in=list(page)).select_related("problem").defer("data")
    statuses = run.summary["statuses"] if run.summary else dict(run.trials.values_list("status").annotate(Count("id")))
    context = {
        "run": run,
        "experiment": run.experiment,
        "weights": as_metrics(run.work.weights),
        "statuses": {status or "PENDING": number for status, number in sorted(statuses.items())},
        "done": sum(number for status, number in statuses.items() if status not in ("", "PENDING", "CANCELLED")),
        "page": page,
        "rows": [(revision, tallies[revision.pk]) for revision in revisions.order_by("pk")],
        "others": run.experiment.runs.exclude(pk=pk).values("id", "version__number", "purpose").order_by("-id")[:30],
    }
    return render(request, "experiments/run.html", context)


@requires("viewer")
def compare(request: SignedInRequest) -> HttpResponse:
    before, after = get_run(number_in(request, "a")), get_run(number_in(request, "b"))
    problems: dict[int, list[int | None]] = {}
    for place, run in enumerate((before, after)):
        for problem_id, revision_id in run.trials.values_list("revision__problem", "revision").distinct():
            problems.setdefault(problem_id, [None, None])[place] = revision_id
    pairs = [problems[key] for key in sorted(problems)]
    size = _page_size(before.planned + after.planned, len(pairs))
    worst_first = len(pairs) <= MAX_SORTED_PROBLEMS and before.planned + after.planned <= 4 * CELLS_A_PAGE
    if worst_first:
        page = paged(request, sorted(_compared(before, after, pairs), key=_regressions_first), size)
    else:
        page = paged(request, pairs, size)
    context = {
        "before": before,
        "after": after,
        "runs": [before, after],
        "experiment": after.experiment,
        "comparable": _comparable(before, after),
        "weights": [as_metrics(run.work.weights) for run in (before, after)],
        "parts": changed_parts(before.version.spec, after.version.spec),
        "page": page,
        "worst_first": worst_first,
        "rows": page if worst_first else _compared(before, after, list(page)),
    }
    return render(request, "experiments/run_comparison.html", context)


def _comparable(before: Run, after: Run) -> bool:
    first, second = ((run.work.weights, run.experiment.pipeline_kind, run.version.simulated) for run in (before, after))
    return first == second


def _compared(before: Run, after: Run, pairs: list[list[int | None]]) -> list[dict[str, Any]]:
    old = _by_revision(before, [first for first, _ in pairs if first])
    new = _by_revision(after, [second for _, second in pairs if second])
    revisions = ProblemRevision.objects.select_related("problem").defer("data").in_bulk([*old, *new])
    rows = []
    for first, second in pairs:
        tallies = [old.get(first or 0), new.get(second or 0)]
        row = {"revision": revisions[second or first], "edited": first and second and first != second}
        row |= {"before": tallies[0], "after": tallies[1], "change": None, "apart": False}
        scores = [found.levels["score"] for found in tallies if found and found.levels]
        if len(scores) == 2 and first == second and _comparable(before, after):
            lows, highs = ([end for s in scores if (end := s[edge]) is not None] for edge in ("low", "high"))
            row |= {"change": scores[1]["mean"] - scores[0]["mean"], "apart": len(lows) == 2 and max(lows) > min(highs)}
        rows.append(row)
    return rows


def _regressions_first(row: dict[str, Any]) -> tuple[bool, bool, float]:
    return not row["apart"], row["change"] is None, row["change"] or 0.0
