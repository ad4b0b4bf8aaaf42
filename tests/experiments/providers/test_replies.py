import asyncio
from dataclasses import replace

import pytest

from experiments.providers.base import Origin
from experiments.providers.registry import price
from tests.experiments.providers.calling import REQUEST, asking, call, with_provider
from tests.mock_model import KEY, Fault, Stopped, error

SPECS = ["openai:gpt-4o", "anthropic:claude-haiku-4-5", "ollama:small"]


def chat(message, **more):
    return Fault(200, {"choices": [{"message": message, "finish_reason": "stop"}], **more})


@pytest.mark.parametrize("spec", SPECS)
def test_a_reply_has_its_text_tokens_and_cost(mock, spec):
    mock.reply = lambda body: "forty-two"
    origin = Origin("private-seed", "private-name", {"expected": "private-reading"})
    reply = with_provider(spec, lambda provider: provider.complete(REQUEST, origin))
    assert (reply.text, reply.model, reply.finish) == ("forty-two", spec.partition(":")[2], "stop")
    assert (reply.input_tokens, reply.output_tokens) == (9, 3)
    assert reply.cost == pytest.approx(price(spec, 9, 3))
    assert "private" not in str(mock.requests)


def test_keys_go_in_each_vendors_header(mock):
    for spec in SPECS:
        call(spec)
    openai, anthropic, ollama = mock.headers
    assert (openai["Authorization"], anthropic["x-api-key"]) == (f"Bearer {KEY}", KEY)
    assert KEY not in str(ollama)


@pytest.mark.parametrize(
    ("spec", "reason", "finish"),
    [
        (SPECS[0], "length", "length"),
        (SPECS[0], "content_filter", "refusal"),
        (SPECS[1], "max_tokens", "length"),
        (SPECS[1], "model_context_window_exceeded", "length"),
        (SPECS[1], "refusal", "refusal"),
        (SPECS[2], "length", "length"),
    ],
)
def test_cut_off_and_refused_replies_say_so(mock, spec, reason, finish):
    mock.reply = lambda body: Stopped("part", reason)
    reply = call(spec)
    assert (reply.text, reply.finish) == ("part", finish)


@pytest.mark.parametrize(
    ("message", "text", "finish"),
    [
        ({"content": None}, "", "stop"),
        ({"content": None, "refusal": "I can't."}, "I can't.", "refusal"),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "42"}]}, "42", "stop"),
        ({"content": "a\0b\ud800"}, "a\ufffdb\ufffd", "stop"),
    ],
)
def test_odd_content(mock, message, text, finish):
    mock.reply = lambda body: chat(message)
    reply = call("openai:local")
    assert (reply.text, reply.finish, reply.cost) == (text, finish, None)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": -5, "completion_tokens": "many"}])
def test_missing_usage_is_estimated_so_that_limits_bind(mock, usage):
    mock.reply = lambda body: chat({"content": "x" * 400}, usage=usage)
    reply = call("openai:gpt-4o")
    assert (reply.input_tokens, reply.output_tokens) == (9, 100)
    assert reply.cost > 0


def test_openai_counts_cached_tokens_within_the_input(mock):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}
    mock.reply = lambda body: chat({"content": "42"}, usage=usage, model="gpt-4o-2024-08-06")
    reply = call("openai:my-deployment")
    assert (reply.model, reply.input_tokens) == ("gpt-4o-2024-08-06", 1000)
    assert reply.cost == pytest.approx((200 * 2.5 + 800 * 1.25 + 100 * 10) / 1e6)


def test_anthropic_counts_cached_tokens_beside_the_input(mock):
    usage = {"input_tokens": 10, "output_tokens": 100, "cache_read_input_tokens": 800}
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "42"}]
    mock.reply = lambda body: Fault(200, {"content": content, "usage": usage | {"cache_creation_input_tokens": 200}})
    reply = call("anthropic:claude-haiku-4-5")
    assert (reply.text, reply.input_tokens) == ("42", 1010)
    assert reply.cost == pytest.approx((10 * 1 + 800 * 0.1 + 200 * 1.25 + 100 * 5) / 1e6)


def test_the_worst_cost_covers_a_full_reply(mock):
    mock.reply = lambda body: "x" * (4 * REQUEST.max_tokens - 1)

    async def both(provider):
        return provider.worst_cost(REQUEST), (await provider.complete(REQUEST)).cost

    worst, cost = with_provider("openai:gpt-4o", both)
    assert cost < worst < 2 * cost


def test_known_reasoning_models_get_their_parameters_at_once(mock):
    call("openai:gpt-5-mini", asking("Hello", max_tokens=20, preferred_temperature=0))
    assert [set(body) for body in mock.requests] == [{"model", "messages", "max_completion_tokens"}]
    assert mock.requests[0]["max_completion_tokens"] == 20


def test_other_models_teach_their_parameters_once(mock):
    def reply(body):
        if "max_tokens" in body:
            return error(400, "x", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "x", "`temperature` is deprecated for this model.") if "temperature" in body else "42"

    async def many(provider):
        request = replace(REQUEST, temperature=None, preferred_temperature=0)
        replies = await asyncio.gather(*(provider.complete(request) for _ in range(5)))
        mock.requests.clear()
        return [*replies, await provider.complete(request)]

    mock.reply = reply
    assert [reply.text for reply in with_provider("openai:my-deployment", many)] == ["42"] * 6
    assert [body["max_completion_tokens"] for body in mock.requests] == [100]


def test_ollama_gets_room_for_the_prompt_and_may_not_cut_it(mock):
    call("ollama:small", asking("word " * 10_000, max_tokens=100))
    (body,) = mock.requests
    assert (body["options"]["num_ctx"], body["truncate"]) == (32768, False)


def test_256_calls_are_in_flight_at_once(mock):
    async def many(provider):
        calls = [asyncio.create_task(provider.complete(REQUEST)) for _ in range(256)]
        async with asyncio.timeout(20):
            while mock.in_flight < 256:
                await asyncio.sleep(0.02)
        for task in calls:
            task.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    mock.delay = 30
    with_provider("openai:local", many)
    assert mock.peak == 256
