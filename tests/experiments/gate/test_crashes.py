import math

import pytest

from experiments.gate import Evidence, Policy, Sample, Wanted, decide
from tests.experiments.gate.benchmarks import CRASH, ONE, always, compare, mark, problems

RIGHT, WRONG = always(1.0), always(0.0)


def test_missing_trials_give_no_verdict_and_no_score():
    evidence = [Evidence(f"p{row}", baseline=[mark(0.0)] * 5, candidate=[mark(1.0)] * (row < 27)) for row in range(32)]
    report = decide(evidence, ONE, Policy(missing=5))
    assert (report.verdict, report.no_worse, report.overall, len(report.unmeasured)) == ("incomplete", False, None, 5)
    assert report.sentence == "No verdict: 5 planned trials didn't finish."
    assert decide(problems(3, held_out=1), ONE, Policy(missing=6)).verdict == "incomplete"


@pytest.mark.parametrize("crash", [CRASH, Sample({"words": 3}), mark(math.nan), mark(math.inf)])
def test_a_lone_crash_gets_a_fresh_seed(crash):
    evidence = [Evidence("a", baseline=[mark(1.0)] * 2, candidate=[crash, mark(1.0)])]
    assert decide(evidence, ONE, Policy(seeds=2)).trials == (Wanted("a", "candidate", 1),)


def test_a_gain_made_of_lone_baseline_crashes_is_incomplete():
    evidence = [Evidence(f"p{row}", baseline=[CRASH]) for row in range(20)]
    report = compare([RIGHT] * 20, [RIGHT] * 20, evidence, seeds=2)
    assert (report.verdict, report.counts["baseline"]["crashed"]) == ("incomplete", 20)


def test_a_gain_hidden_by_lone_candidate_crashes_is_incomplete():
    evidence = [Evidence(f"p{row}", candidate=[CRASH] * (row >= 4)) for row in range(20)]
    assert compare([WRONG] * 4 + [RIGHT] * 16, [RIGHT] * 20, evidence, seeds=4).verdict == "incomplete"


def test_crashes_on_both_sides_do_not_cancel():
    evidence = [Evidence(f"p{row}", baseline=[CRASH], candidate=[CRASH]) for row in range(20)]
    assert compare([RIGHT] * 20, [RIGHT] * 20, evidence, seeds=2).verdict == "incomplete"


def test_a_lone_crash_that_changes_nothing_counts_as_a_failure():
    evidence = problems(10)
    evidence[0].candidate = [CRASH]
    report = compare([WRONG] * 10, [RIGHT] * 10, evidence, seeds=4)
    assert (report.verdict, report.problems[0]["score"]["after"]) == ("better", 0.75)
    assert report.sentence.endswith("1 trial crashed.")


def test_a_recurring_crash_is_the_failure_that_it_is():
    crashing = [lambda rng: CRASH]
    report = compare([WRONG] * 5 + [RIGHT] * 5, [RIGHT] * 9 + crashing)
    assert (report.verdict, report.broken) == ("no-gain", ["p9"])
    assert compare(crashing * 3, [RIGHT] * 3).verdict == "better"
