"""The figures of a plain run: one version, nothing to compare it with."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from experiments.gate.chance import student_quantile
from experiments.gate.evidence import Evidence
from experiments.gate.score import Floats, Mask, Weights
from experiments.gate.table import Moments, tabulate

MATTERS = 0.05  # A smaller change in one problem's M isn't worth a reader's notice.
SEEDS_TO_SHOW = 3  # Fewer can agree by luck, whatever their interval says.


class Level(TypedDict):
    """A mean with its 95% interval over seeds, which is absent where one seed can't show the noise."""

    mean: float
    low: float | None
    high: float | None


class Levels(TypedDict):
    score: Level
    metrics: dict[str, Level]
    problems: int
    trials: int
    crashed: int


class Summary(TypedDict):
    overall: Levels | None
    splits: dict[str, Levels | None]
    categories: dict[str, Levels | None]


def summarize(evidence: Sequence[Evidence], weights: Weights) -> Summary:
    """Summarize the `candidate` trials. A group has no figures unless each of its problems has a trial."""
    table = tabulate([[problem.candidate for problem in evidence]], weights, with_others=True)
    (arm,) = table.arms
    moments = arm.moments()
    crashes = arm.tally(arm.crashed)
    failures = {name: metric.high - metric.low for name, metric in table.weights.items() if metric.is_quality}
    failed_score = max((table.weights[name].weight * span for name, span in failures.items()), default=0)

    def levels(rows: Mask | list[int]) -> Levels | None:
        counts = arm.counts[rows]
        if not len(counts) or not counts.all():
            return None
        group = Moments(moments.n[rows], moments.mean[rows], moments.squares[rows])
        found = {
            name: _level(group, column, table.ranges, failures.get(name, 0))
            for column, name in enumerate(table.names, 1)
            if group.n[:, column].any()
        }
        return Levels(
            score=_level(group, 0, table.ranges, failed_score),
            metrics=found,
            problems=len(counts),
            trials=int(counts.sum()),
            crashed=int(crashes[rows].sum()),
        )

    held_out = np.array([problem.held_out for problem in evidence], dtype=bool)
    categories: dict[str, list[int]] = {}
    for row, problem in enumerate(evidence):
        categories.setdefault(problem.category, []).append(row)
    return Summary(
        overall=levels(np.ones(len(evidence), dtype=bool)),
        splits={"train": levels(~held_out), "held-out": levels(held_out)},
        categories={name: levels(rows) for name, rows in sorted(categories.items())},
    )


def are_apart(before: Levels, after: Levels) -> bool:
    """Between two plain runs, which have no verdict: the change matters, and the two intervals don't overlap."""
    lower, higher = sorted((before, after), key=lambda levels: levels["score"]["mean"])
    ceiling, floor = lower["score"]["high"], higher["score"]["low"]
    if ceiling is None or floor is None or min(lower["trials"], higher["trials"]) < SEEDS_TO_SHOW:
        return False
    return floor > ceiling and higher["score"]["mean"] - lower["score"]["mean"] >= MATTERS


def _level(group: Moments, column: int, ranges: Floats, failure: float) -> Level:
    present = group.n[:, column] > 0
    n, means, variances = (part[present, column] for part in (group.n, group.mean, group.variance))
    mean, freedom = float(means.mean()), float((n - 1).sum())
    if not freedom:
        return Level(mean=mean, low=None, high=None)
    parts = np.where(n > 1, variances, (variances * (n - 1)).sum() / freedom) / n
    if parts.any():
        freedom = min(freedom, parts.sum() ** 2 / (parts**2 / np.maximum(n - 1, 1)).sum())
    reach = float(student_quantile(0.025, freedom) * np.sqrt(parts.sum()) / len(n))
    if not reach:  # Trials that all agree are not certainty: the next one could go the other way.
        reach = failure / (float(n.sum()) + 1)
    low, high = np.clip([mean - reach, mean + reach], *ranges[:, column]).tolist()
    return Level(mean=mean, low=low, high=high)
