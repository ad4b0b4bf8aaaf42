import pytest

from experiments.errors import InputError
from experiments.models import InvalidProposal, Trial, Work
from experiments.planning.campaign import STALLED_AFTER
from experiments.problems.problem import ProblemFile
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.control import resume
from experiments.services.experiments import change_scoring
from experiments.services.limits import Limits
from experiments.services.problems import import_problems, save_problem
from experiments.services.review import comment, decide
from tests.mock_model import QUOTA, prompt_of
from tests.quiz import SIZE, answer, case, live_spec

OPTIMIZER = "anthropic:claude-sonnet-4-5"


def appending(advice):
    return f"=== REASON ===\nIt should help.\n=== APPEND user ===\n{advice}"


def campaign(quiz, mock, *replies, steps=None):
    """Returns the work and the briefings that the optimizer was sent."""
    script, briefings = list(replies), []

    def reply(body):
        if not body["model"].startswith("claude"):
            return answer(body)
        briefings.append(prompt_of(body))
        return script.pop(0)

    mock.reply = reply
    return finish(start.start_campaign(quiz, steps or len(replies), Limits(), OPTIMIZER)), briefings


def test_it_builds_on_better_candidates_only_and_nothing_goes_live(quiz, mock):
    before = live_spec(quiz)
    work, briefings = campaign(quiz, mock, appending("Think."), appending("Guess."), appending("Think twice."))

    first, second, third = work.iterations.order_by("id")
    assert [each.measurement.verdict for each in (first, second, third)] == ["better", "worse", "better"]
    assert (second.base, third.base, third.parent) == (first, first, first.candidate)
    assert live_spec(quiz) == before
    assert "worse" in briefings[2] and work.replies.count() == 3
    assert not Trial.objects.filter(briefed=True, runs__iteration=first, runs__purpose="baseline").exists()


@pytest.mark.parametrize("holds_out", [True, False])
def test_the_problems_that_chose_a_change_cannot_show_that_it_carries(quiz, mock, holds_out):
    if not holds_out:
        import_problems("quiz", ProblemFile("cases", [case(number, split="train") for number in range(SIZE)]))
    work, _ = campaign(quiz, mock, appending("Think twice."))
    measurement = work.iterations.get().measurement
    assert measurement.verdict == "better"
    assert bool(measurement.report["carries"]) == ("should carry" in measurement.sentence) == holds_out


def test_nothing_held_out_reaches_the_optimizer(quiz, mock, reviewer):
    work, _ = campaign(quiz, mock, appending("Guess."))
    item = work.iterations.get().item
    comment(item, reviewer, "It fails case-15 badly.")
    decide(item, reviewer, approve=False, reason="Guessing is not our style.")

    _, [briefing] = campaign(quiz, mock, appending("Think."))
    assert "not our style" in briefing and "#11#" in briefing
    for number in range(0, SIZE, 5):
        assert not any(secret in briefing for secret in (f"case-{number}\n", f"#{number}#", f"answer-{number}"))
    assert "case-15" not in briefing


def test_a_problem_that_it_has_seen_cannot_become_held_out(quiz, mock):
    campaign(quiz, mock, appending("Guess."))
    for spec in (case(1, split="held-out"), case(1, split="held-out", name="renamed")):
        with pytest.raises(InputError, match="already seen"):
            save_problem(quiz.problem_set, spec)


def test_refused_proposals_are_recorded_and_cost_no_trials_until_it_stalls(quiz, mock):
    work, _ = campaign(quiz, mock, appending("Think."), *["I have no idea."] * 2 * STALLED_AFTER, steps=50)
    assert work.state == "finished" and "stalled" in work.message
    assert InvalidProposal.objects.filter(repaired=False).count() == 2 * STALLED_AFTER
    assert work.iterations.count() == 1


@pytest.mark.parametrize(("steps", "calls"), [(1, 2), (50, 4)])
def test_it_stops_and_names_the_cause_when_every_proposal_is_refused(quiz, mock, steps, calls):
    work, briefings = campaign(quiz, mock, *["I have no idea."] * 10, steps=steps)
    assert work.state == "cancelled" and "The reply has no change" in work.message
    assert len(briefings) == calls and set(work.runs.values_list("purpose", flat=True)) == {"briefing"}


def test_it_stops_at_once_for_a_case_that_no_prompt_can_be_filled_from(quiz, mock):
    work = start.start_campaign(quiz, 5, Limits(), OPTIMIZER)
    unfit = case(25, data={"query": "riddle #25#", "expected": "answer-25"})
    import_problems("quiz", ProblemFile("cases", [unfit]), unchecked=quiz)
    work = finish(work)
    assert work.state == "cancelled" and "case-25" in work.message and mock.count == 0


def test_a_reply_of_the_optimizers_outlasts_a_pause(quiz, mock):
    work, briefings = campaign(quiz, mock, "Hmm.", QUOTA, appending("Think."), steps=1)
    assert work.state == "paused"
    assert finish(resume(work, Limits())).state == "finished"
    assert len(briefings) == 3 and InvalidProposal.objects.get().repaired


def test_new_weights_pause_a_campaign_until_it_starts_afresh(quiz, mock):
    work, _ = campaign(quiz, mock, QUOTA, appending("Think."), steps=1)
    change_scoring(quiz, {"correctness": 4.0}, 0)
    Work.objects.update(state="running")
    assert finish(work).pause == "changed" and not work.iterations.exists()

    iteration = finish(resume(work, Limits())).iterations.get()
    assert (iteration.item.state, iteration.measurement.change) == ("awaiting", 1.0)
