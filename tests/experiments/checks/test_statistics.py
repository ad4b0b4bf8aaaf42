import pytest

from experiments.checks.statistics import agreement, label_scores


def test_precision_recall_and_f1():
    scores = label_scores({("a", "a"): 6, ("a", "b"): 1, ("a", ""): 1, ("b", "b"): 1, ("b", "a"): 3})
    a, b = ((row["precision"], row["recall"], row["f1"]) for row in scores["labels"])
    assert (a, b) == (pytest.approx((6 / 9, 6 / 8, 12 / 17)), pytest.approx((1 / 2, 1 / 4, 1 / 3)))


def test_kappa_and_the_misses_in_each_direction():
    found = agreement([(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15)
    assert (found["wrongly_failed"]["share"], found["wrongly_passed"]["share"]) == (0.2, 0.4)
    assert (found["agreed"]["low"], found["agreed"]["high"]) == pytest.approx((0.5625, 0.8090), abs=1e-3)
    assert found["kappa"] == pytest.approx({"value": 0.4, "low": 0.14, "high": 0.63}, abs=0.03)


def test_a_few_grades_that_agree_leave_wide_intervals():
    found = agreement([(True, True), (False, False)] * 2)
    assert found["agreed"]["low"] < 0.6 and found["kappa"]["low"] < 0.3
    assert agreement([(True, True)])["kappa"] is None
