"""The forecast of trials, against what the gate then asks for."""

import numpy as np
import pytest

from experiments.gate import Policy, estimate
from tests.experiments.gate.benchmarks import ONE, coin, compare, problems, trials

KNOWN_SEEDS = 3


def forecast_and_truth(size, high, low, require, seed):
    rng = np.random.default_rng(seed)
    before = [coin(low if row % 10 < 3 else high) for row in range(size)]
    after = [coin(low if row % 10 < 1 else high) for row in range(size)] if require == "better" else before
    evidence = problems(size, size // 5, f"{seed}-")
    for problem, model in zip(evidence, before, strict=True):
        problem.baseline = [model(rng)._replace(reused=True) for _ in range(KNOWN_SEEDS)]
    found = estimate(evidence, ONE, Policy.of({"require": require}))
    return found, trials(compare(before, after, evidence, seed=seed, require=require)) - KNOWN_SEEDS * size


@pytest.mark.parametrize("require", ["better", "no-worse"])
@pytest.mark.parametrize("size", [10, 40, 200])
def test_a_steady_model(size, require):
    found, asked = forecast_and_truth(size, 1, 0, require, 0)
    assert found.expected_trials == pytest.approx(asked, rel=0.1) and not found.guesses_noise


@pytest.mark.slow
@pytest.mark.parametrize("require", ["better", "no-worse"])
@pytest.mark.parametrize(("high", "low"), [(0.97, 0.1), (0.8, 0.35)])
@pytest.mark.parametrize("size", [20, 100, 400])
def test_a_noisy_model_on_average(size, high, low, require):
    pairs = [forecast_and_truth(size, high, low, require, seed) for seed in range(12)]
    ratio = sum(found.expected_trials for found, _ in pairs) / sum(asked for _, asked in pairs)
    assert 0.5 < ratio < 2


def test_a_very_large_set_is_sampled_unless_every_break_counts():
    evidence = problems(300)
    assert estimate(evidence, ONE, Policy(), scale=50).expected_trials < 1000
    assert estimate(evidence, ONE, Policy(tolerated_breaks=0), scale=50).expected_trials >= 30_000
