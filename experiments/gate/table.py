"""The evidence as arrays. Column 0 is M, then come the weighted metrics, then any others."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from experiments.gate.evidence import Sample
from experiments.gate.score import Counts, Floats, Mask, Weights, columns, read, stretch, worst


@dataclass(frozen=True)
class Moments:
    """One row a problem and one column a metric. With no trials, or one for the variance, the figure is 0."""

    n: Floats
    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class Arm:
    """The trials of one side, in the order of their problems."""

    counts: Counts
    problem: Counts
    position: Counts
    values: Floats
    crashed: Mask

    @classmethod
    def of(cls, counts: Counts, values: Floats, crashed: Mask) -> "Arm":
        problem = np.repeat(np.arange(len(counts)), counts)
        position = np.arange(len(problem)) - (np.cumsum(counts) - counts)[problem]
        return cls(counts, problem, position, values, crashed)

    def only(self, keep: Mask) -> "Arm":
        counts = np.bincount(self.problem[keep], minlength=len(self.counts))
        return Arm.of(counts, self.values[keep], self.crashed[keep])

    def first(self, counts: Counts) -> "Arm":
        return self.only(self.position < counts[self.problem])

    def moments(self) -> Moments:
        present = np.isfinite(self.values)
        n = self._sum(present.astype(float))
        mean = self._sum(np.where(present, self.values, 0)) / np.maximum(n, 1)
        squares = self._sum(np.where(present, self.values - mean[self.problem], 0) ** 2)
        return Moments(n, mean, squares / np.maximum(n - 1, 1))

    def _sum(self, values: Floats) -> Floats:
        total = np.zeros((len(self.counts), values.shape[1]))
        filled = self.counts > 0
        total[filled] = np.add.reduceat(values, (np.cumsum(self.counts) - self.counts)[filled])
        return total


def tabulate(
    sides: Sequence[Sequence[Sequence[Sample]]], weights: Weights, others: Sequence[str] = ()
) -> tuple[list[Arm], Weights]:
    """One arm for each side's lists of samples, and the weighted metrics with their ranges widened."""
    weights = {name: metric for name, metric in weights.items() if metric.weight}
    samples = list(chain.from_iterable(chain.from_iterable(sides)))
    values, crashed = read(samples, weights)
    weights = stretch(weights, values[~crashed])
    values[crashed] = [worst(metric) for metric in weights.values()]
    unweighted = columns(samples, others)
    unweighted[crashed] = np.nan
    values = np.column_stack([values @ [metric.weight for metric in weights.values()], values, unweighted])
    arms, start = [], 0
    for side in sides:
        counts = np.fromiter(map(len, side), dtype=np.int64, count=len(side))
        rows = slice(start, start + int(counts.sum()))
        arms.append(Arm.of(counts, values[rows], crashed[rows]))
        start = rows.stop
    return arms, weights


def unweighted_names(lists: Sequence[Sequence[Sample]], weights: Weights) -> list[str]:
    seen = {name for samples in lists for sample in samples for name in sample.metrics}
    return sorted(seen - {name for name, metric in weights.items() if metric.weight})
