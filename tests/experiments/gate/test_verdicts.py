import copy

import pytest

from experiments.errors import InputError
from experiments.gate import Evidence, Plan, Policy, Sample, decide
from experiments.gate.worlds import WEIGHTS
from experiments.metric import Metric
from tests.experiments.gate.benchmarks import ONE, always, coin, compare, mark, problems, protocol

RIGHT, WRONG = always(1.0), always(0.0)


@pytest.mark.parametrize("count", [1, 2, 37, 300])
@pytest.mark.parametrize("before", [0.0, 0.9])
def test_a_model_without_noise_that_gains_on_one_problem_is_better(count, before):
    report = compare([always(before)] + [RIGHT] * (count - 1), [RIGHT] * count)
    assert (report.verdict, report.no_worse) == ("better", True)
    assert report.overall["score"]["change"] == pytest.approx((1 - before) / count)
    assert report.overall["score"]["low"] > 0
    assert report.sentence.endswith("not tested on held-out.")


def test_a_saving_outside_the_race_is_found():
    def costing(passed, tokens):
        return lambda rng: Sample({"passed": passed, "mtok": tokens})

    weights = {**ONE, "mtok": Metric(-0.1)}
    report = compare([costing(0, 2)] + [costing(1, 2)] * 9, [costing(0, 2)] + [costing(1, 1)] * 9, weights=weights)
    assert report.verdict == "better"
    assert report.sentence.startswith("Mtok down 0.9")


@pytest.mark.parametrize("seeds", [None, 1, 5])
def test_no_variance_and_no_change_is_no_gain(seeds):
    models = [RIGHT, WRONG, always(0.1)] * 4
    assert compare(models, models, seeds=seeds).verdict == "no-gain"


def test_losing_what_worked_is_worse():
    report = compare([RIGHT, WRONG] * 10, [WRONG] * 20)
    assert (report.verdict, report.no_worse, len(report.broken)) == ("worse", False, 10)


@pytest.mark.parametrize("evidence", [[], [Evidence("a", touched=False)]])
def test_a_change_that_touches_nothing_needs_no_trials(evidence):
    report = decide(evidence, ONE, Policy())
    assert (report.verdict, report.no_worse, report.missed_gain) == ("no-gain", True, 0)


def trade(gains=5, critical=False, **policy):
    evidence = problems(32)
    evidence[0].name, evidence[1].name, evidence[1].critical = "chunk", "percentile", critical
    rest = [protocol(1, 1)] * (30 - gains)
    before = [protocol(1, 1)] * 2 + [protocol(1, 0)] * gains + rest
    after = [protocol(0, 1)] * 2 + [protocol(1, 1)] * gains + rest
    return compare(before, after, evidence, WEIGHTS, **policy)


@pytest.mark.parametrize("seeds", [None, 3, 5])
def test_a_gain_that_breaks_problems_is_mixed(seeds):
    report = trade(gains=8, seeds=seeds)
    assert (report.verdict, report.broken, report.no_worse) == ("mixed", ["chunk", "percentile"], False)


def test_the_trade_is_spelled_out():
    assert trade(gains=2).sentence == "Correctness up 3 points, but chunk and percentile no longer converge."


def test_breaks_can_be_tolerated_but_not_on_critical_problems():
    assert trade(tolerated_breaks=1).verdict == "mixed"
    assert trade(tolerated_breaks=2, critical=True).verdict == "mixed"
    report = trade(tolerated_breaks=2)
    assert (report.verdict, report.broken) == ("better", ["chunk", "percentile"])


def test_a_quality_metric_that_falls_all_over_makes_a_gain_mixed():
    def model(tone, facts):
        return lambda rng: Sample({"tone": tone, "facts": facts})

    weights = {"tone": Metric(1), "facts": Metric(1)}
    report = compare([model(0.2, 0.9)] * 10, [model(0.9, 0.8)] * 10, weights=weights)
    assert (report.verdict, report.sentence) == ("mixed", "Tone up 70 points, but facts down 10 points.")


def test_unlucky_seeds_are_looked_at_again_and_are_no_break():
    evidence = problems(12)
    evidence[11].candidate = [mark(0.0)] * 2
    report = compare([WRONG] * 5 + [RIGHT] * 7, [RIGHT] * 12, evidence)
    assert (report.verdict, report.broken) == ("better", [])


def test_a_candidate_dropped_early_has_no_overall_score():
    report = compare([coin(0.3)] * 5 + [RIGHT] * 30, [coin(0.1)] * 5 + [RIGHT] * 30)
    assert (report.verdict, report.overall, report.contributions, report.carries) == ("no-gain", None, None, None)
    assert {f"p{row}" for row in range(5, 35)} <= set(report.unmeasured)
    assert report.problems[-1]["score"]["after"] is None
    assert report.counts["candidate"]["finished"] <= 20
    assert report.missed_gain > 0


def test_a_fixed_number_of_seeds_is_one_batch():
    plan = decide(problems(4), ONE, Policy(seeds=3))
    assert {(entry.side, entry.more) for entry in plan.trials} == {("baseline", 3), ("candidate", 3)}
    assert compare([WRONG] * 4, [RIGHT] * 4, seeds=3).counts["candidate"]["finished"] == plan.total / 2 == 12


def test_no_worse_passes_a_harmless_edit_and_stops_a_harmful_one():
    assert compare([coin(0.9)] * 30, [coin(0.9)] * 30, require="no-worse").no_worse
    assert not compare([coin(0.9)] * 30, [coin(0.75)] * 30, require="no-worse").no_worse


def test_a_handful_of_trials_rules_out_no_loss():
    report = compare([RIGHT] * 3, [RIGHT] * 3, require="no-worse", seeds=1)
    assert not report.no_worse
    assert "isn't ruled out" in report.sentence


def test_scouting_and_choosing_trials_are_never_the_baseline():
    scouted = Evidence("p0", scouting=[mark(0.0)] * 50)
    chosen = Evidence("p0", baseline=[mark(0.0)] * 2)
    for problem in (scouted, chosen):
        report = compare([RIGHT], [RIGHT], [problem])
        assert (report.verdict, report.overall["score"]["before"]) == ("no-gain", 1)


def test_reused_trials_save_money_and_change_nothing_else():
    evidence = problems(12)
    first = compare([coin(0.4)] * 12, [coin(0.8)] * 12, evidence)
    uneven = copy.deepcopy(evidence)
    for row, problem in enumerate(uneven):
        problem.baseline = [*problem.baseline, *[mark(1.0)] * row]
    again = decide(uneven, ONE, Policy())
    assert (again.verdict, again.problems) == (first.verdict, first.problems)
    uneven[3].candidate = uneven[3].candidate[:1]
    plan = decide(uneven, ONE, Policy())
    assert isinstance(plan, Plan)
    assert [(entry.problem, entry.side) for entry in plan.trials] == [("p3", "candidate")]


@pytest.mark.parametrize("bad", [{"seeds": 0}, {"alpha": 0}, {"margin": float("nan")}, {"break_margin": 1}])
def test_a_bad_policy_is_refused(bad):
    with pytest.raises(InputError):
        Policy(**bad)
