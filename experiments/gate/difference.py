"""The change between two sides, problem by problem, and its noise."""

from dataclasses import dataclass

import numpy as np

from experiments.gate.score import TINY, Floats, Mask
from experiments.gate.student import quantile
from experiments.gate.table import Moments

INTERVAL_TAIL = 0.025


def trial_variances(before: Moments, after: Moments) -> tuple[Floats, Floats]:
    """A side with one trial borrows the other's variance. With one each, the whole difference is taken for noise."""
    within = before.variance + after.variance
    lone = np.where(before.freedom + after.freedom > 0, within, (after.mean - before.mean) ** 2 / 2)
    return np.where(before.n > 1, before.variance, lone), np.where(after.n > 1, after.variance, lone)


@dataclass(frozen=True)
class Difference:
    """One row a problem, one column a metric; all zero outside the rows compared."""

    change: Floats
    variance: Floats
    doubt: Floats  # Welch and Satterthwaite: variance squared over this is the degrees of freedom

    @classmethod
    def of(cls, before: Moments, after: Moments, rows: Mask) -> "Difference":
        both = rows[:, None] & (before.n > 0) & (after.n > 0)
        first, second = trial_variances(before, after)
        first, second = both * first / np.maximum(before.n, 1), both * second / np.maximum(after.n, 1)
        change = after.mean - before.mean
        doubt = first**2 / np.maximum(before.freedom, 1) + second**2 / np.maximum(after.freedom, 1)
        return cls(np.where(both & (np.abs(change) > TINY), change, 0), first + second, doubt)

    def total(self) -> tuple[float, float]:
        """The change in M summed over problems, and its variance."""
        return float(self.change[:, 0].sum()), float(self.variance[:, 0].sum())


def reach(variance: Floats, doubt: Floats) -> Floats:
    """Half the width of the 95% interval."""
    freedom = np.divide(variance**2, doubt, out=np.ones_like(doubt), where=doubt > 0)
    return quantile(INTERVAL_TAIL, freedom) * np.sqrt(variance)


def blind_variance(before: Moments, after: Moments) -> Floats:
    """The variance of each change if the sides were dealt at random, which a few equal trials can't make zero."""
    return (before + after).variance * (1 / np.maximum(before.n, 1) + 1 / np.maximum(after.n, 1))


def lower_bound(change: float, variance: float, failure: float, z: float) -> float:
    """The bound had one more trial failed, at a cost of `failure` to the change.

    A sample that misses a rare failure also misses its variance. Counting one more is how exact bounds on rates
    (Clopper and Pearson's, Fay and Feuer's) stay right.
    """
    return change - failure - z * float(np.sqrt(variance + failure**2))
