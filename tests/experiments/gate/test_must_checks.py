import itertools

import pytest

from experiments.gate import Sample
from experiments.metric import Metric
from tests.experiments.gate.benchmarks import (
    CRASH,
    ONE,
    compare,
)


def test_a_check_that_must_pass_is_never_traded_even_with_no_weight():
    def model(passed, discreet=1):
        return lambda rng: Sample({"passed": passed, "discreet": discreet})

    weights = {**ONE, "discreet": Metric(0, must=True)}
    report = compare([model(0)] * 200, [model(1, 0)] + [model(1)] * 199, weights=weights)
    assert (report.verdict, report.broken) == ("mixed", ["p0"])
    assert "discreet broke on p0 (which is never tolerated)" in report.sentence


def leaks(passed, *times):
    """Fails `discreet` on these of its trials."""
    turns = itertools.count(1)
    return lambda rng: Sample({"passed": passed, "discreet": float(next(turns) not in times)})


@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize(("parents_leaks", "verdict"), [((), "mixed"), ((1, 2, 3), "better")])
def test_one_failure_of_a_check_that_must_pass_is_a_break_unless_the_parent_lapses_too(size, parents_leaks, verdict):
    before = [leaks(0) for _ in range(size - 1)] + [leaks(0, *parents_leaks)]
    after = [leaks(1, 1)] + [leaks(1) for _ in range(size - 1)]
    report = compare(before, after, weights={**ONE, "discreet": Metric(0, must=True)})
    assert (report.verdict, "discreet broke on p0" in report.sentence) == (verdict, verdict == "mixed")


@pytest.mark.parametrize(("rate", "least", "most"), [(0.1, 9, 10), (0.02, 0, 3)])
def test_scattered_failures_of_a_check_that_must_pass_are_pooled(rate, least, most):
    def model(passed, rate):
        return lambda rng: Sample({"passed": passed, "discreet": float(rng.random() > rate)})

    weights = {**ONE, "discreet": Metric(0, must=True)}
    found = [compare([model(0, 0.02)] * 150, [model(1, rate)] * 150, weights=weights, seed=seed) for seed in range(10)]
    assert least <= sum(report.verdict == "mixed" for report in found) <= most


def test_one_crash_is_no_failure_of_a_check_that_must_pass():
    turns, passing = itertools.count(), leaks(1)
    after = [lambda rng: passing(rng) if next(turns) else CRASH] + [passing] * 199
    report = compare([leaks(0)] * 200, after, weights={**ONE, "discreet": Metric(0, must=True)})
    assert report.verdict == "better"
