import math

import numpy as np
import pytest

from experiments.gate import Evidence, Policy, Sample, decide, estimate, summarize, trial_score, widen
from experiments.gate.calibration import SAMPLES
from experiments.gate.calibration import WITNESS_WEIGHTS as WEIGHTS
from experiments.gate.chance import chance_among, chance_of, student_quantile
from experiments.metric import Metric
from tests.experiments.gate.benchmarks import CRASH, ONE, always, coin, compare, mark, problems, protocol, steady


def test_a_crash_takes_the_worst_end_of_every_range():
    finished = {"convergence": 1, "correctness": 0.5, "rounds": 2}
    assert trial_score(finished, False, WEIGHTS) == pytest.approx(1.9)
    assert trial_score(finished, True, WEIGHTS) == pytest.approx(-0.15)
    assert trial_score({**finished, "rounds": math.nan}, False, WEIGHTS) == pytest.approx(-0.15)


def test_a_crash_never_beats_a_finished_trial():
    weights, samples = {"latency": Metric(-1.0)}, [Sample({"latency": 40.0}), CRASH]
    assert trial_score({}, True, widen(weights, samples)) == -40
    assert summarize([Evidence("a", candidate=samples)], weights)["overall"]["score"]["mean"] == -40


def test_a_summary_averages_within_problems_first():
    first = Evidence("a", candidate=[Sample({"passed": 1.0, "words": 10.0})] * 9)
    second = Evidence("b", candidate=[Sample({"passed": 0.0, "words": 20.0}), CRASH])
    summary = summarize([first, second], ONE)
    overall = summary["overall"]
    assert (overall["score"]["mean"], overall["metrics"]["words"]["mean"]) == (0.5, 15)
    assert (overall["trials"], overall["crashed"], summary["splits"]["held-out"]) == (11, 1, None)
    assert summarize([first, Evidence("c")], ONE)["overall"] is None


def test_a_summary_has_the_textbook_interval():
    level = summarize([Evidence("a", candidate=[mark(x) for x in (0.1, 0.2, 0.3, 0.4, 0.5)])], ONE)["overall"]["score"]
    assert (level["low"], level["high"]) == pytest.approx((0.1037, 0.4963), abs=1e-3)
    assert summarize([Evidence("a", candidate=[mark(1.0)])], ONE)["overall"]["score"]["low"] is None


def test_trials_that_all_agree_are_not_certainty():
    overall = summarize([Evidence("a", candidate=[mark(1.0)] * 3)], ONE)["overall"]
    assert overall["score"] == overall["metrics"]["passed"] == {"mean": 1, "low": 0.75, "high": 1}


def test_student_quantiles_match_the_tables():
    assert student_quantile(0.025, [1, 2, 3, 5, 30]) == pytest.approx([12.706, 4.303, 3.182, 2.571, 2.042], rel=2e-3)


def test_untouched_problems_count_in_the_denominator_and_cost_nothing():
    evidence = [Evidence(f"p{row}", "hard" if row < 2 else "easy", touched=row < 2) for row in range(10)]
    report = compare([protocol(1, 0)] * 2, [protocol(1, 1)] * 2, evidence, WEIGHTS)
    assert report.verdict == "better"
    assert not any(problem.baseline or problem.candidate for problem in evidence[2:])
    assert report.overall["score"]["change"] == pytest.approx(0.2)
    assert report.overall["score"]["before"] is None
    assert report.contributions == pytest.approx({"convergence": 0, "correctness": 0.2, "rounds": 0})
    assert report.categories["easy"]["score"] == {"before": None, "after": None, "change": 0, "low": 0, "high": 0}
    assert not report.carries["shown"]

    for problem in evidence[2:]:
        problem.baseline = [SAMPLES[True, True]]
    level = compare([], [], evidence, WEIGHTS).overall["score"]
    assert (level["before"], level["after"]) == pytest.approx((2.75, 2.95))


def test_unweighted_metrics_are_shown_and_not_judged():
    before, after = (lambda rng: Sample({"passed": 1, "words": 9})), (lambda rng: Sample({"passed": 1, "words": 4}))
    report = compare([before] * 3, [after] * 3, seeds=5)
    assert (report.verdict, report.overall["metrics"]["words"]["change"]) == ("no-gain", -5)


def test_seeds_that_agree_are_not_shown_as_certainty_nor_a_trifle_as_a_loss():
    report = compare([always(1.0)] * 4, [always(0.999)] * 4, seeds=3)
    change = report.overall["metrics"]["passed"]
    assert change["low"] < change["change"] < change["high"]
    assert report.lost == []


def test_the_estimate_of_a_fixed_comparison_is_exact():
    evidence = problems(10, held_out=2)
    evidence[0].baseline, evidence[1].touched = [mark(1.0)] * 9, False
    found = estimate(evidence, ONE, Policy(seeds=4))
    assert (found.expected_trials, found.max_trials, found.baseline_trials) == (68, 68, 32)
    assert estimate([Evidence("a", touched=False)], ONE, Policy()).detectable_gain is None


def test_the_estimate_follows_the_noise():
    def with_scouting(values):
        evidence = [Evidence(f"p{row}", scouting=[mark(value) for value in values]) for row in range(20)]
        return estimate(evidence, ONE, Policy())

    assert with_scouting([0, 1] * 3).detectable_gain > 2 * with_scouting([0.5, 0.6] * 3).detectable_gain
    blind = estimate(problems(20), ONE, Policy())
    report = compare([coin(0.5)] * 20, [coin(0.7)] * 20)
    assert sum(tally["finished"] for tally in report.counts.values()) <= blind.max_trials


def test_on_passes_and_fails_the_test_is_the_sign_test():
    flips = np.array([1.0] * 11 + [-1.0] * 2 + [0.0] * 40)
    at_least, ties = (1 + 13 + 78) / 2**13, 78 / 2**13
    assert chance_of(flips) == pytest.approx(at_least - ties / 2)
    assert chance_of(np.ones(4)) == pytest.approx(1 / 16 - 0.01)
    assert chance_of(np.array([1.0] * 530 + [-1.0] * 470)) == pytest.approx(0.029, abs=0.001)


def test_a_group_too_small_to_show_anything_costs_the_others_nothing():
    assert chance_among([np.ones(6), np.ones(3), -np.ones(6)])[0] == pytest.approx(2 / 64)


def test_no_interval_leaves_its_range():
    report = compare(*steady(2, 1, 0), seeds=1)
    assert (report.carries["low"], report.carries["high"]) == (-1, 1)
    assert 0 <= report.missed_gain <= 1 and 0 <= report.missed_loss <= 1

    samples = [Sample({"passed": value, "cited": value, "words": 9 * value}) for value in (0, 1)]
    levels = summarize([Evidence("a", candidate=samples)], ONE)["overall"]
    assert [(each["low"], each["high"]) for each in (levels["score"], levels["metrics"]["cited"])] == [(0, 1)] * 2
    assert levels["metrics"]["words"]["low"] == 0


def test_an_interval_stays_within_what_the_metric_can_do():
    wrong, right = Sample({"correctness": 0}), Sample({"correctness": 1})
    problem = Evidence("only", held_out=True, baseline=[wrong, right], candidate=[right, right])
    report = decide([problem], {"correctness": Metric(2)}, Policy(seeds=2))
    correctness = report.overall["metrics"]["correctness"]
    assert (correctness["low"], correctness["change"], correctness["high"]) == (-1, 0.5, 1)
    assert report.held_out["parent"]["high"] == 2


def test_two_passes_of_two_show_no_gain():
    evidence = [Evidence(f"p{first}", baseline=[mark(first), mark(0)], candidate=[mark(1)] * 2) for first in (0, 1)]
    report = decide(evidence, ONE, Policy(seeds=2))
    assert (report.gained, [row["status"] for row in report.problems]) == ([], ["fixed", "unchanged"])


def test_the_counted_trials_give_the_figures():
    numbers, scores = iter(range(1, 10**6)), {}

    def numbered(side, row, chance):
        def model(rng):
            sample = coin(chance)(rng)._replace(id=next(numbers))
            scores[sample.id] = side, row, sample.metrics["passed"]
            return sample

        return model

    chances = {"before": [0.3] * 6 + [1] * 24, "after": [0.9] * 6 + [0.8] * 2 + [1] * 22}
    report = compare(*([numbered(side, *each) for each in enumerate(chances[side])] for side in chances))
    counted = [scores[number] for number in report.counted]
    assert len(counted) < len(scores)
    for side in chances:
        means = [np.mean([each[2] for each in counted if each[:2] == (side, row)]) for row in range(30)]
        assert report.overall["score"][side] == pytest.approx(np.mean(means))
