import copy

import pytest

from experiments.gate import Evidence, Plan, Policy, decide
from tests.experiments.gate.benchmarks import (
    ONE,
    RIGHT,
    WRONG,
    coin,
    compare,
    mark,
    problems,
    steady,
    trials,
)


@pytest.mark.parametrize("require", ["better", "no-worse"])
def test_a_reused_baseline_that_fresh_trials_do_not_bear_out_is_run_again(require):
    evidence = problems(200)
    for row, problem in enumerate(evidence):
        problem.baseline = [mark(float(row >= 40))._replace(reused=True, id=row + 1)]
    after = [RIGHT] * 170 + [WRONG] * 30
    report = compare([RIGHT] * 200, after if require == "no-worse" else [RIGHT] * 200, evidence, require=require)
    assert (report.passed, len(report.outdated)) == (False, 200)
    assert "Earlier trials disagreed with fresh ones" in report.sentence


def test_a_reused_baseline_that_holds_costs_only_a_few_trials():
    evidence = problems(200)
    for row, problem in enumerate(evidence):
        problem.baseline = [mark(float(row >= 40))._replace(reused=True)]
    report = compare(*steady(40, 0, 160), evidence)
    assert (report.verdict, report.outdated, trials(report, "baseline")) == ("better", [], 210)


def test_scouting_and_choosing_trials_are_never_the_baseline():
    scouted = [Evidence("p0", scouting=[mark(0.0)] * 50)]
    chosen = [Evidence(f"p{row}", baseline=[mark(0.0)]) for row in range(20)]
    for evidence in (scouted, chosen):
        report = compare([RIGHT] * 20, [RIGHT] * 20, evidence)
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


def with_old(side, scores):
    evidence = problems(len(scores))
    for problem, score in zip(evidence, scores, strict=True):
        setattr(problem, side, [mark(score)._replace(reused=True)])
    return evidence


def test_a_spoiled_baseline_cannot_hide_a_loss():
    evidence = with_old("baseline", [0.0] * 60 + [1.0] * 140)
    report = compare([RIGHT] * 200, [WRONG] * 60 + [RIGHT] * 140, evidence, require="no-worse")
    assert (report.verdict, report.passed) == ("worse", False)


def test_a_spoiled_candidate_cannot_hide_a_gain():
    evidence = with_old("candidate", [0.0] * 200)
    assert compare([WRONG] * 200, [RIGHT] * 200, evidence).verdict == "better"


def test_a_partly_spoiled_baseline_does_not_swell_a_real_gain():
    evidence = with_old("baseline", [0.0] * 32 + [1.0] * 168)
    assert len(compare(*steady(20, 0, 180), evidence).fixed) == 20
