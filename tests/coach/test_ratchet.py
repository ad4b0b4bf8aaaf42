import random
from dataclasses import replace

import pytest

from coach.coaching import project_at
from coach.models import Principle, Project, Recommendation, Suggestion
from coach.ratchet.approval import approved_at, mark_stale, send_to_gate
from coach.ratchet.rates import Rate, difference
from coach.ratchet.tallies import tallies
from coach.sample import load_sample
from experiments.errors import Conflict, InputError
from experiments.models import Activation, ReviewItem
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.review import decide
from experiments.services.start import propose
from tests.coach.payloads import FOLDER, bash, batch, read
from tests.coach.reporting import failing_session, send

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def never_withheld(monkeypatch):
    monkeypatch.setattr(random, "random", lambda: 0.5)


def failing(numbers, **options):
    for number in numbers:
        failing_session(str(number), **options)


def test_intervals_match_newcombes_worked_example():
    found = difference(Rate(56, 70), Rate(48, 80))
    assert (found.change, found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert difference(Rate(1, 1), Rate()) is None


def test_a_frequent_pattern_adds_a_line_for_that_family_alone(reviewer):
    failing(range(4))
    assert not ReviewItem.objects.exists()
    failing(range(4, 7))
    item = ReviewItem.objects.awaiting_decision().get()
    project = Project.objects.get()
    assert (item.verdict, Principle.of(project, "haiku").text) == ("", "")
    decide(item, reviewer, approve=True)
    assert Principle.of(project, "haiku").text == item.recommendation.line != ""
    assert Principle.of(project, "opus").text == ""
    failing(range(7, 13))
    assert ReviewItem.objects.count() == 1


def test_a_pattern_in_few_of_many_sessions_is_not_frequent():
    for number in range(25):
        send(batch(read(), session_id=f"calm-{number}"))
    failing(range(5))
    assert not ReviewItem.objects.exists()


def test_a_rejection_stands_until_there_is_as_much_new_evidence(reviewer):
    failing(range(5))
    decide(ReviewItem.objects.get(), reviewer, approve=False)
    failing(range(5, 9))
    assert not ReviewItem.objects.awaiting_decision().exists()
    failing([9])
    assert ReviewItem.objects.awaiting_decision().count() == 1


def test_an_ignored_rule_is_quieted(reviewer):
    failing(range(10), heeds=False)
    decide(Recommendation.objects.get(finding="ignored").item, reviewer, approve=True)
    assert not failing_session("haiku")
    assert failing_session("sonnet", model="claude-sonnet-4-5")


def test_a_followed_rule_is_raised_unless_a_person_has_changed_it_meanwhile(reviewer):
    project = project_at(FOLDER)
    project.rule_settings, project.added_tools = {"haiku": {"shell-git": {"mode": "suggest"}}}, ["jetsam"]
    project.save()
    for number in range(10):
        for command in ("git commit -m x", "jetsam save x"):
            send(batch(bash(command), session_id=str(number)))
    raised = Recommendation.objects.get(finding="followed")
    assert (raised.old_mode, raised.new_mode) == ("suggest", "redirect")
    Project.objects.update(rule_settings={})
    mark_stale(project)
    with pytest.raises(Conflict, match="since been set to observe"):
        decide(raised.item, reviewer, approve=True)


def test_a_followed_tool_becomes_the_default():
    project = project_at(FOLDER)
    project.rule_settings, project.added_tools = {"haiku": {"shell-tests": {"mode": "suggest"}}}, ["blq"]
    project.save()
    for number in range(10):
        for command in ("pytest", "blq run test"):
            send(batch(bash(command), session_id=str(number)))
    assert Recommendation.objects.get(finding="followed").line == "Use `blq run test` by default to run tests."


def test_a_line_goes_through_the_gate_of_its_experiment(reviewer):
    failing(range(5))
    recommendation = Recommendation.objects.get()
    with pytest.raises(InputError, match="experiment's prompt"):
        send_to_gate(recommendation, reviewer, Limits())
    experiment = create_experiment("linked")
    Principle.objects.create(project=recommendation.project, family="haiku", experiment=experiment, template="writer")
    iteration = send_to_gate(recommendation, reviewer, Limits())
    assert iteration.candidate.spec.templates["writer"].endswith(recommendation.line)
    assert (approved_at(recommendation), experiment.live) == (None, iteration.parent)
    with pytest.raises(Conflict):
        send_to_gate(recommendation, reviewer, Limits())
    failing(range(5, 11))
    assert Recommendation.objects.count() == 1
    activation = Activation.objects.create(experiment=experiment, version=iteration.candidate)
    assert approved_at(recommendation) == activation.created_at


def test_only_firings_decided_by_lot_are_compared():
    failing(range(12))
    assert tallies(None)["failed-edits", "haiku"].effect is None
    Suggestion.objects.filter(pk=Suggestion.objects.latest("id").pk).update(delivery="withheld", followed=False)
    tally = tallies(None)["failed-edits", "haiku"]
    assert (tally.followed, tally.drawn_spoken, tally.drawn_withheld) == (Rate(11, 11), Rate(1, 1), Rate(0, 1))
    assert (tally.effect.change, tally.effect.direction, tally.per_100_calls) == (1, 0, 25)


def test_the_sample_is_loaded_once_and_never_pooled():
    load_sample()
    load_sample()
    assert Suggestion.objects.filter(delivery="spoken", followed=True).count() == 3
    assert not any(tally.firings or tally.calls for tally in tallies(None).values())


def test_subagents_are_part_of_their_session():
    for number in range(5):
        failing_session("one", agent_id=str(number))
    assert not Recommendation.objects.exists()
    for number in range(7):
        for agent in range(12):
            send(batch(read(), session_id=str(number), agent_id=str(agent)))
        failing_session(str(number))
    assert Recommendation.objects.values_list("hits", "total").get() == (5, 5)


@pytest.fixture
def linked():
    failing(range(5))
    experiment = create_experiment("linked")
    Principle.objects.create(project=Project.objects.get(), family="haiku", experiment=experiment, template="writer")
    return experiment


def test_a_line_rejected_at_the_gate_needs_new_evidence_whatever_the_finding(linked, reviewer):
    iteration = send_to_gate(Recommendation.objects.get(), reviewer, Limits())
    failing(range(5, 12))
    ReviewItem.objects.filter(pk=iteration.item_id).update(state="awaiting")
    decide(iteration.item, reviewer, approve=False)
    failing(range(12, 16))
    assert Recommendation.objects.count() == 1
    failing([16])
    assert Recommendation.objects.get(item__state="awaiting").total == 5


def test_a_line_that_arrives_by_another_way_ends_its_recommendation(linked, reviewer):
    recommendation, live = Recommendation.objects.get(), linked.live_version.spec
    changed = replace(live, templates=live.templates | {"writer": f"{live.templates['writer']}\n{recommendation.line}"})
    item = propose(linked, changed, "By hand", reviewer, Limits()).item
    ReviewItem.objects.filter(pk=item.pk).update(state="awaiting")
    decide(item, reviewer, approve=True)
    assert ReviewItem.objects.values_list("state", "note").get(kind="coach") == (
        "stale",
        "The principle already has this line.",
    )
