"""Room for a model's thinking, whatever the model is called."""

import pytest

from experiments.providers.base import Outage
from tests.experiments.providers.calling import ask_in_turn, asking
from tests.mock_model import Said, Stopped, error, limit_of

HELLO = asking("Hello")


def limits(mock):
    return [limit_of(body) for body in mock.requests]


@pytest.mark.parametrize("spec", ["openai:my-deployment", "openai-responses:m", "anthropic:m", "ollama:m"])
def test_a_thinker_is_asked_again_once_and_then_has_room(mock, spec):
    mock.reply = lambda body: Said("42", thinking_tokens=9000)
    assert [reply.text for reply in ask_in_turn(spec, HELLO, HELLO)] == ["", "42", "42"]
    assert limits(mock) == [4096, 32_000, 32_000]


def test_the_room_has_an_end(mock):
    mock.reply = lambda body: Said("42", thinking_tokens=10**6)
    assert ask_in_turn("anthropic:m", HELLO)[-1].finish == "length"
    assert limits(mock) == [4096, 32_000, 64_000]


def test_a_short_thinker_or_a_long_talker_gets_no_more(mock):
    mock.reply = lambda body: Said("42", thinking_tokens=300) if mock.count == 1 else Stopped("and " * 4095, "length")
    ask_in_turn("openai:m", HELLO, HELLO, HELLO)
    assert limits(mock) == [4096] * 3


def test_a_chosen_limit_is_kept_exactly(mock):
    mock.reply = lambda body: Said("42", thinking_tokens=9000)
    (reply,) = ask_in_turn("openai:gpt-5", asking("Hello", max_tokens=20))
    assert (reply.finish, limits(mock)) == ("length", [20])


def test_options_that_ask_for_thinking_bring_room(mock):
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}
    ask_in_turn("anthropic:m", asking("Hello", options=thinking), asking("Hello", options={"reasoning_effort": "low"}))
    ask_in_turn("anthropic:m", asking("Hello", options={"thinking": {"type": "disabled"}}))
    assert limits(mock) == [14_096, 32_000, 4096]


def test_the_room_shrinks_to_what_the_model_takes(mock):
    refusal = error(400, "invalid_request_error", "Invalid max_tokens value, the valid range is [1, 8192]")
    mock.reply = lambda body: refusal if limit_of(body) > 8192 else Said("42", thinking_tokens=6000)
    assert [reply.text for reply in ask_in_turn("openai:m", HELLO, HELLO)] == ["", "42", "42"]
    assert limits(mock) == [4096, 32_000, 16_000, 8000, 8000]


@pytest.mark.parametrize("status", [402, 429])
def test_an_outage_takes_no_room_away(mock, status):
    mock.reply = lambda body: error(status, "x", "Reduce the length of the prompt, or max_tokens.")
    with pytest.raises(Outage):
        ask_in_turn("openai:gpt-5", HELLO)
    assert limits(mock) == [32_000]


def test_hidden_thinking_that_leaves_half_an_answer(mock):
    half = Said("and " * 2000, thinking_tokens=2096, reason="length")
    mock.reply = lambda body: half if limit_of(body) == 4096 else "42"
    assert ask_in_turn("openai-responses:m", HELLO)[-1].text == "42"


def test_a_thinker_that_writes_only_the_closing_tag(mock):
    replies = iter(["Hm.</think>41", Stopped("Hm, " * 4095, "length"), "Hm.</think>42"])
    mock.reply = lambda body: next(replies)
    assert ask_in_turn("openai:m", HELLO, HELLO)[-1].text == "42"


def test_a_server_that_will_not_stream_is_asked_without(mock):
    refusal = error(400, "unsupported_value", "Your organization must be verified to stream this model.")
    mock.reply = lambda body: refusal if body.get("stream") else "42"
    assert ([reply.text for reply in ask_in_turn("openai:gpt-5", HELLO, HELLO)], mock.count) == (["42", "42"], 3)
