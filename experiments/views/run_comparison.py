"""Any two runs side by side. It gives figures and no verdict."""

from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render

from experiments.access.decorators import SignedInRequest, requires
from experiments.metric import Scale
from experiments.models import ProblemRevision, Run
from experiments.models.experiments import as_metrics
from experiments.planning.case_index import cases_of_run, has_cases
from experiments.views.changes import changed_parts
from experiments.views.common import number_in, paged
from experiments.views.runs import by_revision, get_run, page_size
from experiments.views.tallies import Tally

# Putting falls first means scoring every problem, not only a page of them.
MAX_SORTED_PROBLEMS = 200
MAX_SORTED_TRIALS = 4_000
MAX_FLIPPED_CASES = 3_000  # The runs' indexes can say at once which of so many passed.


@dataclass
class ComparedProblem:
    revision: ProblemRevision
    before: Tally | None
    after: Tally | None
    edited: bool
    change: float | None = None
    apart: bool = False

    def measure(self) -> None:
        from experiments.gate import are_apart

        if self.edited or not (self.before and self.before.levels and self.after and self.after.levels):
            return
        self.change = self.after.levels["score"]["mean"] - self.before.levels["score"]["mean"]
        self.apart = are_apart(self.before.levels, self.after.levels)


@requires("viewer")
def compare(request: SignedInRequest) -> HttpResponse:
    runs = before, after = get_run(number_in(request, "a")), get_run(number_in(request, "b"))
    old, new = map(_revisions_by_name, runs)
    pairs = [(old.get(name, 0), new.get(name, 0)) for name in old | new]
    trials = before.planned + after.planned
    worst_first = len(pairs) <= MAX_SORTED_PROBLEMS and trials <= MAX_SORTED_TRIALS
    if worst_first:
        rows = sorted(_rows(before, after, pairs), key=lambda row: (not row.apart, row.change is None, row.change or 0))
    flips_first = not worst_first and len(pairs) <= MAX_FLIPPED_CASES and all(map(_has_index, runs))
    if flips_first:
        pairs = _flips_first(before, after, pairs)
    page = paged(request, rows if worst_first else pairs, page_size(trials, len(pairs)))
    context = {
        "before": before,
        "after": after,
        "runs": runs,
        "experiment": after.experiment,
        "comparable": _comparable(before, after),
        "weights": [as_metrics(run.work.weights) for run in runs],
        "scale": Scale.of(as_metrics(after.work.weights)) if _comparable(before, after) else Scale(),
        "parts": changed_parts(before.version.spec, after.version.spec),
        "page": page,
        "worst_first": worst_first,
        "flips_first": flips_first,
        "rows": page if worst_first else _rows(before, after, list(page)),
    }
    return render(request, "experiments/run_comparison.html", context)


def _revisions_by_name(run: Run) -> dict[str, int]:
    """By name, since two experiments that were made from one file each have their own set."""
    revisions = ProblemRevision.objects.filter(pk__in=run.trials.values("revision"))
    return dict(revisions.order_by("problem").values_list("problem__name", "id"))


def _has_index(run: Run) -> bool:
    return bool(run.summary) and has_cases(run.experiment)


def _flips_first(before: Run, after: Run, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    old, new = (
        {case.revision_id: passed / tried for case in cases_of_run(run) for _, passed, tried, _ in case.sides if tried}
        for run in (before, after)
    )
    changes = {(a, b): new[b] - old[a] if a in old and b in new else 0.0 for a, b in pairs}
    return sorted(pairs, key=lambda pair: (not changes[pair], changes[pair]))


def _comparable(before: Run, after: Run) -> bool:
    first, second = ((run.work.weights, run.experiment.pipeline_kind, run.version.simulated) for run in (before, after))
    return first == second


def _rows(before: Run, after: Run, pairs: list[tuple[int, int]]) -> list[ComparedProblem]:
    """A pair holds a problem's revision in each run, or 0 where that run lacks it."""
    old, new = by_revision(before, [a for a, _ in pairs]), by_revision(after, [b for _, b in pairs])
    revisions = ProblemRevision.objects.select_related("problem").defer("data").in_bulk([*old, *new])
    content = {pk: (revision.digest, revision.category) for pk, revision in revisions.items()}
    rows = [
        ComparedProblem(revisions[b or a], old.get(a), new.get(b), edited=bool(a and b and content[a] != content[b]))
        for a, b in pairs
    ]
    if _comparable(before, after):
        for row in rows:
            row.measure()
    return rows
