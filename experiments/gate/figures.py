"""Levels, changes and intervals, for single problems and for groups of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.gate.chance import normal_quantile, student_quantile
from experiments.gate.report import Change, Changes, Group
from experiments.gate.score import TINY, Counts, Floats, Mask
from experiments.gate.table import Moments, TrialTable

INTERVAL_TAIL = 0.025


@dataclass(frozen=True)
class Difference:
    """One row a problem, one column a metric; all zero outside the rows compared."""

    change: Floats
    variance: Floats
    doubt: Floats  # Welch and Satterthwaite: variance squared over this is the degrees of freedom

    @classmethod
    def of(cls, before: Moments, after: Moments, rows: Mask) -> "Difference":
        both, change = rows[:, None] & (before.n > 0) & (after.n > 0), after.mean - before.mean
        # A side with one trial borrows the other's variance. With one each, the whole difference is taken for noise.
        lone = np.where(before.freedom + after.freedom > 0, before.variance + after.variance, change**2 / 2)
        first, second = (
            both * np.where(side.n > 1, side.variance, lone) / np.maximum(side.n, 1) for side in (before, after)
        )
        doubt = first**2 / np.maximum(before.freedom, 1) + second**2 / np.maximum(after.freedom, 1)
        return cls(np.where(both & (np.abs(change) > TINY), change, 0), first + second, doubt)

    def total(self) -> tuple[float, float]:
        """The change in M summed over problems, and its variance."""
        return float(self.change[:, 0].sum()), float(self.variance[:, 0].sum())


@dataclass(frozen=True)
class Figures:
    """NaN stands for not measured, and spreads to any group that it is in. A skipped metric doesn't."""

    table: TrialTable
    differ: Mask
    parts: Floats  # before, after, change, variance and doubt, each by problem and column
    present: Mask  # by problem and column: not skipped
    unseen: Floats  # half the interval where no seed differed: a few that agree are not certainty

    @classmethod
    def of(cls, table: TrialTable, before: Moments, after: Moments, differ: Mask, failure: Floats) -> "Figures":
        """`failure` is what one failed trial would cost each column."""
        difference = Difference.of(before, after, differ)
        after = after.where(differ, before)
        first, second = (np.where(side.n > 0, side.mean, np.nan) for side in (before, after))
        change = np.where(differ[:, None] & np.isnan(first + second), np.nan, difference.change)
        present = ~np.any([(side.n == 0) & (side.n[:, :1] > 0) for side in (before, after)], axis=0)
        within = (before.squares + after.squares)[differ].sum(axis=0)
        usual = within / np.maximum((before.freedom + after.freedom)[differ].sum(axis=0), 1)
        seeds = np.maximum(np.minimum(before.n, after.n), 1)
        unseen = np.maximum(normal_quantile(INTERVAL_TAIL) * np.sqrt(2 * usual / seeds), failure / seeds)
        parts = np.array([first, second, change, difference.variance, difference.doubt])
        return cls(table, differ, parts, present, unseen * differ[:, None])

    def rows(self) -> list[Changes]:
        return self._changes(self.parts, self.unseen)

    def groups(self, labels: Counts, count: int, sample: Mask) -> list[Group | None]:
        """In each group, the problems of the `sample` stand for all those that differ."""
        sizes, differing = np.bincount(labels, minlength=count), np.bincount(labels, self.differ, count)
        sampled = np.bincount(labels, sample & self.differ, count)
        stands_for = np.where(self.differ & (sampled > 0)[labels], sample * (differing / sampled.clip(1))[labels], 1)
        weights = stands_for[:, None] * self.present
        totals, unseen = np.zeros((2, count, weights.shape[1]))
        np.add.at(totals, labels, weights)
        weights = weights / totals.clip(1)[labels]
        means = np.zeros((count, len(self.parts), weights.shape[1]))
        weighted = np.where(weights > 0, self.parts * weights ** np.array([1, 1, 1, 2, 4])[:, None, None], 0)
        np.add.at(means, labels, weighted.transpose(1, 0, 2))
        np.maximum.at(unseen, labels, self.unseen * weights)
        found = self._changes(np.where(totals > 0, means.transpose(1, 0, 2), np.nan), unseen)
        return [
            Group(**changes, problems=size) if size and changes["score"]["change"] is not None else None
            for changes, size in zip(found, sizes.tolist(), strict=True)
        ]

    def whole(self, rows: Mask, sample: Mask) -> Group | None:
        return self.groups(rows.astype(np.int64), 2, sample)[1]

    def _changes(self, parts: Floats, unseen: Floats) -> list[Changes]:
        before, after, change, variance, doubt = parts
        freedom = np.divide(variance**2, doubt, out=np.ones_like(doubt), where=doubt > 0)
        half = np.where(variance > 0, student_quantile(INTERVAL_TAIL, freedom) * np.sqrt(variance), unseen)
        low, high = self.table.ranges
        ends = [(change + sign * half).clip(low - high, high - low) for sign in (-1, 1)]
        table = np.stack([before.clip(low, high), after.clip(low, high), change, *ends], axis=2).round(12) + 0.0
        cells: Any = table.astype(object)
        cells[~np.isfinite(table)] = None
        found, names = [], self.table.names
        for row in cells.tolist():
            score, *metrics = [Change(before=b, after=a, change=c, low=lo, high=hi) for b, a, c, lo, hi in row]
            found.append(Changes(score=score, metrics=dict(zip(names, metrics, strict=True))))
        return found
