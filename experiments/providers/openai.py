"""`openai:MODEL`: any server that speaks chat completions. A model that asks for the Responses API gets that."""

import logging
import re
from typing import Any

from experiments.providers import openai_responses
from experiments.providers.base import Finish, Json, Request, Unsendable
from experiments.providers.environment import Variables, call_timeout
from experiments.providers.http import HttpProvider
from experiments.providers.messages import read_tool_call, write_message, write_tool
from experiments.providers.prices import Price
from experiments.providers.provider import THINKING_ROOM, Completion
from experiments.providers.usage import count, read_usage

log = logging.getLogger(__name__)

# Names give only a head start: a deployment's name hides them, and the same is then learnt from the replies.
REASONING_MODEL = re.compile(r"(^|[/.])(o\d|gpt-[5-9])(?!.*-chat)")
ALWAYS_REASONS = re.compile(r"(^|[/.])(o\d|gpt-5)(?!\.|.*-chat)")
REASONS_WHEN_ASKED = re.compile(r"gpt-5\.[1-4](?!\d)")
OTHER_THINKER = re.compile(r"gemini-(2\.5|[3-9])|deepseek-r|gpt-oss|thinking", re.IGNORECASE)
PAYS_TO_WRITE_CACHE = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
FLEX_TIMEOUT = 900.0
FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class OpenAIProvider(HttpProvider):
    variables = Variables(
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        {
            "OPENAI_API_KEY": "Authorization",
            "OPENAI_ORG_ID": "OpenAI-Organization",
            "OPENAI_PROJECT_ID": "OpenAI-Project",
        },
        "OPENAI_CUSTOM_HEADERS",
    )
    caches_prefixes = True
    has_flex = True
    extras = (
        *("temperature", "stream", "stream_options", "service_tier", "cache_control"),
        *("prompt_cache_key", "prompt_cache_options", "prompt_cache_breakpoint"),
    )
    uses_responses = False

    def __init__(self, model: str, server: str = "", price: Price | None = None, flex: bool = False) -> None:
        super().__init__(model, server, price, flex)
        # The older name comes first: some servers ignore the newer one, and would write without a limit.
        self._limit_name = "max_tokens"
        if REASONING_MODEL.search(model):
            self._limit_name = "max_completion_tokens"
            self.refused |= {"temperature"}
        if REASONING_MODEL.search(model) or OTHER_THINKER.search(model):
            self.room = THINKING_ROOM
        if flex:
            self.timeout = call_timeout(FLEX_TIMEOUT)

    def translate(self, request: Request) -> tuple[str, Json]:
        settings = self.settings(request)
        self._check_temperature(settings)
        cache_fields, mark = self._caching(request)
        extras = cache_fields | ({"service_tier": "flex"} if self.flex else {})
        if self.streams(request) and "stream_options" not in self.refused:  # Without it, a stream has no usage.
            extras |= {"stream": True} | ({} if self.uses_responses else {"stream_options": {"include_usage": True}})
        body = {"model": self.model} | {name: value for name, value in extras.items() if name not in self.refused}
        if self.uses_responses:
            return "/responses", body | openai_responses.write(request, settings, mark)

        if any(message.images and message.role != "user" for message in request.messages):
            raise Unsendable("an image outside a user's message.")
        messages = [write_message(message) for message in request.messages]
        if mark and request.leading_system:
            marked = request.leading_system[-1]
            messages[len(request.leading_system) - 1]["content"] = [{"type": "text", "text": marked.text} | mark]
        if request.tools:
            body["tools"] = [{"type": "function", "function": write_tool(tool)} for tool in request.tools]
        limit_name = "max_completion_tokens" if "max_completion_tokens" in request.options else self._limit_name
        return "/chat/completions", body | {"messages": messages, limit_name: request.limit} | settings

    def learn(self, refusal: str) -> None:
        if self.flex and "service_tier" in refusal and "service_tier" not in self.refused:
            log.warning("%s has no flex tier, so its calls are billed at the standard price.", self.model)
        super().learn(refusal)
        if re.search(r"max_tokens.*(not supported|max_completion_tokens)|nsupported parameter\W+max_tokens", refusal):
            self._limit_name = "max_completion_tokens"
        if re.search(r"v1/responses|responses api|not a chat model", refusal, re.IGNORECASE):
            self.uses_responses = True

    def read(self, answer: Json) -> Completion:
        return _read(answer) if "choices" in answer else openai_responses.read(answer)

    def assemble(self, events: list[Json]) -> Json:
        return openai_responses.assemble(events) if "type" in events[0] else _assemble(events)

    def _check_temperature(self, settings: Json) -> None:
        """OpenAI refuses it, but some gateways drop it without a word."""
        if settings.get("temperature", 1) == 1 or not REASONING_MODEL.search(self.model):
            return
        if ALWAYS_REASONS.search(self.model):
            raise Unsendable("a temperature, because it always reasons. Remove the temperature from the experiment.")
        match settings:
            case {"reasoning_effort": effort} | {"reasoning": {"effort": effort}}:
                reasons = effort != "none"
            case _:
                reasons = not REASONS_WHEN_ASKED.search(self.model)
        if reasons:
            raise Unsendable(
                'a temperature while it reasons. Remove it, or put reasoning_effort = "none" under [request].'
            )

    def _caching(self, request: Request) -> tuple[Json, Json]:
        """The body's fields, and the mark for the end of the system prompt. Earlier models cache unasked, for free."""
        prefix = self.shared_prefix(request)
        if "claude" in self.resolved:  # Through a gateway.
            return {}, {
                "cache_control": {"type": "ephemeral"}
            } if prefix and "cache_control" not in self.refused else {}
        fields: Json = {"prompt_cache_key": prefix} if prefix else {}
        if PAYS_TO_WRITE_CACHE.search(self.resolved) and not self.refused & {
            "prompt_cache_options",
            "prompt_cache_breakpoint",
        }:
            # Left to itself it writes every whole prompt to the cache, at a surcharge, and never reads one.
            fields["prompt_cache_options"] = {"mode": "explicit"}
            return fields, {"prompt_cache_breakpoint": {"mode": "explicit"}} if prefix else {}
        return fields if self.address == self.variables.default_address else {}, {}


class ResponsesProvider(OpenAIProvider):
    """`openai-responses:MODEL`: the Responses API from the first call."""

    uses_responses = True


def _read(answer: Json) -> Completion:
    choice, usage = answer["choices"][0], answer.get("usage")
    # Gemini adds a cause, as in "content_filter: PROHIBITED_CONTENT", and then sends no message.
    reason = str(choice.get("finish_reason")).partition(":")[0]
    if reason in BROKEN_OFF:
        raise ValueError(reason)
    finish = FINISHES.get(reason, "stop")
    message = choice["message"] if finish == "stop" else choice.get("message") or {}
    text, thought = _texts(message)
    return Completion(
        text or message.get("refusal") or "",
        "refusal" if message.get("refusal") else finish,
        read_usage(usage),
        answer.get("model") or "",
        thought,
        tuple(map(read_tool_call, message.get("tool_calls") or ())),
        answer.get("service_tier") or "",
        openai_responses.reported_cost(usage),
        count(usage, "completion_tokens_details", "reasoning_tokens") > 0
        or read_usage(usage).output_tokens > count(usage, "completion_tokens"),
    )


def _texts(message: Json) -> tuple[str, str]:
    """The answer and the reasoning, in a whole message or in a piece of one."""
    content, thought = message.get("content") or "", message.get("reasoning_content") or message.get("reasoning")
    thought = thought if isinstance(thought, str) else ""
    if isinstance(content, list):  # Mistral's thinking is a part that holds parts.
        thought += "".join(_texts({"content": part.get("thinking")})[0] for part in content)
        content = "".join(part["text"] for part in content if part["type"] == "text")
    return content, thought


def _assemble(events: list[Json]) -> Json:
    answer = {name: value for event in events for name, value in event.items() if value}
    choices = [choice for event in events for choice in event.get("choices") or ()]
    deltas = [choice.get("delta") or {} for choice in choices]
    texts = [_texts(delta) for delta in deltas]
    calls: list[dict[str, Any]] = []
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        function = piece.get("function") or {}
        call = next((call for call in reversed(calls) if call["index"] == piece.get("index")), None)
        # Gemini gives every call the same index, or none.
        if call is None or (function.get("name") and (piece.get("id") or "") != call["id"]):
            calls.append(call := {"index": piece.get("index"), "id": piece.get("id") or "", "arguments": ""})
        call["name"] = function.get("name") or call.get("name")
        call["arguments"] += function.get("arguments") or ""
    message = {
        "content": "".join(text for text, _ in texts),
        "reasoning": "".join(thought for _, thought in texts),
        "refusal": "".join(delta.get("refusal") or "" for delta in deltas),
        "tool_calls": calls,
    }
    reason = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")][-1]
    return answer | {"choices": [{"message": message, "finish_reason": reason}]}
