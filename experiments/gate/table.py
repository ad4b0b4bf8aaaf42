"""The evidence as arrays. Column 0 is M, then come the weighted metrics, then any others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from experiments.gate.evidence import Sample
from experiments.gate.score import Counts, Floats, Mask, Weights, columns, read, stretch, worst


@dataclass(frozen=True)
class Moments:
    """One row a problem and one column a metric. Where there are too few trials for a figure, it is 0."""

    n: Floats
    mean: Floats
    squares: Floats  # summed squared deviations from the mean

    @property
    def freedom(self) -> Floats:
        return np.maximum(self.n - 1, 0)

    @property
    def variance(self) -> Floats:
        return self.squares / np.maximum(self.n - 1, 1)

    def __add__(self, other: "Moments") -> "Moments":
        """The two sets of trials as one, which forgets the side that each came from."""
        n = self.n + other.n
        share, gap = other.n / np.maximum(n, 1), other.mean - self.mean
        return Moments(n, self.mean + share * gap, self.squares + other.squares + self.n * share * gap**2)

    def where(self, rows: Mask, other: "Moments") -> "Moments":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Moments(*(np.where(rows[:, None], mine, theirs) for mine, theirs in pairs))


@dataclass(frozen=True)
class Arm:
    """The trials of one side, in the order of their problems."""

    counts: Counts
    values: Floats
    crashed: Mask

    @cached_property
    def starts(self) -> Counts:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def problem(self) -> Counts:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def crashes(self) -> Counts:
        return np.bincount(self.problem[self.crashed], minlength=len(self.counts))

    def among_first(self, counts: Counts) -> Mask:
        return np.arange(len(self.problem)) < (self.starts + counts)[self.problem]

    def only(self, keep: Mask) -> "Arm":
        return Arm(np.bincount(self.problem[keep], minlength=len(self.counts)), self.values[keep], self.crashed[keep])

    def moments(self, counts: Counts | None = None) -> Moments:
        """Of each problem's first `counts` trials, or of all."""
        origin, running = self._running
        n, total, squares = (
            running[:, self.starts + (self.counts if counts is None else counts)] - running[:, self.starts]
        )
        shift = total / np.maximum(n, 1)
        return Moments(n, np.where(n > 0, origin + shift, 0), np.maximum(squares - total * shift, 0))

    @cached_property
    def _running(self) -> tuple[Floats, Floats]:
        # Measured from the problem's first trial, so that a constant problem has exactly no variance.
        present = np.isfinite(self.values)
        values = np.where(present, self.values, 0)
        origin = np.zeros((len(self.counts), values.shape[1]))
        origin[self.counts > 0] = values[self.starts[self.counts > 0]]
        offset = (values - origin[self.problem]) * present
        running = np.zeros((3, len(values) + 1, values.shape[1]))
        np.cumsum([present, offset, offset**2], axis=1, out=running[:, 1:])
        return origin, running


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
        arms.append(Arm(counts, values[rows], crashed[rows]))
        start = rows.stop
    return arms, weights


def unweighted_names(lists: Sequence[Sequence[Sample]], weights: Weights) -> list[str]:
    seen = {name for samples in lists for sample in samples for name in sample.metrics}
    return sorted(seen - {name for name, metric in weights.items() if metric.weight})
