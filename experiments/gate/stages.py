"""Trying every touched problem, in stages, until the change is shown to pass or can't be."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from experiments.gate.chance import chance_of, lower_bound, normal_quantile, z_score
from experiments.gate.evidence import PAIRED
from experiments.gate.falls import Flips, beyond_luck, is_trade, look_again
from experiments.gate.figures import Difference
from experiments.gate.replay import Replay
from experiments.gate.score import TINY, Counts, Floats, Mask
from experiments.gate.table import Moments
from experiments.verdicts import Requirement

CHURN_CHANCE = 0.04  # With the ties that `chance_of` forgives, at most 5%.
SPARE_TRIALS = 24  # A round gives each problem one seed, and shares these among the noisy ones.
LEAST_ROUND = 10  # trials a side
LEANS_TO_LOSS = -1.3  # Early on, such a z is followed until it is clear, so that a loss is named.


class Stage(NamedTuple):
    rounds: int
    chance: float  # A pass needs so small a chance by luck. Over a schedule's looks, these come to 5%.
    futile: float  # The candidate is dropped at a z below this.


FEW_PROBLEMS = (
    Stage(1, 0.004, -0.8),
    Stage(1, 0.008, 0.0),
    Stage(1, 0.013, 0.4),
    Stage(1, 0.017, 0.8),
    Stage(1, 0.02, 1.0),
    Stage(2, 0.02, 1.55),
    Stage(2, 0.02, 0),
)
MANY_PROBLEMS = (Stage(1, CHURN_CHANCE, 0.9), Stage(1, 0.03, 1.3), Stage(1, 0.025, 0))
# Ruling out a small loss takes longer, and is given up only when its chance is FORLORN.
NO_WORSE_CHANCE, FORLORN = 0.012, 0.02
NO_WORSE_ROUNDS = {True: (1, 2, 3, 4, 8, 14), False: (1, 1, 2, 4)}


@dataclass(frozen=True)
class Look:
    gain: bool = False
    no_worse: bool = False
    on_seeds: bool = False  # What is shown is beyond seed noise, so it holds for these problems only.

    @property
    def carries(self) -> bool:
        return self.gain and not self.on_seeds

    def passes(self, requirement: Requirement) -> bool:
        return self.gain or (self.no_worse and not requirement.needs_gain)


def schedule(replay: Replay) -> tuple[Stage, ...]:
    if replay.policy.seeds:
        return (Stage(1, CHURN_CHANCE, 0),)
    if replay.policy.requirement.needs_gain:
        return FEW_PROBLEMS if replay.is_few else MANY_PROBLEMS
    rounds = NO_WORSE_ROUNDS[replay.is_few]
    chances = [NO_WORSE_CHANCE if place or replay.is_few else 0.025 for place in range(len(rounds))]
    shares = np.cumsum(rounds) / sum(rounds)
    # Below this z, the rest of the schedule is too unlikely to end in a pass.
    futile = normal_quantile(NO_WORSE_CHANCE) * shares**0.5 - normal_quantile(FORLORN) * (1 - shares) ** 0.5
    return tuple(map(Stage, rounds, chances, futile.tolist()))


def look_at_problems(replay: Replay, chance: float) -> Look:
    """What is shown beyond churn, with the problems taken as a sample of all such inputs."""
    changes = replay.changes()[replay.sample, 0]
    carries = bool(changes.sum() > TINY) and chance_of(changes) <= chance
    variance = float(changes.var()) * len(changes)
    bound = lower_bound(changes.sum(), variance, replay.failure_size(), normal_quantile(chance))
    return Look(gain=carries, no_worse=carries or bool(bound >= -replay.allowed_loss - TINY))


def run_stages(replay: Replay) -> Look:
    requirement, stages = replay.policy.requirement, schedule(replay)
    for stage, pairs in zip(stages, _pairs(replay, stages), strict=False):
        # Three seeds that agree everywhere are answer enough, and more would only buy the same answers again.
        seeds = replay.counted["candidate"][replay.touched]
        is_settled = replay.is_steady and seeds.min() >= 3 and seeds.sum() >= 3 * LEAST_ROUND
        is_last = (is_settled and requirement.needs_gain) or stage is stages[-1]
        on_problems = look_at_problems(replay, stage.chance if replay.varies else max(stage.chance, CHURN_CHANCE))
        on_seeds = _look_at_seeds(replay, pairs, stage.chance, is_settled, is_last)
        if on_problems.gain and (chance_of(pairs.differences) <= stage.chance or replay.proves_steady()):
            return on_problems
        is_no_worse = on_problems.no_worse and not requirement.needs_gain
        # A large set that is already no worse doesn't pay for the second looks that a pass on seeds needs.
        passes_on_seeds = on_seeds.passes(requirement) and (replay.is_few or not is_no_worse)
        if replay.is_few or passes_on_seeds:
            look_again(replay, replay.touched, closely=passes_on_seeds)
        broke = _are_too_many(replay, Flips.of(replay).broken)
        if passes_on_seeds and not broke and (on_seeds.gain or not is_no_worse):
            return on_seeds
        if is_no_worse:
            return Look(no_worse=True)
        if is_last or (broke and is_trade(replay)) or _is_hopeless(replay, pairs, stage, broke):
            break
    return Look()


class Pairs(NamedTuple):
    """Each candidate trial less its baseline trial, weighted so that they add up to the change over all problems."""

    differences: Floats
    heaviest: float  # the most that one pair weighs


def _pairs(replay: Replay, stages: tuple[Stage, ...]) -> Iterator[Pairs]:
    """Each stage has fresh trials of every problem, as many a side. Its seeds depend only on earlier stages."""
    rows, (baseline, candidate) = replay.touched, (replay.arms[side] for side in PAIRED)
    done = np.zeros(len(rows), dtype=np.int64)
    gaps, heaviest, total = np.zeros((0, baseline.values.shape[1])), 0.0, 0.0
    for stage in stages:
        pooled = replay.steering + baseline.moments(done) + candidate.moments(done)
        seeds = stage_seeds(replay, spread(pooled, rows) * replay.varies, stage.rounds)
        if replay.policy.closed and total and (done + seeds > np.minimum(baseline.counts, candidate.counts)).any():
            return
        replay.need_pairs(done + seeds)
        before, after = (arm.values[arm.between(done, done + seeds)] for arm in (baseline, candidate))
        weight = seeds.sum() / replay.size
        gaps = np.vstack([gaps, np.nan_to_num(after - before) * weight / np.repeat(seeds, seeds)[:, None]])
        done, heaviest, total = done + seeds, max(heaviest, weight / seeds[rows].min()), total + weight
        yield Pairs((replay.quality_of(gaps) if replay.ignores_costs else gaps[:, 0]) / total, heaviest / total)


def _look_at_seeds(replay: Replay, pairs: Pairs, chance: float, is_settled: bool, is_last: bool) -> Look:
    """What is shown for these problems only. One more failure than was seen is counted, as it may only be rare."""
    differences, changes = pairs.differences, replay.changes()
    total, variance = float(differences.sum()), float(differences @ differences)
    failure = replay.failure_size() * float(pairs.heaviest)
    no_worse = lower_bound(total, variance, failure, normal_quantile(chance)) >= -replay.allowed_loss - TINY
    if not beyond_luck(changes[:, 0], replay.size):
        return Look(no_worse=no_worse, on_seeds=True)
    if is_settled and replay.quality_of(changes).sum() > TINY:
        return Look(gain=True, no_worse=True, on_seeds=True)
    if is_last:  # Or a small gain on a model that never fails could not be shown at all.
        failure = replay.failure_size(assume_some=False) * pairs.heaviest
    gain = z_score(differences) > 1 and chance_of(np.append(differences, -failure)) <= chance
    return Look(gain=gain, no_worse=gain or no_worse, on_seeds=True)


def _is_hopeless(replay: Replay, pairs: Pairs, stage: Stage, broke: bool) -> bool:
    changes = replay.changes()[replay.touched, 0]
    if not replay.policy.requirement.needs_gain:
        shifted = pairs.differences + replay.allowed_loss / len(pairs.differences)
        return z_score(shifted) < stage.futile or (broke and (replay.proves_steady() or _churns_too_much(replay)))
    if replay.is_few and stage in FEW_PROBLEMS[:3] and -2.4 < z_score(pairs.differences) < LEANS_TO_LOSS:
        return replay.proves_steady()
    # After a break only a gain beyond churn will do, and more seeds can't show that where answers don't vary.
    if z_score(changes if broke else pairs.differences) < stage.futile:
        return True
    return (broke or not beyond_luck(changes, replay.size)) and replay.proves_steady()


def _are_too_many(replay: Replay, breaks: Mask) -> bool:
    """For a pass on seeds, which allows no break that the user doesn't tolerate."""
    return bool(breaks.any(axis=1).sum() > (replay.policy.tolerated_breaks or 0))


def _churns_too_much(replay: Replay) -> bool:
    """After a break, a loss must be ruled out beyond churn. More seeds can take away only the noise."""
    changes = replay.changes()[replay.touched, 0]
    total, noise = Difference.of(replay.seen("baseline"), replay.seen("candidate"), replay.touched).total()
    churn = max(float(changes.var()) * len(changes) - noise, 0)
    best = lower_bound(total + noise**0.5, churn, replay.failure_size(), normal_quantile(NO_WORSE_CHANCE))
    if best >= -replay.allowed_loss:
        return False
    return _are_too_many(replay, look_again(replay, replay.touched).confirmed)


def spread(seen: Moments, rows: Mask) -> Floats:
    """Each problem's standard deviation of M, drawn towards that of its kind, since a few seeds say little."""
    squares, freedom = seen.squares[:, 0], seen.freedom[:, 0]
    lower = seen.mean[:, 0] < np.median(seen.mean[rows, 0]) - TINY
    usual = np.zeros(len(rows))
    for kind in (rows & lower, rows & ~lower):
        usual[kind] = squares[kind].sum() / max(freedom[kind].sum(), 1)
    return np.sqrt((squares + 2 * usual) / (freedom + 2)) * rows


def stage_seeds(replay: Replay, spreads: Floats, rounds: int) -> Counts:
    rows, least = replay.touched, math.ceil(LEAST_ROUND / replay.size)
    if replay.policy.seeds or not spreads.any():
        return (replay.policy.seeds or rounds * least) * rows
    return share(spreads, rows, rounds * (replay.size + SPARE_TRIALS), rounds, rounds * max(4, least))


def share(spreads: Floats, rows: Mask, total: int, least: int, most: int) -> Counts:
    """About `total` seeds in proportion to the spreads, which makes the variance of the mean least."""
    wanted = spreads[rows] if spreads[rows].any() else np.ones(rows.sum())
    wanted = wanted * total / wanted.sum()
    for _ in range(6):
        wanted *= total / np.minimum(np.maximum(wanted, least), most).sum()
    seeds = np.zeros(len(rows), dtype=np.int64)
    seeds[rows] = np.minimum(np.maximum(np.rint(wanted), least), most)
    return seeds
