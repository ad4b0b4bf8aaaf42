"""Dropping a dud before every problem has been paid for.

Dropping can only make `better` rarer, so the thresholds here trade cost against power.
"""

import numpy as np

from experiments.gate.chance import z_score
from experiments.gate.falls import LOSS_CHANCE, beyond_luck, is_loss_beyond_churn
from experiments.gate.replay import STEADY_REPEATS, Replay
from experiments.gate.score import TINY, Floats, Mask
from experiments.gate.stages import LEANS_TO_LOSS, Look, look_at_problems
from experiments.gate.table import Moments

LEAST_SAMPLE = 24
SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)  # of the set, at each look
# The total so far, in standard errors of a full pass, must stay above this line: its start, and its rise.
FUTILE_LINE = (-0.39, 1.17)
LARGE_SAMPLE = 2000  # From here on, a sample that leaves no doubt will do.
NO_DOUBT = 0.001

TINY_SET = 16  # A race would save nothing.
WORKING_SAMPLE = 5
# Candidate seeds at each look, and the z below which it is dropped.
RACE = ((2, -0.2), (3, 0.2), (4, 0.55), (6, 0.95), (9, 1.5), (12, 2.0))
PROMISING_Z = 2.8  # ends the race early


def screen(replay: Replay) -> Look | None:
    """What was found, if that settles it. Otherwise every touched problem is to be tried."""
    if replay.policy.seeds:
        return None
    if not replay.is_few:
        return _try_samples(replay)
    return None if _survives_race(replay) else Look()


def sample_sizes(problems: int) -> list[int]:
    doubling = [LEAST_SAMPLE * 2**step for step in range(20) if LEAST_SAMPLE * 2**step < SHARES[0] * problems / 1.5]
    sizes = {max(round(share * problems), LEAST_SAMPLE) for share in SHARES}
    return sorted({*doubling, *sizes, *([LARGE_SAMPLE] if problems > 1.5 * LARGE_SAMPLE else [])})


def _try_samples(replay: Replay) -> Look | None:
    """One seed a side of ever more problems, in random order."""
    requirement = replay.policy.requirement
    # A limit on single breaks can be kept only by trying every problem.
    may_sample = replay.size > 1.5 * LARGE_SAMPLE and replay.policy.tolerated_breaks is None and not replay.must.any()
    for size in sample_sizes(replay.size):
        replay.sample = replay.first(size, replay.touched)
        replay.need_pairs(1 * replay.sample)
        changes, share = replay.changes()[replay.sample, 0], size / replay.size
        if may_sample and size >= LARGE_SAMPLE and (look := look_at_problems(replay, NO_DOUBT)).passes(requirement):
            return look
        if requirement.needs_gain:
            is_dropped = _is_loss(replay, changes, share) or _is_futile(replay, changes, share)
        else:
            is_dropped = _is_loss(replay, changes + replay.allowed_loss / size, share, NO_DOUBT)
        if is_dropped:
            return Look()
    replay.sample = replay.touched
    return None


def _is_loss(replay: Replay, changes: Floats, share: float, chance: float = LOSS_CHANCE) -> bool:
    # A very large set has more early looks, and each is one more chance to be wrong.
    return is_loss_beyond_churn(replay, -changes, chance if share >= SHARES[0] else chance / 10)


def _is_futile(replay: Replay, changes: Floats, share: float) -> bool:
    quality = replay.quality_of(replay.changes())
    if not ((quality < 0).any() and (quality > 0).any()) and beyond_luck(np.ones(3), replay.size):
        return False  # A few flips all one way would settle it, and they may lie among the rest.
    z, (start, rise) = z_score(changes), FUTILE_LINE
    return share > 0.17 and z * share**0.5 < start + rise * share and (z > LEANS_TO_LOSS or share > 0.45)


def room(replay: Replay, seen: Moments) -> Floats:
    """What each problem's M lacks: of full marks on quality, and of the cheapest problem on costs."""
    terms = seen.mean[:, replay.gated] * replay.terms
    best = np.where(replay.terms > 0, replay.terms * replay.high, terms[replay.touched].max(axis=0))
    lacking: Floats = ((best - terms) * (seen.n[:, replay.gated] > 0)).sum(axis=1)
    return lacking


def races(replay: Replay) -> bool:
    policy = replay.policy
    return replay.size > TINY_SET and replay.is_few and policy.requirement.needs_gain and not policy.seeds


def _race_set(replay: Replay) -> Mask | None:
    """The problems with room to gain. A race pays only where they are the few, and their answers vary."""
    rows = replay.touched
    replay.steer_by(1 * rows)
    failing = rows & (replay.quality_of(replay.steering.mean) < replay.terms.clip(0) @ replay.high - TINY)
    if 2 * failing.sum() > replay.size:
        return None
    replay.steer_by(2 * failing)
    if not replay.varies and failing.sum() < STEADY_REPEATS // 2:
        replay.steer_by(4 * failing)  # So few can repeat themselves by luck.
    if not replay.varies:
        return None
    replay.steer_by(2 * rows)
    noise = float(np.sqrt(replay.steering.variance[rows, 0].mean()))
    return rows & (room(replay, replay.steering) > noise / 2 + TINY)


def _survives_race(replay: Replay) -> bool:
    """A small suite's working problems can only lose, so a candidate must first show promise on the others."""
    if not races(replay) or (raced := _race_set(replay)) is None:
        return True
    replay.ran_ahead = True  # The next candidate can use those trials too.
    for seeds in (RACE[-1][0] // 2, RACE[-1][0]):
        replay.need({"baseline": seeds * raced}, counted=False)
        before = replay.arms["baseline"].moments(replay.read["baseline"])
        rooms = room(replay, before)
        raced = raced & (rooms >= rooms[raced].max(initial=0) / 3)  # The rest only had bad luck.
    working = replay.first(WORKING_SAMPLE, replay.touched & ~raced)
    for seeds, futile in RACE:
        replay.need_pairs(seeds * raced + working)
        after = replay.seen("candidate")
        changes = (after.mean - before.mean)[raced, 0]
        within = (before.squares + after.squares)[raced, 0] / (before.freedom + after.freedom)[raced, 0]
        variances = (within + within.mean()) / 2 * (1 / before.n[raced, 0] + 1 / seeds)
        if changes.sum() > PROMISING_Z * np.sqrt(variances.sum()) + TINY:
            break
        telling = room(replay, replay.steering + before + after)[raced] / (
            variances + TINY
        )  # much room, and little noise
        if telling @ changes <= futile * np.sqrt(telling**2 @ variances):
            if (replay.quality_of(replay.changes())[working] < 0).sum() > 1:
                replay.need_pairs(1 * replay.touched)  # It may be a loss, and a loss should be named.
            return False
    return True
