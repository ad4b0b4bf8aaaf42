"""The shipped gate, put through comparisons whose truth is known."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from experiments.gate.decision import decide
from experiments.gate.evidence import Evidence, Plan, Policy, Sample, Side, Verdict
from experiments.gate.report import Report
from experiments.gate.score import Weights
from experiments.gate.worlds import WEIGHTS, World

Draw = Callable[[int, Side, int, np.random.Generator], list[Sample]]


def simulate(
    evidence: Sequence[Evidence], draw: Draw, weights: Weights, policy: Policy, rng: np.random.Generator
) -> tuple[Report, int]:
    """Adds to the evidence just the trials that the gate asks for. Gives the report and the number of batches."""
    rows = {problem.name: row for row, problem in enumerate(evidence)}
    batches = 0
    while isinstance(step := decide(evidence, weights, policy), Plan):
        batches += 1
        for name, side, more in step.trials:
            problem = evidence[rows[name]]
            setattr(problem, side, [*getattr(problem, side), *draw(rows[name], side, more, rng)])
    return step, batches


def blank_evidence(world: World) -> list[Evidence]:
    return [Evidence(f"problem-{row + 1}", held_out=held_out) for row, held_out in enumerate(world.held_out)]


def calibrate(world: World, repeats: int, seed: int = 0) -> dict[str, float]:
    """The share of each verdict and the mean cost, over independent comparisons that each start with no trials."""
    totals: Counter[str] = Counter()
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        report, batches = simulate(blank_evidence(world), world.draw, WEIGHTS, Policy(), rng)
        totals.update({report.verdict: 1, "batches": batches})
        totals.update({f"{side}_trials": tally["finished"] for side, tally in report.counts.items()})
    return {
        key: totals[key] / repeats for key in (*get_args(Verdict), "candidate_trials", "baseline_trials", "batches")
    }


def campaign_cost(candidates: Sequence[World], repeats: int, seed: int = 0) -> float:
    """The mean trials of judging these candidates of one parent in turn, its baseline paid once and topped up."""
    total = 0
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        evidence = blank_evidence(candidates[0])
        for world in candidates:
            evidence = [replace(problem, candidate=()) for problem in evidence]
            report, _ = simulate(evidence, world.draw, WEIGHTS, Policy(), rng)
            total += report.counts["candidate"]["finished"]
        total += sum(len(problem.baseline) for problem in evidence)
    return total / repeats
