"""What a verdict will cost, and how small a gain it could find."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from experiments.gate import held_out
from experiments.gate.chance import normal_quantile
from experiments.gate.evidence import SIDES, Evidence, Policy, Side
from experiments.gate.replay import Replay, tabulate_sides
from experiments.gate.score import Counts, Floats, Weights
from experiments.gate.screening import races
from experiments.gate.stages import schedule, spread, stage_seeds

POWER = 0.8
TOLL = 0.35  # in z: about what the chances to drop a candidate early cost in power
CHURN = 0.15  # the share of problems that an edit is taken to flip


@dataclass(frozen=True)
class Estimate:
    """New trials for one verdict. Second looks at suspected breaks and at crashes come on top."""

    expected_trials: int  # for a candidate that passes; a dud costs less
    max_trials: int
    baseline_trials: int  # the part of expected_trials that later candidates of this parent reuse
    detectable_gain: float | None  # in M, found about four times in five


def estimate(evidence: Sequence[Evidence], weights: Weights, policy: Policy) -> Estimate:
    replay = Replay(evidence, tabulate_sides(evidence, weights), policy)
    rows = replay.touched
    if not replay.size:
        return Estimate(0, 0, 0, None)
    spreads, stages = _spreads(replay), schedule(replay)
    seeds = np.cumsum([stage_seeds(replay, spreads, stage.rounds) for stage in stages], axis=0)
    if not (replay.is_few or policy.seeds):
        seeds -= seeds[0] - rows  # The first pass has no spare seeds.
    noise = np.sqrt((2 * spreads[rows] ** 2 / seeds[:, rows]).sum(axis=1))
    z = normal_quantile(stages[-1].chance) + normal_quantile(1 - POWER)
    likely = min(2, len(stages) - 1) if replay.is_few else 0
    if not policy.requirement.needs_gain:
        likely = max(likely, min(int((z * noise > replay.allowed_loss).sum()), len(stages) - 1))

    expected = _cost(replay, seeds[likely], spreads, held_out.LOOKS[0] if replay.is_few else 1)
    most = sum(_cost(replay, seeds[-1], spreads, held_out.LOOKS[-1]))
    failure = replay.failure_size()
    if replay.is_few:
        error = float(np.hypot(noise[-1], failure / int(seeds[-1, rows].min())))
    else:
        error = max(float(noise[0]), failure * (CHURN * replay.size) ** 0.5)
    detectable = min(
        (z + (0 if policy.seeds else TOLL)) * error, float(np.ptp(replay.table.ranges[:, 0])) * replay.size
    )
    return Estimate(sum(expected), most, expected[0], detectable / len(rows))


def _spreads(replay: Replay) -> Floats:
    """From the parent's trials. Without repeats, each quality term is taken to wander by a quarter of its range."""
    seen = replay.steering + replay.arms["baseline"].moments()
    known = replay.touched & (seen.freedom[:, 0] > 0)
    if not known.any():
        return np.where(replay.touched, np.linalg.norm(replay.terms.clip(0) * (replay.high - replay.low)) / 4, 0.0)
    return np.where(known, spread(seen, known), np.sqrt(seen.variance[known, 0].mean()) * replay.touched)


def _cost(replay: Replay, seeds: Counts, spreads: Floats, held_out_trials: int) -> list[int]:
    """New trials on each side."""
    wanted: dict[Side, Counts] = {"baseline": seeds, "candidate": seeds, "live": 0 * seeds}
    for contest in held_out.contests(replay).values():
        more = contest.by_side(contest.seeds(spreads, held_out_trials if spreads.any() else 1))
        wanted = {side: np.maximum(wanted[side], more[side]) for side in SIDES}
    if races(replay):
        wanted["baseline"] = (
            wanted["baseline"] + (2 - replay.steering.n[:, 0].astype(np.int64)).clip(0) * replay.touched
        )
    return [int((wanted[side] - replay.arms[side].counts).clip(0).sum()) for side in SIDES]
