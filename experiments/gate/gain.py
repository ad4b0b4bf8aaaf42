"""Is M higher beyond noise? First a race that can only drop the candidate, then a test over every touched problem."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from experiments.gate.allocation import race_set, room, spread, stage_seeds
from experiments.gate.difference import lower_bound, reach
from experiments.gate.ledger import Ledger
from experiments.gate.permutation import Stage, crossed, normal_bars
from experiments.gate.score import TINY, Counts, Floats, Mask

# The share of the first stage's candidate seeds, and the z below which the candidate is dropped. Dropping can only
# make `better` rarer, so these trade cost against power and have no part in the 5%.
RACE = ((0.25, 0.2), (0.5, 0.85), (1.0, 1.4), (1.5, 1.8))
PROMISING_Z = 2.5  # ends the race early
FUTILE_Z = (-0.6, 1.8)  # with none and with all of the rounds run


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
        return (1, 1, 2, 4) if ledger.large else (2, 2, 2, 4, 8, 14)
    return (1, 1, 2) if ledger.large else (2, 1, 1, 1, 2)


def alphas_spent(ledger: Ledger) -> tuple[float, ...]:
    """By each look. No-worse spends evenly by look, since its long last stages are seldom reached."""
    plan = schedule(ledger)
    steps = [1] * len(plan) if ledger.policy.require == "no-worse" else plan
    return tuple(ledger.policy.alpha * so_far / sum(steps) for so_far in accumulate(steps))


def race_looks(ledger: Ledger) -> tuple[tuple[float, float], ...]:
    """Racing on after the first look pays only if it puts off the cost of many other problems."""
    raced = int(race_set(ledger).sum())
    if not raced:
        return ()
    return RACE if 2 * raced <= ledger.touched.sum() else RACE[:1]


def survives_race(ledger: Ledger) -> bool:
    raced, race = race_set(ledger), race_looks(ledger)
    if not race:
        return True
    seeds = raced * stage_seeds(spread(ledger.pilot, ledger.touched, raced), ledger.touched, schedule(ledger)[0])
    baseline = np.ceil(max(race[-1][0], 1) * seeds).astype(np.int64)
    for part, futile in race:
        ledger.need(baseline, np.maximum(np.ceil(part * seeds).astype(np.int64), 2 * raced))
        before, after = ledger.seen("baseline"), ledger.seen("candidate")
        within = (before.squares + after.squares)[raced, 0] / (before.freedom + after.freedom)[raced, 0]
        changes = (after.mean - before.mean)[raced, 0]
        variances = within * (1 / before.n[raced, 0] + 1 / after.n[raced, 0])
        if changes.sum() > PROMISING_Z * np.sqrt(variances.sum()) + TINY:
            break
        if not (before.squares + after.squares)[raced, 1:][:, ledger.terms > 0].any():
            # Where quality never varies, one seed of the other problems tells all there is to know about them.
            ledger.need(1 * ledger.touched, 1 * ledger.touched)
            return ledger.difference().total()[0] > TINY
        # A gain shows first where there is much room and little noise.
        telling = room(ledger, ledger.pilot + before + after)[raced] / (within + within.mean() + TINY)
        if telling @ changes <= futile * np.sqrt(telling**2 @ variances):
            return False
    return True


def looks(ledger: Ledger) -> Iterator[Look]:
    """One look a stage.

    Each stage has fresh trials of every touched problem, as many a side, and a weight fixed beforehand. Its seeds
    depend only on earlier stages, with the sides pooled. So the estimate is unbiased and the permutation test holds.
    """
    policy, rows, raced = ledger.policy, ledger.touched, race_set(ledger)
    baseline, candidate = ledger.arms["baseline"], ledger.arms["candidate"]
    plan, alphas = schedule(ledger), alphas_spent(ledger)
    stages: list[Stage] = []
    done = np.zeros(len(rows), dtype=np.int64)
    pooled = ledger.pilot
    heaviest = 0.0
    for rounds, so_far in zip(plan, accumulate(plan), strict=True):
        seeds = policy.seeds * rows if policy.seeds else stage_seeds(spread(pooled, rows, raced), rows, rounds)
        ledger.need(done + seeds, done + seeds)
        progress = so_far / sum(plan)
        stages.append(Stage(rounds, alphas[len(stages)], _blocks(ledger, rows, done, seeds)))
        done = done + seeds
        pooled = ledger.pilot + baseline.moments(done) + candidate.moments(done)
        heaviest = max(heaviest, rounds / int(seeds[rows].min()))

        change = sum(stage.rounds * stage.change for stage in stages) / so_far
        variance = sum(stage.rounds**2 * stage.variance for stage in stages) / so_far**2
        noise, margin = float(np.sqrt(variance)), policy.margin * len(rows)
        bar = float(normal_bars(plan, alphas)[len(stages) - 1])
        failure = ledger.failure_size(assume_some=True) * heaviest / so_far
        no_worse = lower_bound(change, variance, failure, bar) >= -margin - TINY
        if progress == 1:
            # Or a small gain on a model that never fails could not be shown at all.
            failure = ledger.failure_size(assume_some=False) * heaviest / so_far
        gain = (
            lower_bound(change, variance, failure, bar) > TINY and _interval_is_above_zero(ledger) and crossed(stages)
        )
        if policy.require == "no-worse":
            hopeless = change < -margin and change + bar * noise < 0
        else:
            hopeless = change <= float(np.interp(progress, (0, 1), FUTILE_Z)) * noise + TINY
        yield Look(gain, gain or no_worse, hopeless)


def _blocks(ledger: Ledger, rows: Mask, done: Counts, seeds: Counts) -> list[Floats]:
    arms = ledger.arms["baseline"], ledger.arms["candidate"]
    return [
        np.hstack([arm.values[(arm.starts + done)[seeds == size, None] + np.arange(size), 0] for arm in arms])
        for size in sorted(set(seeds[rows].tolist()))
    ]


def _interval_is_above_zero(ledger: Ledger) -> bool:
    """A reviewer should never see `better` beside an interval that holds zero."""
    difference = ledger.difference()
    return bool(difference.total()[0] > reach(difference.variance.sum(axis=0), difference.doubt.sum(axis=0))[0])
