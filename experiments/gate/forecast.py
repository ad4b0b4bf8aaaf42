"""What a verdict will cost, and how small a gain it could find."""

from collections.abc import Sequence
from dataclasses import dataclass

from experiments.gate.evidence import Evidence, Policy
from experiments.gate.score import Weights


@dataclass(frozen=True)
class Estimate:
    expected_trials: int
    max_trials: int
    baseline_trials: int  # the part of expected_trials that later candidates of this parent reuse
    detectable_gain: float | None


def estimate(evidence: Sequence[Evidence], weights: Weights, policy: Policy) -> Estimate:
    seeds = policy.seeds or 5
    touched = [problem for problem in evidence if problem.touched]
    baseline = sum(max(0, seeds - len(problem.baseline)) for problem in touched)
    total = baseline + sum(max(0, seeds - len(problem.candidate)) for problem in touched)
    return Estimate(total, total, baseline, None)
