from datetime import timedelta

import pytest
from django.utils import timezone

from experiments.errors import Conflict, InputError
from experiments.models import Iteration, Problem, Trial
from experiments.runner.foreground import finish
from experiments.services import cases, review, start, top_up
from experiments.services.experiments import get_experiment
from experiments.services.limits import Limits
from experiments.services.problems import set_retired
from tests.mock_model import prompt_of
from tests.quiz import answer, measured, saying


def topped_up(iteration):
    for work in top_up.start(get_experiment("quiz"), Limits()):
        finish(work)
    return Iteration.objects.get(pk=iteration.pk)


def test_a_new_case_pays_for_itself_alone_however_old_the_rest(quiz, mock):
    first, second = (measured(quiz, saying(quiz, advice)) for advice in ("Think twice", "Think twice!"))
    earlier = set(first.measurement.trials.all())
    Trial.objects.update(finished_at=timezone.now() - timedelta(days=30))
    added = cases.add_case(quiz, {"question": "another #12#", "expected": "answer-12"})
    quiz = get_experiment("quiz")
    assert top_up.waiting(quiz) == [first, second]
    estimate, calls = top_up.estimate(quiz, [first, second]), mock.count
    first = topped_up(first)
    assert (first.item.state, first.item.verdict, first.item.passed) == ("awaiting", "better", True)
    assert {trial.revision.problem for trial in set(first.measurement.trials.all()) - earlier} == {added}
    assert earlier < set(first.measurement.trials.all())
    assert added.name in first.measurement.report["fixed"]
    assert 0 < mock.count - calls <= estimate.trials
    with pytest.raises(Conflict, match="nothing to top up"):
        topped_up(first)


def test_a_corrected_case_keeps_its_answers(quiz, mock):
    first, second = (measured(quiz, saying(quiz, advice)) for advice in ("Think", "Think!"))
    cases.correct_expected(Problem.objects.get(name="case-17"), "no idea")
    calls = mock.count
    first = topped_up(first)
    assert mock.count == calls
    assert first.measurement.problems.get(row__name="case-17").row["score"] | {"low": 0, "high": 0} == {
        "before": 1, "after": 1, "change": 0, "low": 0, "high": 0
    }  # fmt: skip
    assert Iteration.objects.get(pk=second.pk).item.state == "awaiting"


def test_changing_the_cases_and_back_draws_nothing_again(quiz, mock):
    iteration = measured(quiz, saying(quiz, "Guess"))
    mock.reply = lambda body: f"answer-{prompt_of(body).split('#')[1]}"  # Any fresh trial would now pass.
    calls = mock.count
    for retired in (True, False):
        set_retired(Problem.objects.filter(name="case-3"), retired)
        iteration = topped_up(iteration)
    assert (iteration.item.verdict, mock.count) == ("worse", calls)
    assert "case-3" in iteration.measurement.report["broken"]


def test_a_verdict_of_no_gain_gets_no_second_draw(quiz, mock):
    mock.reply = lambda body: "no" if "Think" in prompt_of(body) and "#3#" in prompt_of(body) else answer(body)
    iteration = measured(quiz, saying(quiz, "Think"))
    calls = mock.count
    for critical in (True, False):
        cases.set_critical(Problem.objects.get(name="case-17"), critical)
        iteration = topped_up(iteration)
    assert (iteration.item.verdict, mock.count) == ("no-gain", calls)


def reapplied(iteration):
    again = start.reapply(Iteration.objects.get(pk=iteration.pk), None, Limits())
    finish(again.work)
    return Iteration.objects.get(pk=again.pk)


def proposed_again(iteration):
    return measured(get_experiment("quiz"), iteration.candidate.spec)


@pytest.mark.parametrize("again", [topped_up, reapplied, proposed_again])
def test_cases_that_turn_a_verdict_are_declared(quiz, mock, admin_user, again):
    mock.reply = lambda body: "yes" if "Idle" in prompt_of(body) and "chosen" in prompt_of(body) else answer(body)
    iteration = measured(quiz, saying(quiz, "Idle"))
    for number in range(8):
        cases.add_case(quiz, {"question": f"chosen #{number}#", "expected": "yes"})
    item = again(iteration).item
    assert (item.verdict, item.approval_needs_reason) == ("better", True)
    assert "It was no-gain before the cases were changed" in item.summary
    with pytest.raises(InputError, match="passed only after the cases were changed"):
        review.decide(item, admin_user, approve=True)


def test_failing_to_be_better_does_not_count_against_being_no_worse(quiz, mock):
    spec = measured(quiz, saying(quiz, "Idle")).candidate.spec
    cases.add_case(quiz, {"question": "another #1#", "expected": "yes"})
    again = start.propose(quiz, spec, "", None, Limits(), policy={"require": "no-worse", "margin": 0.5})
    finish(again.work)
    assert Iteration.objects.get(pk=again.pk).item.passed
