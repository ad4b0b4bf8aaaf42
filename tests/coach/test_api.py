import pytest

from coach.coaching import project_at
from coach.models import Session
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
