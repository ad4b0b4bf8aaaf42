"""The real client, with a home of its own and a dummy key, against the mock."""

import asyncio
import json
import re
import shutil

import psutil
import pytest

from experiments.providers.base import Outage, RequestRejected
from tests import mock_model
from tests.experiments.providers.calling import asking, call, with_provider
from tests.mock_model import MockModel, Said, Stopped, error, prompt_of

pytestmark = [pytest.mark.client, pytest.mark.skipif(not shutil.which("claude"), reason="claude is not installed")]
SPEC = "claude-cli:sonnet"
REQUEST = asking("What is six times seven?", max_tokens=100)


@pytest.fixture(autouse=True)
def home(mock, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def test_a_reply(mock):
    mock.reply = lambda body: "forty-two"
    reply = call(SPEC, REQUEST)
    (body,) = mock.requests
    assert (reply.text, reply.model, reply.finish) == ("forty-two", body["model"], "stop")
    assert min(reply.cost, reply.input_tokens, reply.output_tokens) > 0
    assert (body["max_tokens"], body["tools"]) == (100, [])
    assert REQUEST.system in prompt_of(body)


def test_only_the_prompt_is_sent(mock, home, monkeypatch):
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").write_text("private memory")
    hook = {"type": "command", "command": f"touch {home}/hooked"}
    (home / ".claude/settings.json").write_text(json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}))
    (home / "CLAUDE.md").write_text("private project")
    (home / "notes.txt").write_text("private file")
    monkeypatch.chdir(home)
    prompt = f"/cost of @{home}/notes.txt"
    assert call(SPEC, asking(prompt, system="")).text == "ok"
    (body,) = mock.requests
    assert prompt in prompt_of(body)
    assert "private " not in json.dumps(body)
    assert len(json.dumps(body)) < 5000
    assert not (home / "hooked").exists()


def test_prompts_too_long_for_a_command_line(mock):
    call(SPEC, asking("--version " * 20_000, system="--help " * 30_000))
    assert prompt_of(mock.requests[0]).count("--") >= 50_000


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (mock_model.throttled(), "rate-limit"),
        (mock_model.QUOTA, "quota"),
        (mock_model.BAD_KEY, "key"),
        (error(529, "overloaded_error", "Overloaded"), "overload"),
    ],
)
def test_an_outage_is_not_retried(mock, fault, kind):
    mock.reply = lambda body: fault
    with pytest.raises(Outage) as raised:
        call(SPEC, REQUEST)
    assert (raised.value.kind, mock.count) == (kind, 1)


@pytest.mark.parametrize(("fault", "kind"), [(mock_model.UNKNOWN_MODEL, "model"), (mock_model.HTML, "connection")])
def test_other_outages(mock, fault, kind):
    mock.reply = lambda body: fault
    with pytest.raises(Outage) as raised:
        call(SPEC, REQUEST)
    assert raised.value.kind == kind


def test_a_prompt_that_is_too_long(mock):
    mock.reply = lambda body: error(400, "invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum")
    with pytest.raises(RequestRejected):
        call(SPEC, REQUEST)


def test_a_continued_reply_is_whole(mock):
    mock.reply = lambda body: Stopped("forty", "max_tokens") if mock.count == 1 else "-two"
    assert call(SPEC, asking("What is six times seven?")).text == "forty-two"


def test_a_chosen_limit_holds_although_the_client_goes_on(mock):
    mock.reply = lambda body: Stopped("forty", "max_tokens") if mock.count == 1 else "-two"
    reply = call(SPEC, REQUEST)
    assert (reply.text, reply.finish) == ("forty", "length")


@pytest.mark.parametrize("model", ["fable", "opus", "sonnet"])
def test_a_refusal_is_not_asked_again(mock, model):
    mock.reply = lambda body: Stopped("No.", "refusal") if mock.count == 1 else "Another model's answer."
    reply = call(f"claude-cli:{model}", REQUEST)
    assert (reply.text, reply.finish, reply.model, mock.count) == ("No.", "refusal", mock.requests[0]["model"], 1)


def test_the_prompt_is_the_same_on_any_day_and_in_any_shell(mock, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_EXTRA_BODY", '{"top_k": 3}')
    call(SPEC, REQUEST)
    (body,) = mock.requests
    assert not re.search(r"kibitzer-claude|\d{4}-\d\d-\d\d", prompt_of(body))
    assert "top_k" not in body


def test_effort_and_reasoning(mock):
    mock.reply = lambda body: Said("42", reasoning="Six sevens.")
    reply = call(SPEC, asking("Well?", options={"reasoning_effort": "low"}))
    assert (reply.text, reply.reasoning) == ("42", "Six sevens.")
    assert mock.requests[0]["output_config"]["effort"] == "low"


def test_a_named_server_gets_only_its_own_key(mock, monkeypatch):
    with MockModel() as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL_OTHER", other.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY_OTHER", "sk-other")
        call("claude-cli@other:sonnet", REQUEST)
    assert (mock.count, other.headers[0]["x-api-key"]) == (0, "sk-other")


@pytest.mark.parametrize(("reason", "finish"), [("max_tokens", "length"), ("refusal", "refusal")])
def test_cut_off_and_refused_replies_are_paid_for(mock, reason, finish):
    async def both(provider):
        return provider.worst_cost(REQUEST), await provider.complete(REQUEST)

    mock.reply = lambda body: Stopped("x" * 399, reason)
    worst, reply = with_provider(SPEC, both)
    assert reply.finish == finish
    assert "API Error" not in reply.text
    assert 0 < reply.cost < worst


def test_cancelling_kills_the_client(mock):
    async def cancel(provider):
        before = set(psutil.Process().children(recursive=True))
        task = asyncio.create_task(provider.complete(REQUEST))
        async with asyncio.timeout(60):
            while not mock.count:
                await asyncio.sleep(0.05)
        started = set(psutil.Process().children(recursive=True)) - before
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return started

    mock.reply = lambda body: mock_model.HANG
    started = with_provider(SPEC, cancel)
    assert started
    assert not [process for process in started if process.is_running()]
