"""What a verdict will cost, and how small a gain it could find."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.gate import held_out
from experiments.gate.allocation import race_set, spread, stage_seeds
from experiments.gate.evidence import SIDES, Evidence, Policy
from experiments.gate.gain import race_looks, schedule
from experiments.gate.ledger import Ledger
from experiments.gate.score import Counts, Floats, Weights
from experiments.gate.student import normal_quantile

POWER = 0.8
TOLL = 0.25  # in z: about what each chance to drop a candidate early costs in power


@dataclass(frozen=True)
class Estimate:
    """New trials for one verdict. Second looks at suspected breaks and at crashes come on top."""

    expected_trials: int  # for a candidate that passes; a dud costs less
    max_trials: int
    baseline_trials: int  # the part of expected_trials that later candidates of this parent reuse
    detectable_gain: float | None  # in M, found about four times in five


def estimate(evidence: Sequence[Evidence], weights: Weights, policy: Policy) -> Estimate:
    ledger = Ledger.of(evidence, weights, policy)
    rows = ledger.touched
    if not rows.any():
        return Estimate(0, 0, 0, None)
    spreads, plan = _spreads(ledger), schedule(ledger)
    stages = [policy.seeds * rows if policy.seeds else stage_seeds(spreads, rows, rounds) for rounds in plan]
    seeds = np.cumsum(stages, axis=0)
    noise = np.sqrt((2 * spreads[rows] ** 2 / seeds[:, rows]).sum(axis=1))
    z = normal_quantile(policy.alpha / 2) + normal_quantile(1 - POWER)
    likely = min(2, len(plan) - 1)
    if policy.require == "no-worse":
        likely = min(int((z * noise > policy.margin * len(rows)).sum()), len(plan) - 1)

    expected = _cost(ledger, seeds[likely], spreads, held_out.LOOKS[0])
    most = sum(_cost(ledger, seeds[-1], spreads, held_out.LOOKS[-1]))
    if not policy.seeds:
        # Seeds move between problems as noise shows, and those already run stay run.
        most += 2 * sum(plan) * min(int(rows.sum()), held_out.LOOKS[0])
    failure = ledger.failure_size(assume_some=True) / int(seeds[-1, rows].min())
    toll = 0 if policy.seeds else TOLL * (1 + len(race_looks(ledger)))
    detectable = (z + toll) * float(np.hypot(noise[-1], failure)) / len(rows)
    return Estimate(sum(expected), most, expected[0], detectable)


def _spreads(ledger: Ledger) -> Floats:
    """From the parent's trials. Without repeats, each quality term is taken to wander by a quarter of its range."""
    seen = ledger.pilot + ledger.arms["baseline"].moments()
    known = ledger.touched & (seen.freedom[:, 0] > 0)
    low, high = ledger.ranges
    guess = float(np.linalg.norm(np.maximum(ledger.terms, 0) * (high - low))) / 4
    if known.any():
        guess = float(np.sqrt(seen.variance[known, 0].mean()))
    return np.where(known, spread(seen, known, race_set(ledger)), guess * ledger.touched)


def _cost(ledger: Ledger, seeds: Counts, spreads: Floats, held_out_trials: int) -> list[int]:
    """New trials on each side."""
    wanted = np.array([seeds, seeds, np.zeros_like(seeds)])
    for contest in held_out.contests(ledger).values():
        wanted = np.maximum(wanted, contest.by_side(contest.seeds(spreads, held_out_trials)))
    wanted = np.maximum(wanted - [ledger.arms[side].counts for side in SIDES], 0)
    wanted[0] += ledger.unchosen
    return [int(total) for total in wanted.sum(axis=1)]
