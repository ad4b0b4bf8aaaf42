"""What a version would cost in use, and how long it would take, from the trials behind a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from experiments.gate import Report, Sample
from experiments.models import Run
from experiments.planning.comparison import Comparison
from experiments.planning.reuse import samples_by_revision
from experiments.verdicts import NO_WORSE, RunningCost, standing

PER_CASES = 1000


def mean_of(name: str, samples: Iterable[Sample]) -> float | None:
    """A crash has no metrics, so it counts for nothing here, whatever it does to the score."""
    values = [sample.metrics[name] for sample in samples if name in sample.metrics]
    return fmean(values) if values else None


def running_cost(comparison: Comparison, report: Report) -> RunningCost:
    """Over the problems that both sides were tried on, so a candidate that was dropped early has its figures too."""
    counted = set(report.counted)
    before, after = (
        samples_by_revision(comparison.runs[side].trials.all())
        for side in (Run.Purpose.BASELINE, Run.Purpose.CANDIDATE)
    )
    pairs: dict[bool, list[list[list[Sample]]]] = {True: [], False: []}
    for row in report.problems:
        revision, is_touched = comparison.entries[row["name"]].revision_id, row["status"] != "untouched"
        sides = before[revision], (after if is_touched else before)[revision]
        pairs[is_touched].append([[sample for sample in side if sample.id in counted] for side in sides])

    def figures(name: str, scale: int) -> dict[str, float | None]:
        # The touched problems that were tried stand for all the touched, and likewise the others.
        groups = [(means, len(group)) for group in pairs.values() if (means := _paired_means(name, group))]
        sizes = [size for _, size in groups]
        return {
            side: scale * fmean([means[place] for means, _ in groups], sizes) if groups else None
            for place, side in enumerate(("before", "after"))
        }

    return RunningCost(figures("cost", PER_CASES), figures("latency", 1))


def _paired_means(name: str, pairs: Sequence[Sequence[Sequence[Sample]]]) -> list[float]:
    means = ([mean for side in pair if (mean := mean_of(name, side)) is not None] for pair in pairs)
    return [fmean(side) for side in zip(*(pair for pair in means if len(pair) == 2), strict=True)]


def with_running_cost(report: Report, running: RunningCost, *, simulated: bool) -> Report:
    """A change that only had to be no worse opens with what it saves. A simulator's timings say nothing."""
    if simulated or report.verdict == "incomplete":
        return report
    sentence, is_no_worse = report.sentence, standing(report.verdict, report.passed) == NO_WORSE
    if is_no_worse and running.cheaper:
        sentence = f"{running.cheaper}; {sentence[0].lower()}{sentence[1:]}"
    return replace(report, sentence=f"{sentence} {running.sentence(with_saving=not is_no_worse)}".strip())
