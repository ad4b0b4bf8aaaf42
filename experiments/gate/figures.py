"""Levels, changes and intervals, for single problems and for groups of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from experiments.gate.difference import INTERVAL_TAIL, Difference, reach
from experiments.gate.report import Change, Changes, Group
from experiments.gate.score import Counts, Floats, Mask
from experiments.gate.student import normal_quantile
from experiments.gate.table import Moments


@dataclass(frozen=True)
class Figures:
    """NaN stands for not measured, and spreads to any group that it is in."""

    names: Sequence[str]
    parts: Floats  # before, after, change, variance and doubt, each by problem and column
    unseen: Floats  # half the interval where no seed differed: a few that agree are not certainty
    spans: Floats  # the most that each column can change

    @classmethod
    def of(
        cls, names: Sequence[str], before: Moments, after: Moments, differ: Mask, failure: Floats, spans: Floats
    ) -> "Figures":
        """`failure` is what one failed trial would cost each column."""
        difference = Difference.of(before, after, differ)
        first = np.where(before.n > 0, before.mean, np.nan)
        second = np.where(differ[:, None], np.where(after.n > 0, after.mean, np.nan), first)
        change = np.where(differ[:, None] & np.isnan(first + second), np.nan, difference.change)
        within = (before.squares + after.squares)[differ].sum(axis=0)
        usual = within / np.maximum((before.freedom + after.freedom)[differ].sum(axis=0), 1)
        seeds = np.maximum(np.minimum(before.n, after.n), 1)
        unseen = np.maximum(normal_quantile(INTERVAL_TAIL) * np.sqrt(2 * usual / seeds), failure / seeds)
        parts = np.array([first, second, change, difference.variance, difference.doubt])
        unweighted = np.full(len(names) + 1 - len(spans), np.inf)
        return cls(names, parts, unseen * differ[:, None], np.concatenate([spans, unweighted]))

    @property
    def score_changes(self) -> Floats:
        return self.parts[2, :, 0]

    def rows(self) -> list[Changes]:
        return self._changes(self.parts, self.unseen, 1)

    def groups(self, labels: Counts, count: int) -> list[Group | None]:
        columns = self.parts.shape[2]
        sums, unseen = np.zeros((count, len(self.parts), columns)), np.zeros((count, columns))
        np.add.at(sums, labels, self.parts.transpose(1, 0, 2))
        np.maximum.at(unseen, labels, self.unseen)
        sizes = np.bincount(labels, minlength=count)
        found = self._changes(sums.transpose(1, 0, 2), unseen, np.maximum(sizes, 1)[:, None, None])
        return [
            Group(**changes, problems=size) if size and changes["score"]["change"] is not None else None
            for changes, size in zip(found, sizes.tolist(), strict=True)
        ]

    def _changes(self, sums: Floats, unseen: Floats, sizes: Counts | int) -> list[Changes]:
        before, after, change, variance, doubt = sums
        half = np.where(variance > 0, reach(variance, doubt), unseen)
        table = np.stack([before, after, change, change - half, change + half], axis=2) / sizes
        table[..., 3:] = table[..., 3:].clip(-self.spans[:, None], self.spans[:, None])
        cells: Any = table.astype(object)
        cells[~np.isfinite(table)] = None
        found = []
        for row in cells.tolist():
            score, *metrics = [Change(before=b, after=a, change=c, low=lo, high=hi) for b, a, c, lo, hi in row]
            found.append(Changes(score=score, metrics=dict(zip(self.names, metrics, strict=True))))
        return found
