import pytest
from click.testing import CliRunner
from django.test import Client

from coach.coaching import project_at
from coach.models import Project, Recommendation, Session
from experiments.access.tokens import create_token
from kibitzer_site.cli import main
from tests.coach.payloads import FOLDER, bash, batch, hook, miss
from tests.coach.reporting import failing_session

HOOK, EVENTS = "/api/coach/claude-code", "/api/coach/events"


@pytest.fixture
def post(token_client):
    client = token_client("coach")
    return lambda url, body: client.post(url, body, "application/json")


def test_hooks_are_answered_in_the_clients_format(post):
    assert post(HOOK, hook("SessionEnd")).json() == post(HOOK, batch(miss())).json() == {}
    output = post(HOOK, batch(miss())).json()["hookSpecificOutput"]
    assert output.keys() == {"hookEventName", "additionalContext"}
    assert output["hookEventName"] == "PostToolBatch"


def test_a_redirect_denies_and_nothing_is_ever_allowed(post):
    project = project_at(FOLDER)
    project.added_tools, project.rule_settings = ["jetsam"], {"haiku": {"shell-git": {"mode": "redirect"}}}
    project.save()
    assert post(HOOK, hook("PreToolUse", **bash("ls"))).json() == {}
    assert (
        post(HOOK, hook("PreToolUse", **bash("git push"))).json()["hookSpecificOutput"]["permissionDecision"] == "deny"
    )


@pytest.mark.parametrize("body", [b"", b"[1]", b"\xff", b"[" * 100_000, {"session_id": 3}], ids=range(5))
def test_what_is_no_payload_is_refused(post, body):
    response = post(HOOK, body)
    assert response.status_code == 400
    assert "session_id" in response.json()["detail"]


def test_text_that_postgresql_refuses_is_replaced(post):
    assert post(HOOK, batch(miss("\x00\ud83d.py"), session_id="a\x00")).status_code == 200
    assert Session.objects.get().key == "a\ufffd"


def test_other_agents_post_neutral_events(post):
    def turn(id):
        failed = {
            "id": id,
            "tool": "patcher",
            "action": "edit",
            "path": "a.py",
            "outcome": "failed",
            "cause": "not-read",
        }
        return post(EVENTS, {"kind": "turn", "session": "s", "project": "/p", "calls": [failed]}).json()

    assert turn("1") == turn("1") == {"suggestion": None, "redirect": False}
    assert "Read it first" in turn("2")["suggestion"]
    assert post(EVENTS, {"kind": "turn", "session": "s", "project": "/p"}).status_code in (400, 422)


def test_a_coach_token_only_reports_and_a_viewers_only_reads(token_client):
    failing_session("one")
    coach, viewer = token_client("coach"), token_client("viewer")
    assert coach.get("/api/coach/sessions").status_code == coach.get("/coach/").status_code == 403
    assert viewer.post(HOOK, batch(miss()), "application/json").status_code == 401
    assert viewer.get("/api/coach/sessions").json()["items"][0]["tool_calls"] == 4
    assert viewer.get("/api/coach/suggestions?followed=true&rule=failed-edits").json()["count"] == 1
    assert viewer.get("/api/coach/rules").json()[0]["followed"] == {"hits": 1, "total": 1}
    project = viewer.get("/api/coach/projects").json()["items"][0]["id"]
    assert viewer.get(f"/api/coach/projects/{project}/principles/opus").json() == {"principle": ""}


def test_an_agent_that_makes_one_call_a_turn_is_told_to_read_in_one_call(post):
    def told(session, **fields):
        events = [
            {"kind": "turn", "session": session, "project": "/p", "calls": [{"id": name, "tool": "Read", "path": name}]}
            for name in "abc"
        ]
        return [post(EVENTS, event | fields).json()["suggestion"] for event in events][-1]

    assert "in one call, as with `cat" in told("one")
    assert "parallel calls" in told("two", parallel=True)


def fail_twice(client, session, folder=FOLDER):
    payloads = [batch(miss(), session_id=session, cwd=folder) for _ in range(2)]
    return [client.post(HOOK, payload, "application/json") for payload in payloads][-1]


@pytest.fixture
def viewers_client(viewer):
    return Client(headers={"Authorization": f"Bearer {create_token(viewer, 'mine', 'coach')}"})


def test_a_viewers_token_is_tied_to_the_project_that_it_begins(viewers_client):
    failing_session("theirs", cwd="/team/app")
    assert {fail_twice(viewers_client, str(number)).status_code for number in range(5)} == {200}
    assert Recommendation.objects.get().project.folder == FOLDER
    assert fail_twice(viewers_client, "new", "/team/app").status_code == 403
    assert fail_twice(viewers_client, "theirs").status_code == 403
    elsewhere = {"kind": "prompt", "session": "s", "project": "/other"}
    assert FOLDER in viewers_client.post(EVENTS, elsewhere, "application/json").json()["detail"]
    assert (Session.objects.count(), Project.objects.count()) == (6, 2)


def test_in_anothers_project_a_viewer_is_coached_but_counts_only_once_granted(viewers_client, viewer):
    failing_session("theirs")
    assert all(fail_twice(viewers_client, str(number)).json() for number in range(6))
    assert fail_twice(viewers_client, "theirs").status_code == 403
    assert not Recommendation.objects.exists()
    command = ["token", "granted", "--scope", "coach", "--user", viewer.username, "--project", FOLDER]
    granted = Client(headers={"Authorization": f"Bearer {CliRunner().invoke(main, command).stdout.strip()}"})
    for number in range(4):
        fail_twice(granted, f"granted-{number}")
    assert Recommendation.objects.values_list("hits", "total").get() == (5, 5)
