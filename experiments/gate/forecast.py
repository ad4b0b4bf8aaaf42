"""What a verdict will cost, and how small a gain it could find.

The likely number of trials comes from rehearsing the gate itself, on made-up trials that resemble the parent's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

import numpy as np

from experiments.gate import held_out
from experiments.gate.calibration import draw_trials, play
from experiments.gate.chance import normal_quantile
from experiments.gate.evidence import PAIRED, SIDES, Evidence, Policy, Sample, Side
from experiments.gate.replay import STEADY_REPEATS, Replay, shuffled, tabulate_sides
from experiments.gate.score import TINY, Counts, Floats, Weights, gated, trial_score, worst
from experiments.gate.screening import LARGE_SAMPLE, races
from experiments.gate.spot_check import SPOT_CHECK_TRIALS
from experiments.gate.stages import schedule, spread, stage_seeds

T = TypeVar("T")

POWER = 0.8
# In z, about what the chances to drop a candidate early cost in power. A small set has more of them.
TOLL, TOLL_ON_FEW = 0.35, 0.7
CHURN = 0.15  # the share of problems that an edit is taken to flip
# Until trials say otherwise: the share of problems that fail, and of trials that go like another problem's.
FAILING, STRAYING = 0.3, 0.1
REHEARSED_PROBLEMS, MOST_REHEARSALS = 500, 5
DRAWN_AHEAD = 24  # seeds of each problem of a small set


@dataclass(frozen=True)
class Forecast:
    """New trials for one verdict."""

    expected_trials: int  # for a candidate that passes; a dud costs less
    max_trials: int  # Second looks at suspected breaks and at crashes come on top.
    baseline_trials: int  # the part of expected_trials that later candidates of this parent reuse
    detectable_gain: float | None  # in M, found about four times in five
    guesses_noise: bool = False  # Too few problems have been repeated to show how much answers vary.


def tried_first(names: Sequence[str]) -> list[int]:
    """The places of the problems that can stand for a large set, which are those that the gate begins with."""
    return sorted(shuffled(tuple(names))[:LARGE_SAMPLE].tolist())


def estimate(evidence: Sequence[Evidence], weights: Weights, policy: Policy, scale: float = 1.0) -> Forecast:
    """`scale` is the number of problems that each of these stands for."""
    replay = Replay(evidence, tabulate_sides(evidence, weights), policy)
    rows = replay.touched
    if not replay.size:
        return Forecast(0, 0, 0, None)
    spreads, stages = _spreads(replay), schedule(replay)
    # A model that has looked steady may yet vary, and then each stage has its spare seeds.
    seeds = np.cumsum([stage_seeds(replay, spreads + TINY * rows, stage.rounds) for stage in stages], axis=0)
    if not (replay.is_few or policy.seeds):
        seeds -= seeds[0] - rows  # The first pass has none.
    longest = _cost(replay, seeds[-1], spreads + TINY * rows)
    expected = longest if policy.seeds else _rehearsed(replay, weights)
    most = max(sum(longest) + (0 if policy.seeds else 2 * SPOT_CHECK_TRIALS), sum(expected))

    noise = np.sqrt((2 * spreads[rows] ** 2 / seeds[:, rows]).sum(axis=1))
    toll = 0 if policy.seeds else TOLL_ON_FEW if replay.is_few else TOLL
    z = normal_quantile(stages[-1].chance) + normal_quantile(1 - POWER) + toll
    failure = replay.failure_size()
    if replay.is_few:
        error = max(float(np.hypot(noise[-1], failure / int(seeds[-1, rows].min()))), failure / z)  # one flip
    else:
        error = max(float(noise[0]), failure * (CHURN * replay.size) ** 0.5)
    detectable = min(z * error, float(np.ptp(replay.table.ranges[:, 0])) * replay.size) / len(rows) / scale**0.5

    needs_all = policy.seeds or policy.tolerated_breaks is not None or replay.must.any()
    tried = scale if needs_all or scale <= 1.5 else 1.0
    guesses_noise = not policy.seeds and _repeats(replay) < min(STEADY_REPEATS, replay.size)
    return Forecast(
        round(sum(expected) * tried), round(most * scale), round(expected[0] * tried), detectable, guesses_noise
    )


def _rehearsed(replay: Replay, weights: Weights) -> list[float]:
    """The mean of new trials on each side. It is over the rehearsals that passed, if any did."""
    ends: dict[bool, list[list[int]]] = {True: [], False: []}
    for seed in range(min(REHEARSED_PROBLEMS // replay.size + 1, MOST_REHEARSALS)):
        rng = np.random.default_rng(seed)
        draw = _StandIn(replay, weights, rng).draw
        ahead = (replay.touched * (DRAWN_AHEAD if replay.is_few else 1)).tolist()
        # The gate reads no further than it asks, and with trials to hand it starts over far less often.
        evidence = [replace(problem) for problem in replay.evidence]
        draw_trials(evidence, [(row, side, count) for side in PAIRED for row, count in enumerate(ahead)], draw, rng)
        finding, _ = play(evidence, draw, weights, replay.policy, rng)
        new = [int((finding.replay.used(side) - replay.given[side].counts).clip(0).sum()) for side in SIDES]
        ends[finding.passed].append(new)
    return list(np.mean(ends[True] or ends[False], axis=0).tolist())


class _StandIn:
    """Repeats the parent's trials. Where a gain is required, its candidate mends half of the problems that fail."""

    def __init__(self, replay: Replay, weights: Weights, rng: np.random.Generator) -> None:
        metrics = gated(weights)
        failure = Sample({name: worst(m) if m.is_quality else m.low for name, m in metrics.items()})
        success = Sample({name: m.high if m.is_quality else m.low for name, m in metrics.items()})
        seen = [
            [Sample(sample.metrics) for sample in (*problem.baseline, *problem.scouting) if not sample.crashed]
            for problem in replay.evidence
        ]
        failures = round(FAILING * len(seen))
        self._kinds = [own for own in seen if own] or [[failure]] * failures + [[success]] * (len(seen) - failures)
        dealt = rng.permutation(len(seen)) % len(self._kinds)
        self._before = [own or self._kinds[kind] for own, kind in zip(seen, dealt.tolist(), strict=True)]
        self._after = list(self._before)
        if replay.policy.requirement.needs_gain:
            quality = {name: metric for name, metric in metrics.items() if metric.is_quality} or metrics
            scores = np.array([fmean(trial_score(s.metrics, False, quality) for s in own) for own in self._before])
            best = self._before[int(scores.argmax())] if np.ptp(scores) else [success]
            failing = replay.touched & (scores <= (scores.min() + scores.max()) / 2)
            for row in rng.permutation(np.flatnonzero(failing))[::2].tolist():
                self._after[row] = best
        self._straying = _straying(replay)

    def draw(self, row: int, side: Side, count: int, rng: np.random.Generator) -> list[Sample]:
        def pick(among: Sequence[T]) -> T:
            return among[int(rng.random() * len(among))]

        own = (self._after if side == "candidate" else self._before)[row]
        return [pick(pick(self._kinds) if rng.random() < self._straying else own) for _ in range(count)]


def _straying(replay: Replay) -> float:
    """Drawing again from a few trials gives less noise than they came from, and this much straying makes it up."""
    if _repeats(replay) < min(STEADY_REPEATS, replay.size):
        return STRAYING
    seen = replay.steering + replay.arms["baseline"].moments()
    tried = seen.n[:, 0] > 0
    within = seen.squares[:, 0].sum() / _repeats(replay)
    return min(float(np.mean(within / seen.n[tried, 0]) / (2 * seen.mean[tried, 0].var() + within + TINY)), 1.0)


def _repeats(replay: Replay) -> float:
    return float((replay.steering + replay.arms["baseline"].moments()).freedom[:, 0].sum())


def _spreads(replay: Replay) -> Floats:
    """From the parent's trials. Without repeats, each quality term is taken to wander by a quarter of its range."""
    seen = replay.steering + replay.arms["baseline"].moments()
    known = replay.touched & (seen.freedom[:, 0] > 0)
    if not known.any():
        return np.where(replay.touched, np.linalg.norm(replay.terms.clip(0) * (replay.high - replay.low)) / 4, 0.0)
    return np.where(known, spread(seen, known), np.sqrt(seen.variance[known, 0].mean()) * replay.touched)


def _cost(replay: Replay, seeds: Counts, spreads: Floats) -> list[float]:
    """New trials on each side, if every look at the held-out problems is taken."""
    wanted: dict[Side, Counts] = {"baseline": seeds, "candidate": seeds, "live": 0 * seeds}
    for contest in held_out.contests(replay).values():
        more = contest.by_side(contest.seeds(spreads, held_out.LOOKS[-1]))
        wanted = {side: np.maximum(wanted[side], more[side]) for side in SIDES}
    if races(replay):
        wanted["baseline"] = (
            wanted["baseline"] + (2 - replay.steering.n[:, 0].astype(np.int64)).clip(0) * replay.touched
        )
    return [int((wanted[side] - replay.arms[side].counts).clip(0).sum()) for side in SIDES]
