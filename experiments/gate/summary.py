"""The figures of a plain run: one version, nothing to compare it with."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from experiments.gate.evidence import Evidence
from experiments.gate.score import Floats, Mask, Weights
from experiments.gate.student import quantile
from experiments.gate.table import Moments, tabulate, unweighted_names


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
    lists = [problem.candidate for problem in evidence]
    others = unweighted_names(lists, weights)
    (arm,), weights = tabulate([lists], weights, others)
    moments = arm.moments()
    crashes = arm.crashes

    def levels(rows: Mask | list[int]) -> Levels | None:
        counts = arm.counts[rows]
        if not len(counts) or not counts.all():
            return None
        group = Moments(moments.n[rows], moments.mean[rows], moments.squares[rows])
        found = {
            name: _level(group.n[:, column], group.mean[:, column], group.variance[:, column])
            for column, name in enumerate([*weights, *others], 1)
            if group.n[:, column].any()
        }
        return Levels(
            score=_level(group.n[:, 0], group.mean[:, 0], group.variance[:, 0]),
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


def _level(n: Floats, means: Floats, variances: Floats) -> Level:
    n, means, variances = n[n > 0], means[n > 0], variances[n > 0]
    mean, freedom = float(means.mean()), float((n - 1).sum())
    if not freedom:
        return Level(mean=mean, low=None, high=None)
    parts = np.where(n > 1, variances, (variances * (n - 1)).sum() / freedom) / n
    if parts.any():
        freedom = min(freedom, parts.sum() ** 2 / (parts**2 / np.maximum(n - 1, 1)).sum())
    reach = float(quantile(0.025, freedom) * np.sqrt(parts.sum()) / len(n))
    return Level(mean=mean, low=mean - reach, high=mean + reach)
