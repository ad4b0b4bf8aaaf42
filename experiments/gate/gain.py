"""Is M higher beyond noise? First a race that can only drop the candidate, then a test over every touched problem."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from experiments.gate.allocation import race_set, spread, stage_seeds
from experiments.gate.difference import Difference, lower_bound, reach, trial_variances
from experiments.gate.ledger import TINY, Ledger
from experiments.gate.permutation import Stage, crossed
from experiments.gate.score import Counts, Floats, Mask
from experiments.gate.student import normal_quantile

# The share of the first stage's candidate seeds, and the z below which the candidate is dropped. Dropping can only
# make `better` rarer, so these trade cost against power and have no part in the 5%.
RACE = ((0.25, -0.1), (0.5, 0.4), (1.0, 0.9))
FUTILE_Z = (0.4, 1.7)  # with none and with all of the rounds run


@dataclass(frozen=True)
class Look:
    gain: bool
    no_worse: bool
    hopeless: bool


def schedule(ledger: Ledger) -> tuple[int, ...]:
    """Rounds in each stage."""
    if ledger.policy.seeds:
        return (1,)
    if ledger.policy.require == "no-worse":
        return (1, 1, 2, 4) if ledger.large else (2, 2, 4, 8, 16)
    return (1, 1, 2) if ledger.large else (2, 1, 1, 2)


def survives_race(ledger: Ledger) -> bool:
    raced = race_set(ledger)
    if not raced.any():
        return True
    seeds = raced * stage_seeds(spread(ledger.pilot, ledger.touched, raced), ledger.touched, schedule(ledger)[0])
    for part, futile in RACE:
        ledger.need(seeds, np.maximum(np.ceil(part * seeds).astype(np.int64), 2 * raced))
        before, after = ledger.seen("baseline"), ledger.seen("candidate")
        within = (before.squares + after.squares)[raced, 0] / (before.freedom + after.freedom)[raced, 0]
        noise = np.sqrt((within * (1 / before.n[raced, 0] + 1 / after.n[raced, 0])).sum())
        if (after.mean - before.mean)[raced, 0].sum() <= futile * noise + TINY:
            return False
    return True


def looks(ledger: Ledger) -> Iterator[Look]:
    """One look a stage.

    Each stage has fresh trials of every touched problem, as many a side, and a weight fixed beforehand. Its seeds
    depend only on earlier stages, with the sides pooled. So the estimate is unbiased and the permutation test holds.
    """
    policy, rows, raced = ledger.policy, ledger.touched, race_set(ledger)
    baseline, candidate = ledger.arms["baseline"], ledger.arms["candidate"]
    plan = schedule(ledger)
    stages: list[Stage] = []
    done = np.zeros(len(rows), dtype=np.int64)
    pooled, leverage = ledger.pilot, np.zeros(len(rows))
    heaviest = 0.0
    for rounds, so_far in zip(plan, accumulate(plan), strict=True):
        seeds = policy.seeds * rows if policy.seeds else stage_seeds(spread(pooled, rows, raced), rows, rounds)
        ledger.need(done + seeds, done + seeds)
        progress = so_far / sum(plan)
        stages.append(Stage(rounds, policy.alpha * progress, _blocks(ledger, rows, done, seeds)))
        done = done + seeds
        before, after = baseline.moments(done), candidate.moments(done)
        pooled = ledger.pilot + before + after
        leverage[rows] += rounds**2 / seeds[rows]
        heaviest = max(heaviest, rounds / seeds[rows].min())

        change = sum(stage.rounds * stage.change for stage in stages) / so_far
        variance = float(np.add(*trial_variances(before, after))[:, 0] @ leverage) / so_far**2
        failure = ledger.failure_size(last_look=progress == 1) * heaviest / so_far
        noise = float(np.sqrt(variance))
        margin = policy.margin * len(rows)
        each_look = normal_quantile(policy.alpha / len(plan))
        gain = (
            lower_bound(change, variance, failure, normal_quantile(stages[-1].alpha_spent)) > TINY
            and _interval_is_above_zero(ledger)
            and crossed(stages)
        )
        if policy.require == "no-worse":
            hopeless = change < -margin and change + each_look * noise < 0
        else:
            hopeless = change <= float(np.interp(progress, (0, 1), FUTILE_Z)) * noise + TINY
        yield Look(gain, gain or lower_bound(change, variance, failure, each_look) >= -margin - TINY, hopeless)


def _blocks(ledger: Ledger, rows: Mask, done: Counts, seeds: Counts) -> list[Floats]:
    arms = ledger.arms["baseline"], ledger.arms["candidate"]
    return [
        np.hstack([arm.values[(arm.starts + done)[seeds == size, None] + np.arange(size), 0] for arm in arms])
        for size in sorted(set(seeds[rows].tolist()))
    ]


def _interval_is_above_zero(ledger: Ledger) -> bool:
    """A reviewer should never see `better` beside an interval that holds zero."""
    difference = Difference.of(ledger.seen("baseline"), ledger.seen("candidate"), ledger.touched)
    return bool(difference.total()[0] > reach(difference.variance.sum(axis=0), difference.doubt.sum(axis=0))[0])
