import pytest

from tests.experiments.gate.benchmarks import (
    RIGHT,
    WRONG,
    coin,
    compare,
    problems,
    steady,
    trials,
)


@pytest.mark.parametrize(("working", "no_worse"), [(24, False), (284, True)])
def test_churn_is_no_gain_and_on_a_large_set_no_worse(working, no_worse):
    assert compare(*steady(8, 8, working)).verdict == "no-gain"
    report = compare(*steady(8, 8, working), require="no-worse")
    assert (report.verdict, report.passed) == ("no-gain", no_worse)
    assert ": fixed 8, broke 8." in report.sentence
    assert ("Any loss is under" if no_worse else "isn't ruled out") in report.sentence


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([coin(0.7)] * 24 + [RIGHT, WRONG] * 3, [coin(0.7)] * 24 + [WRONG, RIGHT] * 3),
        ([coin(0.7)] * 30, [coin(0.55)] * 30),
    ],
    ids=["churn", "loss"],
)
def test_seeds_are_not_bought_for_a_no_worse_that_is_out_of_reach(before, after):
    found = [compare(before, after, seed=seed, require="no-worse") for seed in range(3)]
    assert not any(report.passed for report in found)
    assert sum(map(trials, found)) / 3 < 1000  # The whole schedule takes about 3,500.


@pytest.mark.parametrize(("size", "is_limited"), [(15, True), (300, False)])
def test_no_worse_says_when_it_holds_for_these_problems_only(size, is_limited):
    report = compare(*steady(0, 0, size), require="no-worse")
    assert report.passed and ("for these problems only" in report.sentence) == is_limited


def test_a_narrow_miss_of_no_worse_does_not_contradict_its_own_bound():
    found = [compare(*steady(8, 8, working), require="no-worse") for working in range(110, 170, 10)]
    narrow = [report.sentence for report in found if not report.passed and report.missed_loss < 0.05]
    assert narrow and all("takes firmer evidence" in sentence and "ruled out" not in sentence for sentence in narrow)


def test_no_worse_passes_a_harmless_edit_and_stops_a_harmful_one():
    assert compare([coin(0.9)] * 30, [coin(0.9)] * 30, require="no-worse").no_worse
    assert not compare([coin(0.9)] * 30, [coin(0.75)] * 30, require="no-worse").no_worse


def test_a_handful_of_trials_rules_out_no_loss():
    report = compare([RIGHT] * 3, [RIGHT] * 3, require="no-worse", seeds=1)
    assert not report.no_worse
    assert "isn't ruled out" in report.sentence


def test_nothing_is_shown_no_worse_than_a_parent_that_passes_nothing():
    report = compare([WRONG] * 100, [WRONG] * 100, require="no-worse")
    assert not report.passed and "nothing to lose" in report.sentence


def test_a_very_large_set_is_shown_no_worse_on_a_sample():
    report = compare(*steady(0, 0, 3100), require="no-worse")
    assert (report.passed, trials(report)) == (True, 4000)


def test_a_small_loss_on_a_large_set_is_no_worse_after_one_pass():
    evidence, (before, after) = problems(1000, held_out=200), steady(10, 22, 968)
    for row, problem in enumerate(evidence):
        problem.label = "ab"[row % 2]
    before[500:507] = after[500:507] = [coin(0.5)] * 7
    report = compare(before, after, evidence, require="no-worse")
    assert (report.passed, trials(report)) == (True, 2000)
