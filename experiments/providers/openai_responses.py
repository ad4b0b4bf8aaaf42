"""The shapes of OpenAI's Responses API. Options that are spelt for chat completions are moved to their places in it."""

from collections.abc import Iterator

from experiments.providers.base import Finish, Image, Json, Message, Request
from experiments.providers.messages import arguments_text, nested, read_tool_call, refuse_names, write_tool
from experiments.providers.provider import Completion
from experiments.providers.usage import count, dollars, read_usage

FINISHES: dict[str, Finish] = {"content_filter": "refusal"}
LAST_EVENTS = ("response.completed", "response.incomplete")


def write(request: Request, settings: Json, mark: Json) -> Json:
    refuse_names(request)
    items = [item for message in request.messages for item in _items(message)]
    if mark and request.leading_system:
        marked = request.leading_system[-1]
        items[len(request.leading_system) - 1]["content"] = [_part(marked.text) | mark]
    # Unlike chat completions, it would keep every reply on the server and hold tools strictly to their schemas.
    body: Json = {"input": items, "max_output_tokens": request.limit, "store": False}
    if request.tools:
        body["tools"] = [{"type": "function", "strict": False} | write_tool(tool) for tool in request.tools]
    if "reasoning_effort" in settings:
        nested(settings, "reasoning", "effort", settings.pop("reasoning_effort"))
    if "verbosity" in settings:
        nested(settings, "text", "verbosity", settings.pop("verbosity"))
    match settings.pop("response_format", None):
        case {"type": "json_schema", "json_schema": dict(schema)}:
            nested(settings, "text", "format", {"type": "json_schema", **schema})
        case other if other is not None:
            nested(settings, "text", "format", other)
    match settings.get("tool_choice"):
        case {"function": {"name": name}}:
            settings["tool_choice"] = {"type": "function", "name": name}
    return body | settings


def read(answer: Json) -> Completion:
    status, usage = answer.get("status", "completed"), answer.get("usage")
    if status not in ("completed", "incomplete"):
        raise ValueError(status)
    items = answer["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    thoughts = [
        part["text"]
        for item in items
        if item["type"] == "reasoning"
        for part in item.get("content") or item.get("summary") or ()
    ]
    finish: Finish = "refusal" if any(part["type"] == "refusal" for part in parts) else "stop"
    if status == "incomplete":
        finish = FINISHES.get((answer.get("incomplete_details") or {}).get("reason", ""), "length")
    return Completion(
        "".join(part.get("text") or part.get("refusal") or "" for part in parts),
        finish,
        read_usage(usage),
        answer.get("model") or "",
        "\n\n".join(thoughts),
        tuple(read_tool_call(item) for item in items if item["type"] == "function_call"),
        answer.get("service_tier") or "",
        reported_cost(usage),
        count(usage, "output_tokens_details", "reasoning_tokens") > 0,
    )


def assemble(events: list[Json]) -> Json:
    """The last event holds the whole answer."""
    [answer] = [event["response"] for event in events if event.get("type") in LAST_EVENTS]
    return dict(answer)


def reported_cost(usage: object) -> float | None:
    """A gateway's own figure, in either of OpenAI's shapes. With one's own key behind it, that is only its fee."""
    match usage:
        case {"cost": fee, "is_byok": True, "cost_details": {"upstream_inference_cost": upstream}}:
            return None if (paid := dollars(upstream)) is None else paid + (dollars(fee) or 0.0)
        case {"cost": {"total_cost": figure}} | {"cost": figure}:
            return dollars(figure)
    return None


def _items(message: Message) -> Iterator[Json]:
    is_text = isinstance(message.content, str) or (message.role == "assistant" and not message.images)
    content = message.text if is_text else [_part(part) for part in message.parts]
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": content}
    elif content or not message.tool_calls:
        yield {"role": message.role, "content": content}
    for call in message.tool_calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments_text(call)}


def _part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
