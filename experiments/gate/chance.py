"""The gate's one test, and the bounds that go with it.

If a change does nothing, each difference between the sides was as likely to fall the other way. So we toss a coin for
the sign of each, and ask how often the total comes out as high as it did. Over problems, that tests whether a gain is
beyond churn. Over pairs of trials, it tests whether it is beyond seed noise. On passes and fails it is the sign test.
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from experiments.gate.score import TINY, Floats

STEPS = 64  # Sizes are rounded up to this many steps, so that every total can be counted.
MANY = 400  # With more differences than this, their total is as good as normal.


def chance_of(differences: Floats) -> float:
    """Of so high a total by luck. Half of the ties are forgiven, but never more than 0.01."""
    totals, place = _totals(differences)
    return float(totals[place:].sum() - min(totals[place] / 2, 0.01))


def chance_among(groups: list[Floats]) -> list[float]:
    """For each group, the chance that luck makes any of them look as high. A group too small for that adds none."""
    found = [_totals(differences) for differences in groups]
    tails = [np.cumsum(totals[::-1]) for totals, _ in found]
    own = np.array([tail[-1 - place] for tail, (_, place) in zip(tails, found, strict=True)])
    among = sum((np.append(0, tail)[np.searchsorted(tail, own * (1 + 1e-6))] for tail in tails), np.zeros(len(own)))
    return list(np.maximum(among, own).tolist())


def _totals(differences: Floats) -> tuple[Floats, int]:
    """The chance of each total that the signs could give, lowest first, and the place of the real one."""
    differences = differences[np.abs(differences) > TINY]
    if not len(differences):
        return np.ones(1), 0
    if len(differences) > MANY:
        normal = _normal_steps()
        return normal, int(np.clip(np.rint(100 * z_score(differences)) + len(normal) // 2, 0, len(normal) - 1))
    sizes = np.ceil(np.abs(differences) * (STEPS / np.abs(differences).max()) - 1e-6).clip(1).astype(np.int64)
    sizes //= np.gcd.reduce(sizes)
    totals = np.zeros(int(sizes.sum()) + 1)
    totals[0], reached = 0.5 ** len(sizes), 1
    for size in np.sort(sizes).tolist():
        totals[size : reached + size] += totals[:reached]
        reached += size
    return totals, int(sizes[differences > 0].sum())


@lru_cache
def _normal_steps() -> Floats:
    density = np.exp(-(np.linspace(-8, 8, 1601) ** 2) / 2)
    steps: Floats = density / density.sum()
    return steps


def z_score(differences: Floats) -> float:
    """The total in standard errors. Squared, it is the number of whole flips that the differences amount to."""
    return float(differences.sum() / (np.sqrt(differences @ differences) + TINY))


def lower_bound(change: float, variance: float, failure: float, z: float) -> float:
    """The bound had one more trial failed, at a cost of `failure` to the change.

    A sample that misses a rare failure also misses its variance. Counting one more is how exact bounds on rates
    (Clopper and Pearson's, Fay and Feuer's) stay right.
    """
    return change - failure - z * math.sqrt(variance + failure**2)


@lru_cache(maxsize=4096)
def fisher(seeds: int, before: int, after: int) -> float:
    """The chance that a random deal of one problem's trials gives the first side at least this many of the passes."""
    passes = before + after
    ways = sum(math.comb(seeds, k) * math.comb(seeds, passes - k) for k in range(before, min(seeds, passes) + 1))
    return ways / math.comb(2 * seeds, passes)


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def student_quantile(tail: float, freedom: ArrayLike) -> Floats:
    """The value exceeded with chance `tail`: exact at one and two degrees of freedom, then Fisher's expansion."""
    z = normal_quantile(tail)
    v = np.maximum(np.asarray(freedom, dtype=float), 1.0)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    series = z + (terms[0] + (terms[1] + (terms[2] + terms[3] / v) / v) / v) / v
    one = 1 / math.tan(math.pi * tail)
    two = (1 - 2 * tail) / math.sqrt(2 * tail * (1 - tail))
    return np.where(v < 1.999, one, np.where(v < 2.999, two, series))
