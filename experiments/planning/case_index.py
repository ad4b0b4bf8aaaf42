"""How each case went, in a run or in a verdict: what the table of answers sorts, counts and filters."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from experiments.metric import Metric
from experiments.models import CaseIndex, Experiment, Iteration, Measurement, Run, Trial
from experiments.models.experiments import as_metrics
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.planning.grading import NO_ANSWER, SIDES

LONGEST_CAUSE = 100


class Case(NamedTuple):
    revision_id: int
    group: str
    category: str
    label: str
    checks: list[str]  # Those that a shown trial fails.
    cause: str
    # For each version: the trial to show or 0, how many trials passed, out of how many, and the first trial of any
    # case that gave the same answer. A classifier has few answers, so a search reads few traces.
    sides: list[list[int]]


class IndexedTrial(NamedTuple):
    id: int
    passed: bool
    label: str
    checks: list[str]
    cause: str
    same_answer_as: int


def has_cases(experiment: Experiment) -> bool:
    return experiment.problem_set.kind == "cases"


def store_run_index(run: Run) -> None:
    if has_cases(run.experiment):
        CaseIndex.objects.update_or_create(run=run, defaults={"cases": _index_run(run)})


def store_verdict_index(measurement: Measurement) -> None:
    if has_cases(measurement.iteration.experiment):
        cases_of_verdict(measurement)


def cases_of_run(run: Run) -> list[Case]:
    """Failures come first, the commonest cause leading."""
    if run.state == Run.State.OPEN:
        return _index_run(run)
    cases = _stored(lambda: _index_run(run), run=run)
    if run.summary:
        return cases
    # A correction has taken the summary away. Only corrected cases can differ from the index.
    answers = run.experiment.corrections.values("revision")
    corrected = _run_cases(run, Trial.objects.filter(revision__in=answers).filter(_is_in(run)))
    return _by_cause({case.revision_id: case for case in (*cases, *corrected)}.values())


def cases_of_verdict(measurement: Measurement) -> list[Case]:
    """For an iteration's latest measurement, with the grades that it had then."""
    return _stored(lambda: _index_verdict(measurement), measurement=measurement)


def side(iteration: Iteration, purpose: str) -> QuerySet[Trial]:
    return Trial.objects.filter(runs=iteration.runs.filter(purpose=purpose).values_list("pk", flat=True).last() or 0)


def _stored(make: Callable[[], list[Case]], **owner: Run | Measurement) -> list[Case]:
    index, _ = CaseIndex.objects.get_or_create(**owner, defaults={"cases": make})
    return list(map(Case._make, index.cases))


def _index_run(run: Run) -> list[Case]:
    return _by_cause(_run_cases(run, run.trials.all()))


def _is_in(run: Run) -> Exists:
    """Unlike a join, it doesn't have the database start from all of the run's trials."""
    return Exists(Run.trials.through.objects.filter(run=run, trial=OuterRef("pk")))


def _run_cases(run: Run, trials: QuerySet[Trial]) -> list[Case]:
    found = _results(trials, run.experiment, as_metrics(run.work.weights))
    cases = []
    for revision_id, category in trials.values_list("revision", "revision__category").distinct():
        results = found[revision_id]
        outcomes = {result.passed for result in results}
        group = "flaky" if len(outcomes) > 1 else "passing" if True in outcomes else "failing" if results else "untried"
        cases.append(_case(revision_id, group, category, [results], [False]))
    return cases


def _by_cause(cases: Collection[Case]) -> list[Case]:
    causes = Counter(case.cause for case in cases if case.cause)
    return sorted(cases, key=lambda case: (-causes[case.cause], case.cause, case.revision_id))


def _index_verdict(measurement: Measurement) -> list[Case]:
    iteration, counted = measurement.iteration, measurement.counted_ids()
    found = [_results(side(iteration, purpose), iteration.experiment, iteration.metrics) for purpose in SIDES]
    cases = []
    rows = measurement.problems.order_by("rank").values_list("revision", "row")
    for revision_id, row in rows.iterator():
        sides = [results[revision_id] for results in found]
        group = _group(row["status"], *(any(not r.passed for r in _among(results, counted)) for results in sides))
        # A change is shown by a trial that passes beside one that fails. Elsewhere a failure says more.
        show_a_pass = [group in ("broken", "lost"), group in ("fixed", "gained")]
        cases.append(_case(revision_id, group, row["category"], sides, show_a_pass, counted))
    return cases


def _group(status: str, failed_before: bool, failed_after: bool) -> str:
    if status == "unchanged":
        return "failing" if failed_before and failed_after else "noise" if failed_before or failed_after else "passing"
    if status == "untouched" and failed_before:
        return "failing"
    return "untried" if status == "unmeasured" else status


def _among(results: list[IndexedTrial], counted: Container[int] | None) -> list[IndexedTrial]:
    return results if counted is None else [result for result in results if result.id in counted]


def _case(
    revision_id: int,
    group: str,
    category: str,
    sides: Sequence[list[IndexedTrial]],
    show_a_pass: Sequence[bool],
    counted: Container[int] | None = None,
) -> Case:
    label, checks, cause, figures = "", set(), "", []
    for results, passed in zip(sides, show_a_pass, strict=True):
        in_figures = _among(results, counted)
        # A break may rest on a second look, which isn't counted.
        choice = results if group == "broken" else in_figures or results
        shown = next((r for r in (*in_figures, *choice) if r.passed == passed), choice[0] if choice else None)
        passes = sum(result.passed for result in in_figures)
        figures.append([shown.id, passes, len(in_figures), shown.same_answer_as] if shown else [0, 0, 0, 0])
        if shown:
            label, cause = shown.label or label, shown.cause or cause
            checks.update(shown.checks)
    return Case(revision_id, group, category, label, sorted(checks), cause, figures)


def _results(
    trials: QuerySet[Trial], experiment: Experiment, weights: Mapping[str, Metric]
) -> dict[int, list[IndexedTrial]]:
    checks = experiment.pipeline.grader.metrics
    full_marks = {name: metric.high for name, metric in weights.items() if metric.is_quality or name in checks}
    fields = (
        "id",
        "revision",
        "status",
        "metrics",
        "error",
        "diagnoses",
        "expected_label",
        "given_label",
        "answer_digest",
    )
    found: dict[int, list[IndexedTrial]] = defaultdict(list)
    first: dict[str | int, int] = {}
    for pk, revision_id, status, metrics, error, diagnoses, label, given, answer in (
        trials.filter(state=Trial.State.DONE).order_by("seed").values_list(*fields).iterator()
    ):
        short = [name for name, high in full_marks.items() if metrics.get(name, high) < high]
        # A program without checks has only its own metrics to say how it did.
        passed = status == "PASSED" or (status == "DONE" and not short)
        if passed:
            cause = ""
        elif status == RUNTIME_ERROR:
            cause = f"Crashed: {' '.join(error.split())}"
        elif diagnoses:
            kind = diagnoses[0]["kind"]
            cause = f"The reply was {NO_ANSWER[kind]}" if kind in NO_ANSWER else f"Flagged: {diagnoses[0]['text']}"
        elif label != given:
            cause = f"{label} → {given or 'no label'}"
        else:
            cause = f"Fails {' and '.join(short) or 'a check'}"
        found[revision_id].append(
            IndexedTrial(pk, passed, label, short, cause[:LONGEST_CAUSE], first.setdefault(answer or pk, pk))
        )
    return found
