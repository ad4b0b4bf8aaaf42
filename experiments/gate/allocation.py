"""Where seeds go: to the problems that have shown noise."""

import math

import numpy as np

from experiments.gate.ledger import Ledger
from experiments.gate.score import TINY, Counts, Floats, Mask
from experiments.gate.table import Moments

FEW = 6  # so few touched problems all race: leaving one out would save little
SPARE_TRIALS = 32  # a round gives each problem one seed, and shares these among the noisy ones


def room(ledger: Ledger, seen: Moments) -> Floats:
    """What each problem's M lacks: of full marks on quality, and of the cheapest problem on costs."""
    terms = seen.mean[:, 1:] * ledger.terms
    best = np.where(ledger.terms > 0, ledger.terms * ledger.ranges[1], terms[ledger.touched].max(axis=0))
    lacking: Floats = (best - terms).sum(axis=1)
    return lacking


def race_set(ledger: Ledger) -> Mask:
    """The touched problems with room to gain, going by the pilot. The others can only lose."""
    rows = ledger.touched
    if not ledger.races:
        return np.zeros_like(rows)
    if rows.sum() <= FEW:
        return rows
    return rows & (room(ledger, ledger.pilot) > math.sqrt(ledger.pilot.variance[rows, 0].mean()) / 2 + TINY)


def spread(seen: Moments, rows: Mask, raced: Mask) -> Floats:
    """Each problem's standard deviation of M, drawn towards that of its kind, since a few seeds say little."""
    squares, freedom = seen.squares[:, 0], seen.freedom[:, 0]
    usual = np.zeros(len(rows))
    for kind in (rows & raced, rows & ~raced):
        usual[kind] = squares[kind].sum() / max(freedom[kind].sum(), 1)
    return np.sqrt((squares + 2 * usual) / (freedom + 2)) * rows


def share(spreads: Floats, rows: Mask, total: int, least: int, most: int) -> Counts:
    """About `total` seeds in proportion to the spreads, which makes the variance of the mean least."""
    wanted = spreads[rows] if spreads[rows].any() else np.ones(rows.sum())
    wanted = wanted * total / wanted.sum()
    for _ in range(6):
        wanted *= total / np.minimum(np.maximum(wanted, least), most).sum()
    seeds = np.zeros(len(rows), dtype=np.int64)
    seeds[rows] = np.minimum(np.maximum(np.rint(wanted), least), most)
    return seeds


def most_per_round(problems: int) -> int:
    return max(4, math.ceil(12 / problems))


def stage_seeds(spreads: Floats, rows: Mask, rounds: int) -> Counts:
    problems = int(rows.sum())
    return share(spreads, rows, rounds * (problems + SPARE_TRIALS), rounds, rounds * most_per_round(problems))
