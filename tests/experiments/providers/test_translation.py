"""What each provider makes of conversations, tools and options."""

from dataclasses import replace

import pytest

from experiments.errors import InputError
from experiments.providers.base import Image, Message, Outage, Request, Tool
from experiments.providers.registry import check_request
from tests.experiments.providers.calling import asking, call
from tests.experiments.providers.test_messages import CONVERSATION, SCHEMA
from tests.mock_model import Said, error

SPECS = ["openai:m", "openai-responses:m", "anthropic:m", "ollama:m"]
FORMAT = {"type": "json_schema", "json_schema": {"name": "order", "schema": SCHEMA}}
REFUND = Tool("refund", "Pay back.", SCHEMA)
FORCED = {"type": "function", "function": {"name": "refund"}}
EVERYTHING = Request(
    "answerer",
    (Message("system", "Be brief."), *CONVERSATION),
    (REFUND,),
    {"response_format": FORMAT, "reasoning_effort": "low", "top_p": 0.5},
    max_tokens=20,
    temperature=0,
)


def sent(mock, spec, **options):
    call(spec, replace(EVERYTHING, options={**EVERYTHING.options, **options}))
    return mock.requests[-1]


def test_chat_completions(mock):
    body = sent(mock, "openai:m", anything="else")
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "tool", "tool", "user"]
    assert body["messages"][1]["content"][1] == {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64,AAAA"},
    }
    assert body["messages"][2]["tool_calls"][0]["function"] == {"name": "look_up", "arguments": '{"order": 7}'}
    assert body["tools"] == [
        {"type": "function", "function": {"name": "refund", "description": "Pay back.", "parameters": SCHEMA}}
    ]
    assert body.items() >= {**EVERYTHING.options, "max_tokens": 20, "temperature": 0, "anything": "else"}.items()


def test_responses(mock):
    body = sent(mock, "openai-responses:m", tool_choice=FORCED, verbosity="low")
    kinds = [item.get("role") or item["type"] for item in body["input"]]
    assert kinds == ["system", "user", *["function_call"] * 2, *["function_call_output"] * 2, "user"]
    assert body["text"] == {"verbosity": "low", "format": {"type": "json_schema", "name": "order", "schema": SCHEMA}}
    assert (body["reasoning"], body["tool_choice"]) == ({"effort": "low"}, {"type": "function", "name": "refund"})
    assert (body["max_output_tokens"], body["store"], body["tools"][0]["strict"]) == (20, False, False)


def test_anthropic(mock):
    body = sent(mock, "anthropic:m", tool_choice=FORCED, parallel_tool_calls=False, stop="END")
    asked, called, results, _ = body["messages"]
    assert asked["content"][1]["source"] == {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert [block["input"] for block in called["content"]] == [{"order": 7}, {"order": 8}]
    assert [block["tool_use_id"] for block in results["content"]] == ["a", "b"]
    assert body["output_config"] == {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}
    assert body["tool_choice"] == {"type": "tool", "name": "refund", "disable_parallel_tool_use": True}
    assert (body["system"], body["tools"][0]["input_schema"], body["stop_sequences"]) == ("Be brief.", SCHEMA, ["END"])


def test_ollama(mock):
    body = sent(mock, "ollama:m")
    assert (body["messages"][1]["images"], body["messages"][3]["tool_name"]) == (["AAAA"], "look_up")
    assert (body["format"], body["think"], len(body["tools"])) == (SCHEMA, "low", 1)
    assert body["options"].items() >= {"num_predict": 20, "temperature": 0, "top_p": 0.5}.items()


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("limit", [100, 30_000])
def test_answer_reasoning_and_calls_come_apart_streamed_or_not(mock, spec, limit):
    calls = [("refund", {"order": 7}), ("hang_up", {})]
    mock.reply = lambda body: Said("<think>Inline.</think>One moment.", calls, "In a field.", thinking_tokens=50)
    reply = call(spec, asking("Refund 7.", max_tokens=limit))
    assert (reply.text, reply.reasoning, reply.finish) == ("One moment.", "In a field.\n\nInline.", "stop")
    assert [(each.name, each.arguments) for each in reply.tool_calls] == calls
    assert (reply.input_tokens, reply.output_tokens) == (5, 58)
    assert bool(mock.requests[0].get("stream")) == (limit > 100 and spec != "ollama:m")


@pytest.mark.parametrize(
    ("spec", "request_", "name"),
    [
        ("openai:gpt-5-mini", asking("Hi", temperature=0), "temperature"),
        ("openai:openai/o3", asking("Hi", options={"temperature": 0}), "temperature"),
        ("openai:gpt-5.2", asking("Hi", temperature=0, options={"reasoning_effort": "low"}), "temperature"),
        ("openai:openai/gpt-5.6-sol", asking("Hi", temperature=0), "temperature"),
        ("openai:m", asking("Hi", options={"n": 3}), "'n'"),
        ("openai:m", asking("Hi", options={"model": "dearer"}), "'model'"),
        ("openai:m", asking("Hi", max_tokens=5, options={"max_completion_tokens": 6}), "max_tokens"),
        ("openai:m", asking("Hi", options={"max_tokens": "many"}), "whole number"),
        ("anthropic:m", asking("Hi", temperature=1.5), "temperature of 1.5"),
        ("anthropic:m", asking("Hi", options={"seed": 1}), "'seed'"),
        ("anthropic:m", asking("Hi", options={"response_format": {"type": "json_object"}}), "response_format"),
        (
            "anthropic:m",
            asking("Hi", options={"reasoning_effort": "low", "output_config": {"effort": "max"}}),
            "effort",
        ),
        ("ollama:m", asking("Hi", options={"tool_choice": "required"}), "tool_choice"),
        ("ollama:m", Request("answerer", (Message("user", (Image("https://a.test/cat.png"),)),)), "web address"),
        ("claude-cli:sonnet", asking("Hi", temperature=0), "temperature"),
        ("claude-cli:sonnet", asking("Hi", tools=(REFUND,)), "tools"),
        ("claude-cli:sonnet", Request("answerer", CONVERSATION[1:]), "conversation"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_name_before_any_call(mock, spec, request_, name):
    with pytest.raises(InputError, match=f"{spec} can't take .*{name}"):
        check_request(spec, request_)
    with pytest.raises(Outage, match=name):
        call(spec, request_)
    assert mock.count == 0


@pytest.mark.parametrize("spec", ["openai:gpt-5.2", "openai:gpt-5-chat-latest", "practice"])
def test_models_that_take_a_temperature(spec):
    check_request(spec, asking("Hi", temperature=0))


def test_a_temperature_with_reasoning_turned_off():
    check_request("openai:gpt-5.6-sol", asking("Hi", temperature=0, options={"reasoning_effort": "none"}))


@pytest.mark.parametrize("spec", SPECS[:3])
def test_a_setting_that_the_server_refuses_is_named_and_never_dropped(mock, spec):
    refusal = error(400, "invalid_request_error", "`temperature` is deprecated for this model.")
    mock.reply = lambda body: refusal if "temperature" in body else "42"
    with pytest.raises(Outage, match="remove or change temperature") as raised:
        call(spec, asking("Hi", temperature=0))
    assert (raised.value.kind, mock.count) == ("model", 1)
    assert call(spec, asking("Hi", preferred_temperature=0)).text == "42"


@pytest.mark.parametrize(
    "refusal",
    [
        error(
            404, "invalid_request_error", "This model is only supported in v1/responses and not in v1/chat/completions."
        ),
        error(400, "x", "Function tools with reasoning_effort are not supported for it. Use /v1/responses."),
    ],
)
def test_a_model_that_asks_for_the_responses_api_gets_it(mock, refusal):
    mock.reply = lambda body: refusal if "messages" in body else "42"
    assert (call("openai:gpt-5-pro", asking("Hi")).text, mock.count) == ("42", 2)
