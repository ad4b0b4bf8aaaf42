import pytest

from tests.experiments.gate.benchmarks import always, compare, problems, steady

RIGHT, WRONG = always(1.0), always(0.0)


@pytest.mark.parametrize(("level", "verdict"), [(0.96, "better"), (0.95, "better"), (0.94, "mixed")])
def test_the_limit_against_the_parent(level, verdict):
    report = compare([WRONG] * 8 + [RIGHT] * 2, [RIGHT] * 8 + [always(level)] * 2, problems(10, held_out=2))
    assert (report.verdict, report.held_out["passed"]) == (verdict, verdict == "better")
    assert report.held_out["parent"]["change"] == report.held_out["live"]["change"] == pytest.approx(level - 1)


@pytest.mark.parametrize("touched", [True, False])
def test_small_falls_cannot_add_up_over_a_stack(touched):
    evidence = problems(5, held_out=1)
    evidence[4].live_is, evidence[4].touched = "neither", touched
    report = compare([WRONG] * 4 + [always(0.92)], [RIGHT] * 4 + [always(0.92)], evidence, live=[RIGHT] * 5)
    assert report.verdict == "mixed"
    assert report.held_out["live"]["change"] == pytest.approx(-0.08)
    assert (report.held_out["parent"] is not None) == touched
    assert "against the live version" in report.sentence


def test_a_candidate_that_is_the_live_version_needs_no_live_trials():
    evidence = problems(5, held_out=1)
    evidence[4].live_is = "candidate"
    report = compare([WRONG] * 5, [RIGHT] * 5, evidence)
    assert (report.verdict, report.held_out["live"], report.counts["live"]["finished"]) == ("better", None, 0)


def test_the_optimizer_learns_only_whether_held_out_passed():
    def told(held_out_models):
        evidence = problems(10, held_out=2)
        evidence[8].name, evidence[9].name = "secret-a", "secret-b"
        return compare([WRONG] * 8 + [RIGHT] * 2, [RIGHT] * 8 + held_out_models, evidence).optimizer_sentence

    assert told([WRONG, RIGHT]) == told([always(0.85)] * 2) != told([RIGHT] * 2)
    assert "secret" not in told([WRONG, RIGHT])


def test_a_gain_that_held_out_has_room_for_and_lacks_is_mixed():
    before = [WRONG] * 27 + [RIGHT] * 17 + [WRONG] * 6
    report = compare(before, [RIGHT] * 44 + [WRONG] * 6, problems(50, held_out=10))
    assert (report.verdict, report.gain_carries) == ("mixed", False)
    assert "doesn't reach the held-out problems" in report.sentence
    assert compare(before, [RIGHT] * 48 + [WRONG] * 2, problems(50, held_out=10)).verdict == "better"


def test_churn_on_held_out_does_not_fail_a_change_that_need_only_be_no_worse():
    before, after = [WRONG] * 8 + [RIGHT] * 292, [RIGHT] * 8 + [WRONG] * 6 + [RIGHT] * 284 + [WRONG] * 2
    assert compare(before, after, problems(300, held_out=30), require="no-worse").passed


@pytest.mark.parametrize(("flips", "verdict"), [(1, "better"), (2, "mixed")])
def test_one_held_out_flip_is_churn_where_training_problems_flip_too(flips, verdict):
    before, after = steady(14, 1, 15)
    after[-flips:] = [WRONG] * flips
    assert compare(before, after, problems(30, held_out=6)).verdict == verdict
