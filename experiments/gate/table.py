"""The evidence as arrays. Column 0 is M, then come the gated metrics, then any others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from experiments.gate.evidence import Sample
from experiments.gate.score import Counts, Floats, Mask, Weights, columns, gated, read, stretch, worst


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
    places: Counts  # of each trial in the table's samples
    _moments: dict[bytes, Moments] = field(default_factory=dict, init=False)

    @cached_property
    def starts(self) -> Counts:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def problem(self) -> Counts:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def tally(self, trials: Mask) -> Counts:
        return np.bincount(self.problem[trials], minlength=len(self.counts))

    def among_first(self, counts: Counts) -> Mask:
        return np.arange(len(self.problem)) < (self.starts + counts)[self.problem]

    def between(self, first: Counts, last: Counts) -> Mask:
        return self.among_first(last) & ~self.among_first(first)

    def only(self, keep: Mask) -> "Arm":
        return Arm(self.tally(keep), self.values[keep], self.crashed[keep], self.places[keep])

    def moments(self, counts: Counts | None = None) -> Moments:
        """Of each problem's first `counts` trials, or of all."""
        counts = self.counts if counts is None else counts
        if (key := counts.tobytes()) not in self._moments:
            origin, running = self._running
            n, total, squares = running[:, self.starts + counts] - running[:, self.starts]
            shift = total / np.maximum(n, 1)
            mean, squares = np.where(n > 0, origin + shift, 0), np.maximum(squares - total * shift, 0)
            self._moments[key] = Moments(n, mean, squares)
        return self._moments[key]

    def extremes(self, counts: Counts) -> tuple[Floats, Floats]:
        """The lowest and the highest of each problem's first `counts` trials, or NaN."""
        lowest, highest = np.full((2, len(counts), self.values.shape[1]), np.nan)
        values, filled = self.values[self.among_first(counts)], counts > 0
        starts = (np.cumsum(counts) - counts)[filled]
        lowest[filled], highest[filled] = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
        return lowest, highest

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


@dataclass(frozen=True)
class TrialTable:
    arms: list[Arm]
    samples: list[Sample]
    weights: Weights  # the gated metrics, with their ranges widened over the values seen
    others: list[str]
    ranges: Floats  # the lowest and the highest that each column can be

    @property
    def names(self) -> list[str]:
        return [*self.weights, *self.others]


def tabulate(sides: Sequence[Sequence[Sequence[Sample]]], weights: Weights, *, with_others: bool) -> TrialTable:
    """One arm for each side's lists of samples. Only figures need the metrics that aren't gated."""
    samples = list(chain.from_iterable(chain.from_iterable(sides)))
    counts = [np.fromiter(map(len, side), dtype=np.int64, count=len(side)) for side in sides]
    values, crashed = read(samples, gated(weights))
    widened = stretch(gated(weights), values[~crashed])
    values[crashed] = [worst(metric) for metric in widened.values()]
    terms = np.array([metric.weight for metric in widened.values()])
    ends = np.array([(metric.low, metric.high) for metric in widened.values()]).reshape(-1, 2)

    others = sorted({name for sample in samples for name in sample.metrics} - set(widened)) if with_others else []
    shown = columns(samples, others)
    shown[crashed] = np.nan
    scores = _with_skips_filled(values, counts) @ terms
    score_ends = np.sort(ends * terms[:, None]).sum(axis=0)
    score_range = scores.min(initial=score_ends[0]), scores.max(initial=score_ends[1])
    ranges = np.array([score_range, *ends, *map(_apparent_range, shown.T)]).T

    values = np.column_stack([scores, values, shown])
    places = np.split(np.arange(len(samples)), np.cumsum([each.sum() for each in counts])[:-1])
    arms = [Arm(each, values[rows], crashed[rows], rows) for each, rows in zip(counts, places, strict=True)]
    return TrialTable(arms, samples, widened, others, ranges)


def _with_skips_filled(values: Floats, counts: Sequence[Counts]) -> Floats:
    """A skipped metric takes its problem's mean over all sides, so that skipping it neither gains nor loses."""
    skipped = np.isnan(values)
    if not skipped.any():
        return values
    problem = np.concatenate([np.repeat(np.arange(len(each)), each) for each in counts])
    totals, present = np.zeros((2, len(counts[0]), values.shape[1]))
    np.add.at(totals, problem, np.where(skipped, 0, values))
    np.add.at(present, problem, ~skipped)
    return np.where(skipped, (totals / np.maximum(present, 1))[problem], values)


def _apparent_range(values: Floats) -> tuple[float, float]:
    """Of a metric with no weight: passes and fails lie from 0 to 1, and an amount is never negative."""
    values = values[np.isfinite(values)]
    return 0 if (values >= 0).all() else -np.inf, 1 if np.isin(values, (0, 1)).all() else np.inf
