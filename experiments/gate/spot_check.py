"""Trials that weren't run beside the other side's may come from a bad spell, or from a model that has since moved.

So the problems on which such trials could have made the verdict get a few fresh ones. If those disagree, the old go.
"""

import math

import numpy as np

from experiments.gate.evidence import PAIRED, Side
from experiments.gate.replay import Replay
from experiments.gate.score import TINY, Counts, Floats, Mask
from experiments.gate.screening import room
from experiments.gate.stages import Look

SPOT_CHECK_TRIALS = 10
# So many times those trials, and the share of the gap that they must close for the doubt to stand.
LOOKS = ((1, 0.35), (3, 0.45), (6, 0.5))


def outdated_samples(replay: Replay, look: Look, rank: int) -> Mask:
    """`rank` is 1 for a change that passed, -1 for one that is worse, and otherwise 0."""
    reused = np.array([sample.reused for sample in replay.table.samples], dtype=bool)
    outdated = np.zeros_like(reused)
    for side in () if replay.policy.closed else PAIRED:
        arm = replay.arms[side]
        earlier = arm.tally(reused[arm.places])
        # In a race the baseline runs first, and then the candidate alone.
        raced = replay.ran_ahead and (side == "baseline" or rank < 0)
        old = np.maximum(replay.read[side], earlier)
        gaps = _gaps(replay, side, look, rank) * (replay.measured & ((earlier > 0) | raced))
        if gaps.any() and _moves(replay, side, old, gaps):
            places = replay.given[side].places
            outdated[places] = reused[places]
            outdated[arm.places[arm.among_first(old)]] |= raced
    return outdated


def _gaps(replay: Replay, side: Side, look: Look, rank: int) -> Floats:
    """By problem, how far this side's true score could lie from what was seen, in the way that undoes the verdict."""
    if not look.gain and rank == (1 if side == "baseline" else 0):
        # A baseline that failed by mishap hides a loss, and such a candidate hides a gain.
        return room(replay, replay.seen(side))
    gaps: Floats = (replay.changes()[:, 0] * rank).clip(0) * (rank if side == "baseline" else -rank)
    return gaps


def _moves(replay: Replay, side: Side, old: Counts, gaps: Floats) -> bool:
    arm, before, may_be_steady = replay.arms[side], replay.seen(side), not replay.varies
    rows = replay.first(SPOT_CHECK_TRIALS, np.abs(gaps) >= np.abs(gaps).max() / 2)
    for times, share in LOOKS:
        seeds = times * rows * min(3, math.ceil(SPOT_CHECK_TRIALS / rows.sum()))
        replay.need({side: old * rows + seeds}, counted=False)
        fresh = arm.only(arm.between(old, old + seeds)).moments()
        closed = ((fresh.mean - before.mean)[rows, 0] / gaps[rows]).clip(-1, 1)
        # Where answers don't vary, one that has changed is proof enough.
        is_steady = may_be_steady and not (replay.quality_of(fresh.squares) > TINY).any()
        if closed.mean() <= share and not (is_steady and closed.max() > 0.5):
            return False
    return True
