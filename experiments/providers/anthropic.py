"""`anthropic:MODEL`: the Messages API. Options that are spelt for OpenAI are moved to their places in it."""

from collections.abc import Sequence

from experiments.providers.base import Finish, Image, Json, Message, Request, ToolCall, Unsendable
from experiments.providers.environment import Variables
from experiments.providers.http import HttpProvider
from experiments.providers.messages import inline_image, nested, read_tool_call, refuse_names, write_tool
from experiments.providers.provider import Completion
from experiments.providers.usage import read_usage

VARIABLES = Variables(
    "ANTHROPIC_BASE_URL",
    "https://api.anthropic.com",
    {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": "Authorization"},
    "ANTHROPIC_CUSTOM_HEADERS",
)
FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}
NO_COUNTERPART = (
    "seed",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "logprobs",
    "top_logprobs",
    "verbosity",
)
TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
# In a stream: the field of a piece → the field of the block that it continues.
PIECES = {"text": "text", "thinking": "thinking", "partial_json": "arguments"}


class AnthropicProvider(HttpProvider):
    variables = VARIABLES
    headers = {"anthropic-version": "2023-06-01"}
    caches_prefixes = True
    extras = ("temperature", "stream", "cache_control")

    def translate(self, request: Request) -> tuple[str, Json]:
        refuse_names(request)
        leading = request.leading_system
        system = [_block(part) for message in leading for part in message.parts if part]
        tools = [write_tool(tool, "input_schema") for tool in request.tools]
        body: Json = {"model": self.model, "messages": _turns(request.messages[len(leading) :])}
        # Tools come before the system prompt, and a mark covers all that is before it.
        is_cached = "cache_control" not in {*self.refused, *request.options} and self.shared_prefix(request)
        if is_cached and (system or tools):
            (system or tools)[-1]["cache_control"] = {"type": "ephemeral"}
        if system:
            body["system"] = system if is_cached or len(system) > 1 else request.leading_system[0].text
        if tools:
            body["tools"] = tools
        if self.streams(request):
            body["stream"] = True
        return "/v1/messages", body | {"max_tokens": request.limit} | _translated(self.settings(request))

    def read(self, answer: Json) -> Completion:
        blocks, usage = answer["content"], answer.get("usage")
        return Completion(
            "".join(block["text"] for block in blocks if block["type"] == "text"),
            finish_of(answer),
            read_usage(usage),
            answer.get("model") or "",
            "\n\n".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
            tuple(read_tool_call(block) for block in blocks if block["type"] == "tool_use"),
            (usage.get("speed") if isinstance(usage, dict) else None) or "",
            has_hidden_thought=any(block["type"] in ("thinking", "redacted_thinking") for block in blocks),
        )

    def assemble(self, events: list[Json]) -> Json:
        answer: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            match event.get("type"):
                case "message_start":
                    answer = event["message"]
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "content_block_delta":
                    block = blocks[event["index"]]
                    for piece in PIECES.keys() & event["delta"].keys():
                        block[PIECES[piece]] = block.get(PIECES[piece], "") + event["delta"][piece]
                case "message_delta":
                    counted = {name: tokens for name, tokens in event.get("usage", {}).items() if tokens is not None}
                    answer |= event["delta"] | {"usage": answer.get("usage", {}) | counted}
        if not answer["stop_reason"]:
            raise ValueError("The stream ended before the reply did.")
        return answer | {"content": list(blocks.values())}


def finish_of(message: Json) -> Finish:
    return FINISHES.get(str(message.get("stop_reason")), "stop")


def _turns(messages: Sequence[Message]) -> list[Json]:
    turns: list[Json] = []
    for previous, message in zip([None, *messages], messages, strict=False):
        blocks = [_block(part) for part in (*message.parts, *message.tool_calls) if part]
        content = message.content if isinstance(message.content, str) and not message.tool_calls else blocks
        if message.role != "tool":
            turns.append({"role": message.role, "content": content})
            continue
        # The results of calls that were made together must come in one turn.
        if previous is None or previous.role != "tool":
            turns.append({"role": "user", "content": []})
        turns[-1]["content"].append({"type": "tool_result", "tool_use_id": message.tool_call_id, "content": content})
    return turns


def _block(part: str | Image | ToolCall) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, ToolCall):
        if not isinstance(part.arguments, dict):
            raise Unsendable(f"an earlier call of {part.name!r} whose arguments aren't a JSON object.")
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    if part.detail not in ("", "auto"):
        raise Unsendable("an image's 'detail'. Remove it from the messages.")
    if inline := inline_image(part):
        return {"type": "image", "source": {"type": "base64", "media_type": inline[0], "data": inline[1]}}
    return {"type": "image", "source": {"type": "url", "url": part.url}}


def _translated(settings: Json) -> Json:
    for name in settings:
        if name in NO_COUNTERPART:
            raise Unsendable(f"the option {name!r}, which Anthropic's API doesn't have.")
    if isinstance(temperature := settings.get("temperature"), int | float) and temperature > 1:
        raise Unsendable(f"a temperature of {temperature:g}. Its highest is 1.")
    if "stop" in settings:
        stop = settings.pop("stop")
        settings["stop_sequences"] = [
            *settings.get("stop_sequences", ()),
            *(stop if isinstance(stop, list) else [stop]),
        ]
    if "reasoning_effort" in settings:
        nested(settings, "output_config", "effort", settings.pop("reasoning_effort"))
    match settings.pop("response_format", None):
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            nested(settings, "output_config", "format", {"type": "json_schema", "schema": schema})
        case None | {"type": "text"}:
            pass
        case _:
            raise Unsendable('a response_format without a schema. Use type = "json_schema", and give one.')
    match settings.get("tool_choice"):
        case str(word):
            settings["tool_choice"] = {"type": TOOL_CHOICES.get(word, word)}
        case {"type": "function", "function": {"name": name}} | {"type": "function", "name": name}:
            settings["tool_choice"] = {"type": "tool", "name": name}
    if not settings.pop("parallel_tool_calls", True):
        settings.setdefault("tool_choice", {"type": "auto"})
        nested(settings, "tool_choice", "disable_parallel_tool_use", True)
    return settings
