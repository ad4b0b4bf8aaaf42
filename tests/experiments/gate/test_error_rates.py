"""The gate's rates on worlds other than those it was tuned on."""

import numpy as np
import pytest

from experiments.gate import Evidence, Policy, estimate
from experiments.gate.permutation import normal_bars
from experiments.gate.worlds import WEIGHTS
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
    paths = np.random.default_rng(1).standard_normal((4, 100_000)).cumsum(axis=0) / np.sqrt([[1], [2], [3], [4]])
    assert (normal_bars((1, 1, 1, 1), (0.01, 0.02, 0.03, 0.05)) < paths.T).any(axis=1).mean() == pytest.approx(
        0.05, abs=0.003
    )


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
