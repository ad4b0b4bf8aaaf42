from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from experiments.errors import Conflict, InputError
from experiments.models import Decision, ReviewItem
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.approval import approve_stack, roll_back, stack
from experiments.services.experiments import change_scoring
from experiments.services.limits import Limits
from experiments.services.problems import set_retired
from experiments.services.review import decide
from tests.experiments.planning.test_campaign import appending, campaign
from tests.quiz import live_spec, measured, saying


def state(iteration):
    return ReviewItem.objects.get(pk=iteration.item_id).state


@pytest.fixture
def gain(quiz):
    return measured(quiz, saying(quiz, "Think"))


@pytest.fixture
def stacked(quiz, mock):
    work, _ = campaign(quiz, mock, appending("Think."), appending("Think twice."))
    return list(work.iterations.order_by("id"))


def test_approval_makes_it_live_and_rollback_undoes_that(quiz, gain, reviewer):
    decide(gain.item, reviewer, approve=True)
    assert live_spec(quiz) == gain.candidate.spec
    roll_back(quiz, gain.parent, reviewer, "Complaints.")
    assert live_spec(quiz) == gain.parent.spec
    assert [each.decision and each.decision.reason for each in quiz.activations.order_by("id")] == [
        None,
        "",
        "Complaints.",
    ]
    with pytest.raises(TypeError):
        Decision.objects.first().save()


def test_rollback_is_no_way_round_review(quiz, gain, reviewer):
    with pytest.raises(InputError, match="never been live"):
        roll_back(quiz, gain.candidate, reviewer)


def test_approving_against_the_verdict_needs_a_reason(quiz, reviewer):
    loss = measured(quiz, saying(quiz, "Guess"))
    with pytest.raises(InputError, match="needs a reason"):
        decide(loss.item, reviewer, approve=True, reason="  ")
    assert decide(loss.item, reviewer, approve=True, reason="Legal wants it.").approved


def test_two_reviewers_at_once_cannot_both_win(quiz, gain, reviewer):
    rival = measured(quiz, saying(quiz, "Think twice"))

    def approve(iteration):
        try:
            return decide(iteration.item, reviewer, approve=True).approved
        except Conflict:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(approve, [gain, rival, gain, rival])) == 1
    assert {state(gain), state(rival)} == {"approved", "stale"}


def test_a_stack_is_approved_in_order_or_whole(quiz, stacked, reviewer):
    with pytest.raises(Conflict, match="builds on iteration 1"):
        decide(stacked[1].item, reviewer, approve=True)
    assert not Decision.objects.exists()
    assert len(approve_stack(stacked[1], reviewer)) == 2
    assert live_spec(quiz) == stacked[1].candidate.spec


def test_rejecting_the_base_makes_the_rest_stale(stacked, reviewer):
    decide(stacked[0].item, reviewer, approve=False)
    with pytest.raises(Conflict, match="stale"):
        approve_stack(stacked[1], reviewer, "Anyway.")


@pytest.mark.parametrize(
    "change",
    [
        lambda quiz: set_retired(quiz.problem_set.problems.filter(name="case-3"), True),
        lambda quiz: change_scoring(quiz, {"correctness": 7.0}, 0),
    ],
)
def test_other_problems_or_weights_make_it_stale(quiz, gain, reviewer, change):
    change(quiz)
    with pytest.raises(Conflict, match="stale"):
        decide(gain.item, reviewer, approve=True)
    again = start.reapply(gain, reviewer, Limits())
    assert finish(again.work).trials_done < gain.work.trials_done
    assert (state(gain), state(again)) == ("reapplied", "awaiting")


def test_a_stale_change_is_merged_or_marked_as_in_conflict(quiz, gain, reviewer):
    rewrites = [
        replace(live_spec(quiz), templates={"user": f"Think. {word}: {{{{question}}}}"}) for word in ("Q", "Ask")
    ]
    winner, clashing = (measured(quiz, spec) for spec in rewrites)
    scoped = measured(quiz, replace(live_spec(quiz), guidance={"hard": {"user": "Think twice"}}))
    decide(winner.item, reviewer, approve=True)

    merged = start.reapply(scoped, reviewer, Limits()).candidate.spec
    assert (merged.templates, merged.guidance) == (winner.candidate.spec.templates, scoped.candidate.spec.guidance)
    with pytest.raises(Conflict, match="conflicts"):
        start.reapply(clashing, reviewer, Limits())
    assert state(clashing) == "conflict"


def test_a_conflict_and_a_rollback_follow_the_live_version(quiz, reviewer):
    def item(iteration):
        return ReviewItem.objects.get(pk=iteration.item_id)

    specs = [replace(live_spec(quiz), templates={"user": f"Think {word}: {{{{question}}}}"}) for word in "AAB"]
    winner, same, clashing = (measured(quiz, spec) for spec in specs)
    decide(winner.item, reviewer, approve=True)
    for iteration in (same, clashing):
        with pytest.raises(Conflict):
            start.reapply(iteration, reviewer, Limits())
    assert [item(each).shown_state for each in (winner, same, clashing)] == ["approved", "already-live", "conflict"]

    roll_back(quiz, winner.parent, reviewer)
    assert [item(each).shown_state for each in (winner, same, clashing)] == ["rolled-back", "awaiting", "awaiting"]
    assert item(winner).note == "It was rolled back when reviewer made v1 live again."
    decide(clashing.item, reviewer, approve=True)
    roll_back(quiz, winner.candidate, reviewer)
    assert [item(each).shown_state for each in (winner, clashing)] == ["approved", "rolled-back"]


def test_items_that_the_first_release_stored_are_corrected(quiz, gain, reviewer):
    notes = {
        "stale": "It conflicts with the live version, v2, in: template user.",
        "conflict": "It conflicts with the live version, v1, in: template user.",
        "already-live": "The live version, v1, already has this change.",
    }
    items = {after: start.propose(quiz, saying(quiz, after), "", None, Limits()).item for after in notes}
    decide(gain.item, reviewer, approve=True)
    roll_back(quiz, gain.parent, reviewer)
    ReviewItem.objects.update(note="")
    for after, item in items.items():
        ReviewItem.objects.filter(pk=item.pk).update(state="conflict", note=notes[after])
    import_module("experiments.migrations.0012_included_items_and_unaffordable_calls").correct_items(apps, None)
    for after, item in (items | {"rolled-back": gain.item}).items():
        assert ReviewItem.objects.get(pk=item.pk).shown_state == after


def test_the_stack_that_is_shown_is_the_one_that_is_approved(quiz, mock, reviewer):
    work, _ = campaign(quiz, mock, appending("Think."), appending("Think twice."))
    base, top = work.iterations.order_by("id")
    assert stack(top) == [base, top]
    decide(measured(quiz, base.candidate.spec).item, reviewer, approve=True)
    assert stack(top) == [top]
    assert [decision.item_id for decision in approve_stack(top, reviewer)] == [top.item_id]


def test_a_simulated_model_is_never_compared_with_a_real_one(quiz):
    with pytest.raises(InputError, match="simulated"):
        start.propose(quiz, replace(live_spec(quiz), models={"answerer": "practice"}), "", None, Limits())


def test_a_candidate_cannot_bring_its_own_judge(quiz):
    parent = replace(live_spec(quiz), models={"answerer": "openai:a", "judge": "openai:strict"})
    with pytest.raises(InputError, match="Another judge"):
        start.check_change(quiz, parent, replace(parent, models=parent.models | {"judge": "openai:lenient"}))
