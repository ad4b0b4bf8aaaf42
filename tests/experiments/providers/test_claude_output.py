import json
import time

import pytest

from experiments.providers.base import Outage, RequestRejected
from experiments.providers.claude_output import read_output
from experiments.providers.environment import Endpoint
from tests.experiments.providers.calling import REQUEST, asking, call


def read(*events, stderr=""):
    return read_output("\n".join(map(json.dumps, events)), stderr, "sonnet", REQUEST, Endpoint())


def failed(status, text, **more):
    return {
        "type": "result",
        "subtype": "success",
        "is_error": True,
        "api_error_status": status,
        "result": text,
        **more,
    }


@pytest.mark.parametrize(
    ("result", "kind"),
    [
        (failed(400, "Credit balance is too low"), "quota"),
        (failed(401, "Invalid API key · Fix external API key"), "key"),
        (failed(None, "Not logged in · Please run /login"), "key"),
        (failed(429, "Request rejected (429) · This request would exceed your account's rate limit."), "rate-limit"),
        (failed(429, "Server is temporarily limiting requests (not your usage limit)"), "rate-limit"),
        (failed(429, "You've hit your session limit · resets 2pm (America/New_York)"), "quota"),
        (failed(429, "Some new wording", api_error="usage_limit_reached"), "quota"),
        (failed(None, "Claude AI usage limit reached|1800000000"), "quota"),
        (failed(529, "API Error: 529 Overloaded."), "overload"),
        (failed(None, "Connection refused", api_error="connection_failed"), "connection"),
    ],
)
def test_errors(result, kind):
    with pytest.raises(Outage) as raised:
        read(result)
    assert raised.value.kind == kind
    assert result["result"] in str(raised.value)


def test_the_exact_reset_time_beats_the_text():
    moment = time.time() + 4000
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": moment}}
    with pytest.raises(Outage) as raised:
        read(limit, failed(429, "You've hit your weekly limit · resets 2pm (UTC)"))
    assert raised.value.retry_at == pytest.approx(moment, abs=5)


def test_the_clients_own_answer_is_no_reply():
    with pytest.raises(RequestRejected):
        read({"type": "result", "is_error": False, "num_turns": 0, "result": "/cost isn't available."})


@pytest.mark.parametrize(("stderr", "kind"), [("error: unknown option '--tools'", "model"), ("Killed", "connection")])
def test_no_result(stderr, kind):
    with pytest.raises(Outage, match=stderr) as raised:
        read(stderr=stderr)
    assert raised.value.kind == kind


def test_no_client(mock, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Outage, match="npm install") as raised:
        call("claude-cli:sonnet", asking("Hello"))
    assert not raised.value.is_passing
