"""The gate's rates on worlds other than those it was tuned on."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.gate import Evidence, Policy, estimate
from experiments.gate.calibration import WITNESS_WEIGHTS as WEIGHTS
from experiments.gate.calibration import World, calibrate
from experiments.gate.chance import normal_quantile
from experiments.gate.stages import FEW_PROBLEMS
from tests.experiments.gate.benchmarks import ONE, always, coin, compare, mark, problems, protocol, reports, share

REPEATS = 600


def within_alpha(rate, repeats=REPEATS):
    """Allows for the simulation's own noise."""
    return rate <= 0.05 + 1.65 * (0.05 * 0.95 / repeats) ** 0.5


def bell(mean, spread):
    return lambda rng: mark(rng.normal(mean, spread))


def skewed(rng):
    return mark(rng.lognormal(-3, 1.5))


def rarely_awful(rng):
    return mark(0.55 if rng.random() < 0.9 else 0.05)


UNCHANGED = {
    "one coin": [coin(0.5)],
    "one rare failure": [coin(0.95)],
    "three rare successes": [coin(0.05)] * 3,
    "one skewed": [skewed],
    "twenty skewed": [skewed] * 20,
    "uneven bells": [bell(0.5, 0.3), bell(0.5, 0.001), bell(0.2, 0.01)] * 4,
    "one coin among constants": [coin(0.5)] + [always(1.0), always(0.0)] * 20,
    "a hundred coins": [coin(chance) for chance in np.linspace(0, 1, 100)],
    "a hundred bells": [bell(0.5, 0.2)] * 100,
    "three hundred near the ceiling": [coin(0.99)] * 300,
}
CANCELLED = {
    "a fix paid for by rare failures": ([always(0.0)] + [always(1.0)] * 30, [always(1.0)] + [coin(29 / 30)] * 30),
    "the same among three hundred": (
        [always(0.0)] * 3 + [always(1.0)] * 297,
        [always(1.0)] * 3 + [coin(98 / 99)] * 297,
    ),
    "usually higher, rarely awful": ([bell(0.5, 0.01)], [rarely_awful]),
    "steadier, no higher": ([coin(0.9)] * 4, [always(0.9)] * 4),
    "wilder, no higher": ([always(0.9)] * 4, [coin(0.9)] * 4),
}


def test_several_looks_spend_alpha_once():
    rounds = np.array([[stage.rounds] for stage in FEW_PROBLEMS])
    steps = np.random.default_rng(1).standard_normal((len(rounds), 100_000)) * np.sqrt(rounds)
    paths = steps.cumsum(axis=0) / np.sqrt(rounds.cumsum(axis=0))
    bars = [normal_quantile(stage.chance) for stage in FEW_PROBLEMS]
    assert (bars < paths.T).any(axis=1).mean() == pytest.approx(0.05, abs=0.003)


def scoped_to_the_worst(seed):
    rng, model = np.random.default_rng([1, seed]), coin(0.6)
    seen = [[model(rng) for _ in range(3)] for _ in range(37)]
    worst = np.argsort([sum(sample.metrics["passed"] for sample in samples) for samples in seen])[:5]
    evidence = [Evidence(f"p{row}", touched=row in worst, scouting=seen[row]) for row in range(37)]
    return compare([model] * 37, [model] * 37, evidence, seed=seed)


@pytest.mark.parametrize("repeats", [150, pytest.param(2000, marks=pytest.mark.slow)])
def test_nothing_scoped_to_the_problems_that_looked_worst_is_no_gain(repeats):
    assert within_alpha(share([scoped_to_the_worst(seed) for seed in range(repeats)], "better"), repeats)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [None, 3])
@pytest.mark.parametrize("name", UNCHANGED)
def test_a_change_that_does_nothing(name, seeds):
    found = reports(REPEATS, UNCHANGED[name], UNCHANGED[name], seeds=seeds)
    assert within_alpha(share(found, "better"))
    assert within_alpha(share(found, "worse") + share(found, "mixed"))


@pytest.mark.slow
@pytest.mark.parametrize("name", CANCELLED)
def test_gains_and_losses_that_cancel(name):
    assert within_alpha(share(reports(REPEATS, *CANCELLED[name]), "better"))


@pytest.mark.slow
def test_uneven_reused_trials():
    def once(seed):
        rng, model, evidence = np.random.default_rng([2, seed]), coin(0.9), problems(8)
        for problem in evidence:
            problem.baseline = [model(rng) for _ in range(rng.integers(60))]
            problem.candidate = [model(rng) for _ in range(rng.integers(4))]
        return compare([model] * 8, [model] * 8, evidence, seed=seed)

    assert within_alpha(share([once(seed) for seed in range(REPEATS)], "better"))


@pytest.mark.slow
@pytest.mark.parametrize(("count", "level"), [(1, 1.0), (20, 1.0), (20, 0.8)])
def test_a_loss_at_the_margin_is_not_ruled_out(count, level):
    found = reports(300, [coin(level)] * count, [coin(level - 0.05)] * count, require="no-worse")
    assert within_alpha(np.mean([report.no_worse for report in found]), 300)


@pytest.mark.slow
@pytest.mark.parametrize(("level", "most"), [(0.995, 0.08), (0.7, 0.2)])
def test_a_held_out_fall_of_twice_the_limit_rarely_passes(level, most):
    before = [protocol(1, 0.1)] * 10 + [protocol(1, level)] * 6
    after = [protocol(1, 0.9)] * 10 + [protocol(1, level - 0.1)] * 6
    assert share(reports(300, before, after, held_out=6, weights=WEIGHTS), "better") <= most


@pytest.mark.slow
def test_the_detectable_gain_is_found_about_four_times_in_five():
    evidence = [Evidence(f"p{row}", scouting=[mark(0.0), mark(1.0)] * 20) for row in range(20)]
    gain = estimate(evidence, ONE, Policy()).detectable_gain
    found = reports(300, [coin(0.5 - gain / 2)] * 20, [coin(0.5 + gain / 2)] * 20)
    assert 0.72 <= share(found, "better") <= 0.92


@pytest.mark.slow
def test_intervals_and_missed_gains_cover_the_truth():
    before, after = [coin(0.5)] * 10 + [coin(0.98)] * 20, [coin(0.65)] * 10 + [coin(0.98)] * 20
    changes = [report.overall["score"] for report in reports(300, before, after, seeds=5)]
    assert np.mean([change["low"] <= 0.05 <= change["high"] for change in changes]) >= 0.92
    found = reports(REPEATS, before, after)
    assert within_alpha(np.mean([report.verdict == "no-gain" and report.missed_gain < 0.05 for report in found]))


def made_up_change(size, noise, gain, seed):
    """Each problem has a difficulty, which an edit moves at random. `noise` is how much seeds matter."""
    rng = np.random.default_rng([3, seed])
    ease = rng.normal(0.3, 1, size)
    sides = [ease + shift + rng.normal(0, 0.5, size) for shift in (0, gain)]
    before, after = ([(float(chance),) for chance in (1 + np.tanh(side / (noise + 1e-9))) / 2] for side in sides)
    return World([row % 5 == 4 for row in range(size)], before, after)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 0.5])
@pytest.mark.parametrize("size", [20, 45, 100, 400])
def test_churn_alone_is_seldom_said_to_carry(size, noise):
    found = [calibrate(made_up_change(size, noise, 0, seed), 1, seed) for seed in range(400)]
    assert within_alpha(np.mean([each["carries"] for each in found]), 400)


@pytest.mark.slow
def test_random_crashes_seldom_cost_a_clear_gain():
    world = replace(made_up_change(300, 0.5, 0.6, 0), crashes=0.015)
    assert calibrate(world, 100)["better"] >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("is_steady", [True, False])
def test_a_category_that_falls_inside_a_gain(is_steady):
    def mixed(first_category, seed):
        """Of twenty categories, five gain, and the others only churn."""
        rng = np.random.default_rng([4, seed])
        chances = [first_category] * 30 + [(0.4, 0.95)] * 150 + [(0.75, 0.75)] * 420
        if is_steady:
            chances = (rng.random((600, 2)) < chances).tolist()
        if is_steady and first_category[0] != first_category[1]:  # It loses 50 points, with churn on top.
            chances[:30] = [(1, 0)] * 17 + [(0, 1)] * 2 + [(1, 1)] * 7 + [(0, 0)] * 4
        evidence = [Evidence(f"{seed}-{row}", f"c{row // 30}") for row in range(600)]
        before, after = ([coin(pair[side]) for pair in chances] for side in (0, 1))
        return compare(before, after, evidence, seed=seed).verdict == "mixed"

    assert np.mean([mixed((0.85, 0.35), seed) for seed in range(60)]) >= 0.9
    assert within_alpha(np.mean([mixed((0.75, 0.75), seed) for seed in range(200)]), 200)
