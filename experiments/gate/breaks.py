"""Problems that worked before and no longer do."""

import math
from functools import lru_cache

import numpy as np

from experiments.gate.ledger import Ledger
from experiments.gate.score import TINY, Floats, Mask
from experiments.gate.table import Moments

LOOKS = (2, 4, 8, 16, 32)  # seeds a side
RELIABLE = 0.8  # of the metric's range
STEADY = 0.1  # a standard deviation this small is reliable at any level


def look_for_breaks(ledger: Ledger, passing: bool) -> Mask:
    """Which problem is broken on which metric, after more seeds for the suspects.

    A glaring fall always earns more seeds, and a slighter one when the candidate would otherwise pass. At a fixed
    number of seeds, only a glaring fall in a passing candidate does.
    """
    broken = np.zeros((len(ledger.touched), len(ledger.terms)), dtype=bool)
    fixed = ledger.policy.seeds or 0
    if fixed:
        broken = _shown(ledger, ledger.touched, fixed)
        if not passing:
            return broken
    for seeds in (seeds for seeds in LOOKS if seeds > fixed):
        suspects = _suspects(ledger, closely=passing and not fixed and not ledger.large)
        rows = (suspects.sum(axis=1) > 0) & (broken.sum(axis=1) == 0)
        if not rows.any():
            break
        ledger.need(seeds * rows, seeds * rows)
        broken |= _shown(ledger, rows, seeds)
    return broken


def intolerable(ledger: Ledger, broken: Mask) -> bool:
    rows = broken.any(axis=1)
    return bool(rows.sum() > ledger.policy.tolerated_breaks or (rows & ledger.critical).any())


def _scaled(ledger: Ledger, moments: Moments) -> tuple[Floats, Floats]:
    low, high = ledger.ranges
    span = np.maximum(high - low, TINY)
    return (moments.mean[:, 1:] - low) / span, np.sqrt(moments.variance[:, 1:]) / span


def _suspects(ledger: Ledger, closely: bool) -> Mask:
    before, wobble = _scaled(ledger, ledger.seen("baseline") + ledger.pilot)
    after, unsteady = _scaled(ledger, ledger.seen("candidate"))
    margin = ledger.policy.break_margin
    fall = before - after
    # Lower than RELIABLE, so that one unlucky baseline seed doesn't hide a break.
    suspects = (fall > max(margin - TINY, TINY)) & ((before > RELIABLE - 0.15) | (wobble <= STEADY))
    if not closely:
        suspects &= (fall > 2 * margin + TINY) | (wobble + unsteady <= STEADY) | ledger.critical[:, None]
    return suspects & (ledger.terms > 0) & ledger.measured[:, None]


def _shown(ledger: Ledger, rows: Mask, seeds: int) -> Mask:
    baseline, candidate = ledger.arms["baseline"], ledger.arms["candidate"]
    before, wobble = _scaled(ledger, baseline.moments(seeds * rows))
    after, _ = _scaled(ledger, candidate.moments(seeds * rows))
    fell = (before - after > ledger.policy.break_margin - TINY) & ((before > RELIABLE - TINY) | (wobble <= STEADY))
    fell &= rows[:, None] & (ledger.terms > 0)
    problems, metrics = np.nonzero(fell)
    if not len(problems):
        return fell
    values = np.array(
        [
            arm.values[arm.starts[problems, None] + np.arange(seeds), metrics[:, None] + 1]
            for arm in (baseline, candidate)
        ]
    )
    values -= values.min(axis=(0, 2), keepdims=True)
    passes = values.sum(axis=2) / np.maximum(values.max(axis=(0, 2)), TINY)
    # Part marks are rounded against the break.
    counts = zip(np.floor(passes[0] + TINY).tolist(), np.ceil(passes[1] - TINY).tolist(), strict=True)
    chances = np.array([_fisher(seeds, int(first), int(second)) for first, second in counts])
    fell[problems, metrics] = chances * _tests(ledger, seeds)[problems] <= ledger.policy.alpha
    return fell


def _tests(ledger: Ledger, seeds: int) -> Floats:
    """How many tests share alpha. Critical problems share it only with each other."""
    possible = ledger.touched[:, None] & (ledger.terms > 0)
    looks = len(LOOKS) - 1  # two seeds can never reach the bar
    if seeds == ledger.policy.seeds:
        # At a single look, a metric that never varied is no test at all (Tarone).
        possible &= (ledger.seen("baseline") + ledger.seen("candidate")).squares[:, 1:] > 0
        looks = 1
    return np.where(ledger.critical, float(looks * possible[ledger.critical].sum()), float(looks * possible.sum()))


@lru_cache(maxsize=4096)
def _fisher(seeds: int, before: int, after: int) -> float:
    """The chance that a random deal gives the baseline at least this many of the passes."""
    passes = before + after
    ways = sum(math.comb(seeds, k) * math.comb(seeds, passes - k) for k in range(before, min(seeds, passes) + 1))
    return ways / math.comb(2 * seeds, passes)
