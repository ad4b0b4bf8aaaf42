import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core import serializers
from django.db import connection

from coach.coaching import project_at
from coach.models import Project, Session, Suggestion, Turn
from tests.coach.payloads import FOLDER, bash, batch, call, edit, hook, miss, read
from tests.coach.reporting import failing_session, send

pytestmark = pytest.mark.django_db


def test_a_repeated_delivery_counts_once():
    failure = batch(miss())
    assert [send(failure), send(failure)] == ["", ""]
    assert (Session.objects.get().call_count, Session.objects.get().failed_edits) == (1, 1)


@pytest.mark.django_db(transaction=True)
def test_concurrent_deliveries_count_once():
    def deliver(payload):
        try:
            return send(payload)
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        told = list(pool.map(deliver, [batch(miss()), batch(miss())] * 3))
    assert sum(map(bool, told)) == Suggestion.objects.count() == 1
    assert Session.objects.get().call_count == 2


def test_a_subagent_that_only_stops_is_not_logged():
    send(batch(read()))
    send(hook("SubagentStop", agent_id="compacting"))
    assert Session.objects.get().agent == ""


def test_state_is_per_session_and_per_subagent():
    assert not any(send(batch(miss(), **who)) for who in ({}, {"session_id": "two"}, {"agent_id": "a1"}))
    assert send(batch(miss(), agent_id="a1"))
    assert Suggestion.objects.get().session.parent.key == "one"


def test_a_session_stays_in_its_project_when_the_agent_changes_folder():
    send(batch(read(), cwd=f"{FOLDER}/src"), {"X-Kibitzer-Project": FOLDER})
    send(batch(read(), cwd="/elsewhere"))
    assert Project.objects.get().folder == FOLDER


def test_no_content_prompt_output_or_argument_is_stored():
    send(hook("UserPromptSubmit", prompt="SECRET"))
    for each in (
        *(bash(f"cat SECRET{number}", "SECRET") for number in range(3)),
        *(bash("sed -i s/a/b/ SECRET.py", "Exit code 1 SECRET") for _ in range(2)),
        *(call("Edit", "<tool_use_error>SECRET", file_path="a.py", old_string="SECRET") for _ in range(2)),
        call("Grep", "SECRET", pattern="SECRET"),
        bash("TOKEN=SECRET git commit -m SECRET"),
    ):
        send(batch(each))
        rows = [row for model in (Project, Session, Turn, Suggestion) for row in model.objects.all()]
        assert "SECRET" not in serializers.serialize("json", rows)
    assert Suggestion.objects.count() == 3
    assert "git commit" in json.dumps(Turn.objects.last().calls)


def test_names_a_tool_that_was_seen_in_the_project_but_not_to_a_subagent_that_may_lack_it():
    def told(**who):
        return [send(batch(read(name), **who)) for name in "abc"][-1]

    send(batch(call("mcp__dev__file_read_batch", paths=["a", "b"])))
    assert "mcp__dev__file_read_batch" in told(session_id="two")
    assert "parallel calls" in told(agent_id="a1", agent_type="Explore")
    assert "parallel calls" in told(session_id="three", cwd="/other")
    Project.objects.update(hidden_capabilities=["file_read_batch"])
    assert "parallel calls" in told(session_id="four")


def test_a_program_that_is_not_found_is_not_seen():
    send(batch(bash("jetsam save x", "Exit code 127\njetsam: command not found")))
    send(batch(bash("git push")))
    assert not Suggestion.objects.exists()


def test_the_projects_own_test_command_counts():
    project = project_at(FOLDER)
    project.test_commands = ["./ci verify"]
    project.save()
    turns = [*(edit() for _ in range(4)), bash("cd . && ./ci verify --fast"), *(edit() for _ in range(4))]
    assert not any(send(batch(each)) for each in turns)


def test_after_ten_spoken_one_firing_in_five_is_withheld(monkeypatch):
    lots = iter([0.19, 0.21])
    monkeypatch.setattr(random, "random", lambda: next(lots))
    assert [bool(failing_session(str(number))) for number in range(12)] == [True] * 10 + [False, True]
    drawn = Suggestion.objects.filter(reason="drawn").order_by("id")
    assert list(drawn.values_list("delivery", "followed")) == [("withheld", True), ("spoken", True)]
