import pytest

from experiments.errors import InputError
from experiments.gate import Evidence, Policy, Sample, decide
from experiments.gate.calibration import WITNESS_WEIGHTS as WEIGHTS
from experiments.metric import Metric
from tests.experiments.gate.benchmarks import (
    ONE,
    RIGHT,
    WRONG,
    always,
    coin,
    compare,
    mark,
    problems,
    protocol,
    reports,
    share,
    steady,
    trials,
)


@pytest.mark.parametrize("count", [1, 2, 37, 55])
@pytest.mark.parametrize("before", [0.0, 0.9])
def test_a_model_without_noise_that_gains_on_one_problem_is_better(count, before):
    report = compare([always(before)] + [RIGHT] * (count - 1), [RIGHT] * count)
    assert (report.verdict, report.no_worse) == ("better", True)
    assert report.overall["score"]["change"] == pytest.approx((1 - before) / count)
    assert report.overall["score"]["low"] > 0
    assert report.sentence.endswith("for these problems only. It was not tested on held-out.")


@pytest.mark.parametrize(("fixed", "size"), [(1, 100), (2, 150), (2, 500)])
def test_a_flip_or_two_among_hundreds_is_luck(fixed, size):
    assert compare(*steady(fixed, 0, size - fixed)).verdict == "no-gain"
    assert compare(*steady(0, fixed, size - fixed)).verdict == "no-gain"


def test_a_gain_beyond_churn_is_better_whatever_it_broke_and_takes_one_pass():
    report = compare(*steady(30, 2, 168, 50))
    assert (report.verdict, report.gain_carries, len(report.fixed), report.broken) == (
        "better",
        True,
        30,
        ["p30", "p31"],
    )
    assert report.sentence.startswith(
        "Passed up 11 points (68% → 79%): fixed 30, broke 2. "
        "The gain is beyond churn, so it should carry to new inputs."
    )
    assert trials(report) == 500


def test_a_gain_within_churn_that_breaks_something_is_no_gain():
    assert compare(*steady(4, 1, 25)).verdict == "no-gain"
    assert compare(*steady(8, 1, 21)).gain_carries


@pytest.mark.parametrize("before", [RIGHT, coin(0.9)])
def test_a_model_that_fails_most_of_a_working_suite_is_worse(before):
    assert share(reports(5, [before] * 24, [RIGHT] * 4 + [WRONG] * 20), "worse") == 1


def test_a_plain_loss_on_a_large_set_is_called_on_a_few_dozen_problems():
    report = compare([coin(0.8)] * 3000, [coin(0.3)] * 3000)
    assert (report.verdict, report.overall) == ("worse", None)
    assert trials(report) <= 200
    assert report.tried["score"]["high"] < 0
    assert "of 3,000 problems" in report.sentence


def test_no_gain_says_what_could_have_been_missed_both_ways():
    report = compare(*steady(20, 20, 360))
    assert report.unmeasured and 0 < report.missed_gain < 0.15 and 0 < report.missed_loss < 0.15
    assert "or a loss of up to" in report.sentence


def test_only_a_very_large_set_passes_on_a_sample_and_its_critical_problems_are_tried():
    assert not compare(*steady(900, 30, 2070)).unmeasured
    evidence = problems(10_000)
    report = compare(*steady(3000, 100, 6900), evidence)
    assert (report.verdict, trials(report)) == ("better", 4000)
    assert report.overall["score"]["low"] < 0.29 < report.overall["score"]["high"]
    assert "a random 2,000 of 10,000 problems, which puts the change between" in report.sentence

    next(problem for problem in evidence[3000:3100] if not problem.candidate).critical = True
    assert compare(*steady(3000, 100, 6900), evidence).verdict == "mixed"


@pytest.mark.parametrize(("fixed", "broke"), [(0, 0), (1, 0), (3, 0), (8, 0), (3, 3), (0, 3)])
def test_answers_that_do_not_vary_are_not_bought_again_and_again(fixed, broke):
    assert trials(compare(*steady(fixed, broke, 12 - fixed - broke), problems(12, held_out=2))) <= 12 * 2 * 3


@pytest.mark.parametrize("grouping", ["category", "label"])
def test_a_group_that_falls_inside_a_gain_makes_it_mixed(grouping):
    evidence = problems(300)
    for row, problem in enumerate(evidence):
        setattr(problem, grouping, "refunds" if 100 <= row < 130 else "other")
    report = compare(*steady(100, 15, 185), evidence)
    assert report.verdict == "mixed"
    assert f"But the {grouping} “refunds” fell 50 points." in report.sentence


@pytest.mark.parametrize(("broke", "is_limited"), [(3, True), (15, False)])
def test_a_shown_loss_says_how_far_it_holds_and_does_not_hedge(broke, is_limited):
    report = compare(*steady(0, broke, 20 - broke), require="no-worse")
    assert report.verdict == "worse" and "ruled out" not in report.sentence
    assert ("for these problems only" in report.sentence) == is_limited


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ((34, 0, 174, 42), "up 13.6 points (69.6% → 83.2%)"),
        ((49, 0, 200, 1), "up 19.6 points (80.0% → 99.6%)"),
        ((50, 0, 200, 0), "up 20 points (80% → 100%)"),
    ],
)
def test_the_figures_in_a_sentence_add_up(counts, words):
    assert words in compare(*steady(*counts)).sentence


def test_a_skipped_metric_is_neither_a_pass_nor_a_crash():
    def model(passed, **more):
        return lambda rng: Sample({"passed": passed, **more})

    weights = {**ONE, "cites": Metric(1)}
    before, after = ([model(passed)] * 10 + [model(1, cites=0.5)] * 10 for passed in (0, 1))
    report = compare(before, after, weights=weights)
    assert (report.verdict, report.counts["candidate"]["crashed"]) == ("better", 0)
    assert report.overall["metrics"]["cites"]["after"] == 0.5
    halved = compare(before, [model(1)] * 10 + [model(1, cites=0.25)] * 10, weights=weights)
    assert halved.contributions == {"passed": 0.5, "cites": -0.125}

    report = compare(before, [model(1)] * 20, weights=weights)
    assert report.verdict == "mixed" and "cites is reported on fewer problems" in report.sentence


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
    assert trade(gains=2).sentence == (
        "Correctness up 3 points (97% → 100%): fixed 2, broke 2. "
        "But convergence fell 6 points (it broke on chunk and percentile)."
    )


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
    assert report.verdict == "mixed"
    assert report.sentence == "Tone up 70 points (20% → 90%): fixed 10, broke 0. But facts fell 10 points."


def test_unlucky_seeds_are_looked_at_again_and_are_no_break():
    evidence = problems(12)
    evidence[11].candidate = [mark(0.0)] * 2
    report = compare([WRONG] * 5 + [RIGHT] * 7, [RIGHT] * 12, evidence)
    assert (report.verdict, report.broken) == ("better", [])


def test_a_candidate_dropped_early_has_no_overall_score():
    evidence = problems(35)
    evidence[0].baseline = [mark(0.0), mark(1.0)]  # A race is run only where answers are seen to vary.
    report = compare([coin(0.3)] * 5 + [RIGHT] * 30, [coin(0.1)] * 5 + [RIGHT] * 30, evidence)
    assert (report.verdict, report.overall, report.contributions, report.carries) == ("no-gain", None, None, None)
    assert len({f"p{row}" for row in range(5, 35)} & set(report.unmeasured)) == 25  # Five working ones were tried.
    assert {row["score"]["after"] for row in report.problems if row["name"] in report.unmeasured} == {None}
    assert report.counts["candidate"]["finished"] <= 20
    assert report.missed_gain > 0


def test_a_fixed_number_of_seeds_is_one_batch():
    plan = decide(problems(4), ONE, Policy(seeds=3))
    assert {(entry.side, entry.more) for entry in plan.trials} == {("baseline", 3), ("candidate", 3)}
    assert compare([WRONG] * 4, [RIGHT] * 4, seeds=3).counts["candidate"]["finished"] == plan.total / 2 == 12


@pytest.mark.parametrize("bad", [{"seeds": 0}, {"require": "good"}, {"margin": float("nan")}, {"margin": -1}])
def test_a_bad_policy_is_refused(bad):
    with pytest.raises(InputError):
        Policy.of(bad)


@pytest.mark.parametrize(
    ("fixed", "tokens", "verdicts"), [(30, 1.01, "better"), (30, 1.1, "better"), (0, 0.99, "no-gain")]
)
def test_a_few_tokens_on_every_problem_do_not_decide_the_verdict(fixed, tokens, verdicts):
    def costing(passed, mtok):
        return lambda rng: Sample({"passed": passed, "mtok": mtok})

    before, after = [costing(row >= fixed, 1) for row in range(1000)], [costing(1, tokens)] * 1000
    assert share(reports(5, before, after, weights={**ONE, "mtok": Metric(-0.1)}), verdicts) == 1


def test_a_critical_problem_gets_several_seeds_in_a_large_set():
    def verdict(seed):
        evidence, (before, after) = problems(100), steady(20, 0, 80)
        evidence[99].critical, after[99] = True, coin(0.4)
        return compare(before, after, evidence, seed=seed).verdict

    assert [verdict(seed) for seed in range(10)].count("mixed") >= 9


def test_a_small_category_that_takes_all_the_breaks_makes_a_gain_mixed():
    evidence = problems(80)
    for row, problem in enumerate(evidence):
        problem.category = "refunds" if 15 <= row < 20 else f"other-{row % 3}"
    report = compare(*steady(15, 5, 60), evidence)
    assert report.verdict == "mixed" and "“refunds” fell 100 points" in report.sentence


def test_a_loss_with_nothing_fixed_is_followed_until_it_is_named():
    assert share(reports(10, *steady(0, 10, 90)), "worse") == 1
