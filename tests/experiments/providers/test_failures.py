import socket
import threading
import time
import traceback

import pytest

from experiments.providers.base import Outage, RequestRejected
from tests import mock_model
from tests.experiments.providers.calling import call
from tests.mock_model import KEY, Fault, MockModel, error

VIOLATION = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
GEMINI_DAILY_QUOTA = Fault(429, [{"error": {"message": "Please retry in 21.5s.", "details": [VIOLATION]}}])
OUTAGES = [
    (mock_model.throttled(), "rate-limit"),
    (error(429, "rate_limit_exceeded", "Slow down, or add a card at example.test/account/billing."), "rate-limit"),
    (error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota. Please retry in 21.5s."), "rate-limit"),
    (mock_model.throttled(7200), "quota"),
    (mock_model.QUOTA, "quota"),
    (error(429, "insufficient_quota", "No.", {"Retry-After": "1"}), "quota"),
    (error(429, "project_spend_limit_exceeded", "No."), "quota"),
    (Fault(429, {"error": {"message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}}}), "quota"),
    (error(400, "invalid_request_error", "Your credit balance is too low."), "quota"),
    (error(400, "invalid_request_error", "You have reached your specified API usage limits."), "quota"),
    (error(402, "billing_error", "Pay."), "quota"),
    (error(429, "x", "Rate limit exceeded: free-models-per-day.", {"Retry-After": "1"}), "quota"),
    (GEMINI_DAILY_QUOTA, "quota"),
    (error(429, "resource_unavailable", "Resource Unavailable"), "capacity"),
    (error(400, "invalid_request_error", "Words that nobody has seen before."), "rejected"),
    (Fault(403, "<html>Blocked by the firewall</html>"), "rejected"),
    (error(400, "invalid_request_error", "Model Not Exist"), "model"),
    (Fault(400, {"error": '"small" does not support thinking'}), "model"),
    (Fault(200, 'data: {"choices": [{"delta": {"content": "ha"}}]}\n\n'), "connection"),
    (Fault(200, 'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'), "overload"),
    (mock_model.BAD_KEY, "key"),
    (error(403, "permission_error", "Not for you."), "key"),
    (Fault(400, [{"error": {"code": 400, "message": "API key not valid."}}]), "key"),
    (mock_model.UNKNOWN_MODEL, "model"),
    (Fault(404, "<html>Not found</html>"), "model"),
    (error(400, "invalid_request_error", "Unsupported parameter: 'messages'."), "model"),
    (error(400, "invalid_request_error", "This model's maximum context length is 64 tokens."), "model"),
    (error(400, "x", "input length and `max_tokens` exceed context limit: 9 + 100 > 100"), "model"),
    (error(403, "x", "Your access was ended for a violation of our usage policies."), "key"),
    (error(429, "rate_limit_error", "Reduce the length of your prompts, or try again later."), "rate-limit"),
    (mock_model.SERVER_ERROR, "overload"),
    (error(529, "overloaded_error", "Overloaded"), "overload"),
    (Fault(502, "<html>Bad gateway</html>"), "overload"),
    (Fault(408), "overload"),
    (Fault(200, {"error": {"code": 429, "message": "Busy upstream."}}), "rate-limit"),
    (Fault(200, {"error": {"type": "overloaded_error", "message": "Overloaded"}}), "overload"),
    (Fault(200, {"choices": [{"message": {"content": "ha"}, "error": {"code": 502, "message": "Gone"}}]}), "overload"),
    (Fault(200, {"choices": [{"message": {"content": "ha"}, "finish_reason": "error"}]}), "connection"),
    (Fault(200, {"choices": []}), "connection"),
    (Fault(200, {"choices": [{"message": {"content": 7}}]}), "connection"),
    (Fault(200, '{"choices": [{"mess'), "connection"),
    (Fault(200, "[" * 100_000), "connection"),
    (Fault(200), "connection"),
    (mock_model.HTML, "connection"),
    (mock_model.CUT_OFF, "connection"),
]


@pytest.mark.parametrize("spec", ["openai:local", "anthropic:local", "ollama:local"])
def test_outages(mock, spec):
    for fault, kind in OUTAGES:
        mock.reply, mock.count = lambda body, fault=fault: fault, 0
        with pytest.raises(Outage) as raised:
            call(spec)
        assert (raised.value.kind, mock.count) == (kind, 1), fault


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "context_length_exceeded", "This model's maximum context length is 8,192 tokens."),
        error(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
        error(413, "request_too_large", "No."),
        error(429, "rate_limit_exceeded", "Request too large for it on tokens per min: Limit 30000, Requested 45000."),
        error(400, "content_filter", "The prompt was filtered."),
        error(400, "invalid_request_error", "Content Exists Risk"),
        error(400, "cyber_policy", "This request was flagged."),
        error(403, "bio_policy", "We have limited access to this content."),
        Fault(400, {"error": "the input length exceeds the context length"}),
    ],
)
def test_faults_of_one_request(mock, fault):
    mock.reply = lambda body: fault
    with pytest.raises(RequestRejected):
        call("openai:local")


def test_geminis_filter_is_a_refusal(mock):
    choice = {"finish_reason": "content_filter: PROHIBITED_CONTENT", "index": 0}
    mock.reply = lambda body: Fault(200, {"choices": [choice]})
    reply = call("openai:local")
    assert (reply.text, reply.finish) == ("", "refusal")


def test_a_daily_quota_does_not_return_after_the_short_delay(mock):
    mock.reply = lambda body: GEMINI_DAILY_QUOTA
    with pytest.raises(Outage) as raised:
        call("openai:local")
    assert raised.value.retry_at % 3600 == 60 and 0 < raised.value.retry_at - time.time() <= 3660

    reset = int(time.time()) + 9000
    details = {"message": "free-models-per-day", "metadata": {"headers": {"X-RateLimit-Reset": f"{reset}000"}}}
    mock.reply = lambda body: Fault(429, {"error": details})
    with pytest.raises(Outage) as raised:
        call("openai:local")
    assert raised.value.retry_at == reset


def test_an_outage_has_the_providers_words_and_time(mock):
    mock.reply = lambda body: mock_model.throttled(30)
    with pytest.raises(Outage, match="Too many requests") as raised:
        call("anthropic:local")
    assert raised.value.retry_at == pytest.approx(time.time() + 30, abs=10)


def test_a_hang_ends_at_the_timeout(mock, monkeypatch):
    monkeypatch.setenv("KIBITZER_MODEL_TIMEOUT", "0.05")
    mock.reply = lambda body: mock_model.HANG
    with pytest.raises(Outage, match="in time") as raised:
        call("openai:local")
    assert raised.value.is_passing and raised.value.maybe_billed


def test_a_stopped_server(mock, monkeypatch):
    with MockModel() as stopped:
        monkeypatch.setenv("OPENAI_BASE_URL", stopped.url)
    with pytest.raises(Outage, match=stopped.url) as raised:
        call("openai:local")
    assert (raised.value.kind, raised.value.maybe_billed) == ("connection", False)


def test_a_redirect_is_not_followed(mock):
    with MockModel() as elsewhere:
        mock.reply = lambda body: Fault(307, "", {"Location": f"{elsewhere.url}/v1/messages"})
        with pytest.raises(Outage, match="redirect") as raised:
            call("anthropic:local")
    assert (raised.value.kind, elsewhere.count) == ("model", 0)


def test_secrets_stay_out_of_errors_and_replies(mock, monkeypatch):
    address = mock.url.replace("//", "//someone:long%20pass-phrase@")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{address}/v1?token=query-secret-1")
    mock.reply = lambda body: f"{KEY} long pass-phrase query-secret-1 {mock.headers[-1]['Authorization']}"
    assert call("openai:local").text == "[hidden] [hidden] [hidden] Basic [hidden]"

    mock.reply = lambda body: error(401, "x", "\x1b[2J long pass-phrase " + "." * 470 + KEY)
    with pytest.raises(Outage) as raised:
        call("openai:local")
    shown = "".join(traceback.format_exception(raised.value)[-1:]) + repr(raised.value.__context__)
    assert not [part for part in ("sk-", "pass", "someone", "query-secret", "\x1b") if part in shown]


def test_a_proxy_is_used_but_sees_no_key(mock, monkeypatch):
    heard = []

    def refuse(proxy):
        with proxy.accept()[0] as connection:
            heard.append(connection.recv(4096).decode())
            connection.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=refuse, args=[proxy], daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://someone:proxy-password@127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://model.invalid")
        with pytest.raises(Outage) as raised:
            call("anthropic:local")
    assert heard[0].startswith("CONNECT model.invalid:443")
    assert KEY not in heard[0]
    assert "proxy-password" not in str(raised.value)


def test_a_placeholder_key_does_not_change_replies(mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    mock.reply = lambda body: "import pytest"
    assert call("openai:local").text == "import pytest"


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("OPENAI_API_KEY", "sk-secret\nX-Other: 1", "key"),
        ("OPENAI_API_KEY", "“sk-secret”", "key"),
        ("OPENAI_BASE_URL", "sk-secret", "model"),
        ("OPENAI_BASE_URL", "http://127.0.0.1:sk-secret", "model"),
    ],
)
def test_a_bad_setting_is_named_but_not_shown(mock, monkeypatch, name, value, kind):
    monkeypatch.setenv(name, value)
    with pytest.raises(Outage, match=name) as raised:
        call("openai:local")
    assert (raised.value.kind, mock.count) == (kind, 0)
    assert "secret" not in str(raised.value)
