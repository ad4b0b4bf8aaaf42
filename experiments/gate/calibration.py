"""The shipped gate, put through comparisons whose truth is known."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.gate.evidence import Evidence, Policy, Sample, Side
from experiments.gate.replay import Replay, TrialsNeeded, tabulate_sides
from experiments.gate.report import Report
from experiments.gate.reporting import report_on
from experiments.gate.rule import Finding, find
from experiments.gate.score import Weights
from experiments.metric import Metric
from experiments.verdicts import VERDICTS

Draw = Callable[[int, Side, int, np.random.Generator], list[Sample]]
Chances = tuple[float, ...]  # of passing; or of converging, and of being correct

PASS_WEIGHTS = {"correctness": Metric(1.0)}
WITNESS_WEIGHTS = {"convergence": Metric(1.0), "correctness": Metric(2.0), "rounds": Metric(-0.05, 1, 3)}
SAMPLES: dict[tuple[bool, ...], Sample] = {
    (passed,): Sample({"correctness": float(passed)}) for passed in (False, True)
}
SAMPLES |= {
    (converged, correct): Sample(
        {"convergence": float(converged), "correctness": 1.0 if correct else 0.5, "rounds": 1.0 if converged else 3.0}
    )
    for converged in (False, True)
    for correct in (False, True)
}


@dataclass(frozen=True)
class World:
    held_out: list[bool]
    before: list[Chances]
    after: list[Chances]
    shuffle: bool = False  # Each comparison swaps each problem's two sides by the toss of a coin: churn, and no gain.
    crashes: float = 0.0  # the share of trials that crash at random

    @property
    def weights(self) -> Weights:
        return PASS_WEIGHTS if len(self.before[0]) == 1 else WITNESS_WEIGHTS

    def dealt(self, rng: np.random.Generator) -> "World":
        swaps = rng.random(len(self.before)) < self.shuffle / 2
        pairs = [(b, a) if swap else (a, b) for a, b, swap in zip(self.before, self.after, swaps, strict=True)]
        return replace(self, before=[pair[0] for pair in pairs], after=[pair[1] for pair in pairs])

    def blank_evidence(self, rng: np.random.Generator) -> list[Evidence]:
        """Under new names each time, since the names set the order in which problems are tried."""
        prefix = rng.integers(2**32)
        return [Evidence(f"{prefix}-{row}", held_out=held_out) for row, held_out in enumerate(self.held_out)]

    def draw(self, problem: int, side: Side, count: int, rng: np.random.Generator) -> list[Sample]:
        chances = (self.after if side == "candidate" else self.before)[problem]
        return [
            Sample({}, crashed=True) if crash < self.crashes else SAMPLES[tuple(map(float.__lt__, tosses, chances))]
            for crash, *tosses in rng.random((count, 1 + len(chances))).tolist()
        ]


def draw_trials(
    evidence: Sequence[Evidence], wanted: list[tuple[int, Side, int]], draw: Draw, rng: np.random.Generator
) -> None:
    for row, side, more in wanted:
        setattr(evidence[row], side, [*getattr(evidence[row], side), *draw(row, side, more, rng)])


def play(
    evidence: Sequence[Evidence], draw: Draw, weights: Weights, policy: Policy, rng: np.random.Generator
) -> tuple[Finding, int]:
    """Adds to the evidence just the trials that the gate asks for. Gives its finding and the number of batches."""
    batches = 0
    while True:
        try:
            return find(Replay(evidence, tabulate_sides(evidence, weights), policy)), batches
        except TrialsNeeded as waiting:
            batches += 1
            draw_trials(evidence, waiting.by_problem(), draw, rng)


def simulate(
    evidence: Sequence[Evidence], draw: Draw, weights: Weights, policy: Policy, rng: np.random.Generator
) -> tuple[Report, int]:
    finding, batches = play(evidence, draw, weights, policy, rng)
    return report_on(finding, weights), batches


def calibrate(world: World, repeats: int, seed: int = 0) -> dict[str, float]:
    """The share of each verdict and the mean cost, over independent comparisons that each start with no trials."""
    totals: Counter[str] = Counter()
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        report, batches = simulate(world.blank_evidence(rng), world.dealt(rng).draw, world.weights, Policy(), rng)
        totals.update({report.verdict: 1, "batches": batches, "carries": int(report.gain_carries)})
        totals.update({f"{side}_trials": tally["finished"] for side, tally in report.counts.items()})
    return {
        key: totals[key] / repeats for key in (*VERDICTS, "carries", "candidate_trials", "baseline_trials", "batches")
    }


def campaign_cost(candidates: Sequence[World], repeats: int, seed: int = 0) -> float:
    """The mean trials of measuring these candidates of one parent in turn, its baseline reused and topped up."""
    total = 0
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        evidence = candidates[0].blank_evidence(rng)
        for world in candidates:
            for problem in evidence:
                problem.baseline = [sample._replace(reused=True) for sample in problem.baseline]
                problem.candidate = ()
            report, _ = simulate(evidence, world.draw, world.weights, Policy(), rng)
            total += report.counts["candidate"]["finished"]
        total += sum(len(problem.baseline) for problem in evidence)
    return total / repeats


def read_world(path: Path) -> World:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error
    if not isinstance(document, dict) or not document.keys() & {"problems", "before", "after"}:
        raise InputError(f'{path} needs a list of "problems", or lists of chances "before" and "after".')
    if not isinstance(shuffle := document.get("shuffle", False), bool):
        raise InputError(f'{path}: "shuffle" must be true or false.')
    world = _long_world(document["problems"], path) if "problems" in document else _short_world(document, path)
    crashes = _chance(document.get("crashes", 0), f'{path}: "crashes" must be')
    return replace(world, shuffle=shuffle, crashes=crashes)


def _short_world(document: dict[str, Any], path: Path) -> World:
    before, after = document.get("before"), document.get("after")
    if not (isinstance(before, list) and isinstance(after, list) and len(before) == len(after) > 0):
        raise InputError(f'{path}: "before" and "after" must be lists of the same length, with a chance a problem.')
    chances: list[list[Chances]] = [
        [(_chance(value, f'{path}, problem {number}: "{key}" must be'),) for number, value in enumerate(values, 1)]
        for key, values in zip(("before", "after"), (before, after), strict=True)
    ]
    return World([row % 5 == 4 for row in range(len(before))], chances[0], chances[1])


def _long_world(problems: Any, path: Path) -> World:
    if not isinstance(problems, list) or not problems:
        raise InputError(f'{path} needs a list of "problems", with at least one in it.')
    world = World([], [], [])
    for number, problem in enumerate(problems, 1):
        where = f"{path}, problem {number}"
        if not isinstance(problem, dict) or problem.get("split") not in ("train", "held-out"):
            raise InputError(f'{where}: "split" must be "train" or "held-out".')
        world.held_out.append(problem["split"] == "held-out")
        for side, chances in (("before", world.before), ("after", world.after)):
            given = problem[side] if isinstance(problem.get(side), dict) else {}
            keys = ("converge", "correct")
            chances.append(tuple(_chance(given.get(key), f'{where}: "{side}" needs "{key}",') for key in keys))
    return world


def _chance(value: Any, complaint: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{complaint} a chance from 0 to 1.")
    return float(value)
