"""Messages and tools as JSON. Either vendor's spelling is read; OpenAI's is written, and is how they are stored."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from experiments.errors import InputError
from experiments.providers.base import Image, Json, Message, Request, Speaker, Tool, ToolCall, Unsendable

SPEAKERS: dict[str, Speaker] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
UNSENDABLE_KEYS = ("audio", "function_call", "images")  # Any other key is taken for a data set's own note.
TOOL_NAME = re.compile(r"[\w.-]{1,128}", re.ASCII)
TOOL_KEYS = {"type", "name", "description", "parameters", "input_schema", "strict", "cache_control"}
DATA_IMAGE = re.compile(r"data:(image/[\w.+-]+);base64,")


def read_messages(value: object) -> tuple[Message, ...]:
    if isinstance(value, str):  # As in a CSV file.
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, list):
        raise InputError('a conversation must be a list of messages, such as [{"role": "user", "content": "Hello"}].')
    messages: list[Message] = []
    for number, item in enumerate(value, 1):
        try:
            messages += _messages(item)
        except InputError as error:
            raise InputError(f"message {number} {error}") from None
    return tuple(_with_call_ids(messages))


def read_tools(value: object) -> tuple[Tool, ...]:
    if not isinstance(value, list):
        raise InputError('the tools must be a list, such as [{"name": "refund", "parameters": {"type": "object"}}].')
    tools = tuple(_tool(number, item) for number, item in enumerate(value, 1))
    names = [tool.name for tool in tools]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two tools are named {twice!r}.")
    return tools


def read_tool_call(value: object) -> ToolCall:
    match value:
        case {"function": {"name": str(name), **call}, **whole}:
            return read_tool_call({**call, "name": name, "id": whole.get("id")})
        case {"name": str(name), **call}:
            arguments = call.get("arguments", call.get("input")) or {}
            if isinstance(arguments, str):
                with suppress(ValueError, RecursionError):
                    arguments = parsed if isinstance(parsed := json.loads(arguments), dict) else arguments
            return ToolCall(name, arguments, str(call.get("call_id") or call.get("id") or ""))
    raise InputError("has a tool call without a name.")


def write_message(message: Message) -> Json:
    written: Json = {"role": message.role, "content": message.content}
    if not isinstance(message.content, str):
        written["content"] = [_write_part(part) for part in message.content]
    if message.tool_calls:
        written["content"] = written["content"] or None
        written["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}}
            for call in message.tool_calls
        ]
    if message.name:
        written["name"] = message.name
    if message.role == "tool":
        written["tool_call_id"] = message.tool_call_id
    return written


def write_tool(tool: Tool, schema_key: str = "parameters") -> Json:
    written = {"name": tool.name, "description": tool.description or None, schema_key: tool.parameters}
    return {key: value for key, value in (written | {"strict": tool.strict}).items() if value is not None}


def arguments_text(call: ToolCall) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)


def inline_image(image: Image) -> tuple[str, str] | None:
    """The media type and base64 data of an image that is given in full, and not by its address."""
    return (found[1], image.url[found.end() :]) if (found := DATA_IMAGE.match(image.url)) else None


def refuse_names(request: Request) -> None:
    if any(message.name for message in request.messages):
        raise Unsendable("a message's 'name', which only chat completions have. Remove it from the messages.")


def nested(settings: Json, table: str, key: str, value: object) -> None:
    """Put a setting where a vendor keeps it, beside whatever else the person wrote there."""
    present = settings.get(table, {})
    if not isinstance(present, dict) or present.get(key, value) != value:
        raise Unsendable(f"two different values for {table}.{key}. Set it in one place.")
    settings[table] = present | {key: value}


def _messages(item: Any) -> Iterator[Message]:
    """More than one where Anthropic's spelling has tools' results inside a user's message."""
    if not isinstance(item, dict) or not isinstance(item.get("role"), str) or item["role"] not in SPEAKERS:
        raise InputError("needs a role: system, user, assistant or tool.")
    if not isinstance(listed := item.get("tool_calls") or [], list):
        raise InputError("has tool_calls that aren't a list.")
    if unsent := [key for key in UNSENDABLE_KEYS if item.get(key)]:
        raise InputError(f"has {unsent[0]!r}, which can't be sent. Give text, images and tool_calls.")
    content, calls = item.get("content"), [read_tool_call(call) for call in listed]
    if isinstance(content, list) and content:
        blocks, content = content, []
        for block in blocks:
            match block:
                case {"type": "tool_use"}:
                    calls.append(read_tool_call(block))
                case {"type": "tool_result"}:
                    yield Message("tool", _content(block.get("content", "")), (), str(block.get("tool_use_id", "")))
                case _:
                    content.append(block)
        if not content and not calls:
            return
    content = _content((content or "") if calls else content)
    call_id, name = (str(item.get(key) or "") for key in ("tool_call_id", "name"))
    yield Message(SPEAKERS[item["role"]], content, tuple(calls), call_id, "" if item["role"] == "tool" else name)


def _with_call_ids(messages: list[Message]) -> Iterator[Message]:
    """The vendors require ids, which a conversation written by hand leaves out. Results then answer calls in order."""
    unanswered: list[str] = []
    for number, message in enumerate(messages):
        if message.tool_calls:
            calls = [replace(call, id=call.id or f"call_{number}_{n}") for n, call in enumerate(message.tool_calls)]
            message, unanswered = replace(message, tool_calls=tuple(calls)), [call.id for call in calls]
        elif message.role == "tool":
            message = replace(message, tool_call_id=message.tool_call_id or next(iter(unanswered), ""))
            unanswered = [call_id for call_id in unanswered if call_id != message.tool_call_id]
        yield message


def _content(content: object) -> str | tuple[str | Image, ...]:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise InputError("needs a content, which is text or a list of texts and images.")
    return tuple(map(_part, content))


def _part(part: object) -> str | Image:
    match part:
        case str(text) | {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"image_url": {"url": str(url), **rest}} | {"image_url": str(url), **rest}:
            return _image(url, str(rest.get("detail") or ""))
        case {"type": "image", "source": {"url": str(url)}}:
            return _image(url)
        case {"type": "image", "source": {"media_type": str(media_type), "data": str(data)}}:
            return _image(f"data:{media_type};base64,{data}")
        case {"type": str(kind)}:
            raise InputError(f"has a part of type {kind[:40]!r} that can't be sent. A part is a text or an image.")
    raise InputError("has a part that is neither a text nor an image.")


def _image(url: str, detail: str = "") -> Image:
    if not url.startswith(("https://", "http://")) and not DATA_IMAGE.match(url):
        raise InputError(f"has the image {url[:60]!r}. Give a web address, or one like data:image/png;base64,…")
    return Image(url, detail)


def _write_part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": part.url} | ({"detail": part.detail} if part.detail else {})}


def _tool(number: int, item: object) -> Tool:
    if not isinstance(item, dict):
        raise InputError(f"tool {number} must be an object with a name.")
    if (kind := item.get("type") or "function") not in ("function", "custom"):
        raise InputError(f"tool {number} is of type {kind!r}. Only tools that are your own functions can be sent.")
    given = item["function"] if isinstance(item.get("function"), dict) else item
    name, description = given.get("name"), given.get("description") or ""
    if not isinstance(name, str) or not TOOL_NAME.fullmatch(name):
        raise InputError(f"tool {number} needs a name made of letters, digits, underscores and hyphens.")
    if unknown := sorted(given.keys() - TOOL_KEYS):
        raise InputError(f"the tool {name!r} has {unknown[0]!r}. A tool has name, description, parameters and strict.")
    parameters = given.get("parameters", given.get("input_schema")) or Tool(name).parameters
    if not isinstance(description, str) or not isinstance(parameters, dict):
        raise InputError(f"the tool {name!r} needs text as its description, and a JSON Schema as its parameters.")
    if not isinstance(strict := given.get("strict"), bool | None):
        raise InputError(f"the tool {name!r} must have true or false for 'strict'.")
    return Tool(name, description, parameters, strict)
