"""From a version and a case to the one request that is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from re import Match
from typing import Any

from experiments.errors import InputError
from experiments.pipelines.base import Trace
from experiments.pipelines.columns import template_name
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.pipelines.request_parts import TOOLS_FILE, options_in, options_text, tools_in
from experiments.problems.placeholders import (
    MARK,
    NEVER_PLACEHOLDERS,
    expected_text,
    fill,
    input_columns,
    placeholders,
    used_columns,
)
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text, column_key
from experiments.problems.text import located
from experiments.providers.base import Image, Json, Message, Request, ToolCall
from experiments.providers.messages import inline_image, read_messages
from experiments.providers.registry import check_request
from experiments.text import storable

ROLE = "answerer"


def build_request(setup: Setup, problem: ProblemSpec) -> Request:
    """system.md, then the case's conversation, then user.md."""
    columns = input_columns(problem)
    system, user = (storable(fill(setup.templates.get(name, "").rstrip(), columns)) for name in ("system", "user"))
    history = _conversation(setup, problem)
    opening = [Message("system", system)] if system.strip() else []
    closing = [Message("user", user)] if user.strip() or not history else []
    chosen: dict[str, Any] = dict(setup.hyperparameters)
    return Request(ROLE, (*opening, *history, *closing), tools_in(setup.tools), options_in(setup.request), **chosen)


def one_spelling(setup: Setup) -> Setup:
    """The same for all setups that send the same requests."""

    def plain(mark: Match[str]) -> str:
        return "{{" + column_key(mark["name"]) + "}}" if mark["name"] else mark[0]

    templates = {name: MARK.sub(plain, text.rstrip()) for name, text in setup.templates.items() if text.strip()}
    options = options_in(setup.request) | dict(setup.hyperparameters)
    options = {name: float(value) if type(value) is int else value for name, value in options.items()}
    return replace(setup, templates=templates, hyperparameters={}, request=options_text(options))


def check_requests(version: VersionSpec, problems: Sequence[ProblemSpec], places: Mapping[str, str]) -> None:
    """Raise InputError unless each case gives a request of its own, all of which the model can be sent."""
    for name in sorted(version.templates.keys() - {"user", "system"}):
        read = "`user` and `system` under [prompts]" if places else "user.md and system.md"
        raise InputError(f"{template_name(name, places)} would never be used: the prompt pipeline reads {read}.")
    user = "a `user` under [prompts]" if places else "a user.md"
    setup = version.for_category("")
    requests: list[Request] = []
    for problem in problems:
        if history := _conversation(setup, problem):
            _check_conversation(history, problem, user, has_user=bool(version.templates.get("user", "").strip()))
        elif not version.templates.get("user", "").strip():
            raise InputError(
                f"The prompt pipeline needs {user} that isn't empty, "
                f"{'' if places else 'in the folder that `prompts` names, '}"
                f"since the case {problem.name!r} has no conversation in a column named `messages`."
            )
        if history or not requests:  # One plain case stands for the others.
            requests.append(build_request(setup, problem))
    if len(problems) > 1 == len(requests) and not any(map(placeholders, version.templates.values())):
        raise InputError(
            "The prompts have no placeholder, so every case would get the same prompt. "
            "Write a column's name in double braces, as in {{question}}."
        )
    for problem in problems[:1]:
        columns = input_columns(problem) | dict.fromkeys(NEVER_PLACEHOLDERS, "")
        for place, text in ((TOOLS_FILE, version.tools), ("[request]", version.request)):
            for name in used_columns(text, columns):
                raise InputError(f"{place} has {{{{{name}}}}}, but it is sent as written. Only templates are filled.")
    if ROLE in version.models:
        check_request(version.models[ROLE], *requests)


def traced(request: Request) -> Trace:
    """`system` and `user` are the templates' part. A whole conversation is under `messages`."""
    trace: Trace = {"system": request.system, "user": request.user}
    if [message.content for message in request.messages if message.role != "system"] != [request.user]:
        trace["messages"] = [
            {
                "role": message.role,
                "content": "\n".join(map(_in_words, message.parts)),
                "tool_calls": traced_calls(message.tool_calls),
            }
            for message in request.messages
        ]
    if request.tools:
        trace["tools"] = [tool.name for tool in request.tools]
    return trace


def traced_calls(calls: Sequence[ToolCall]) -> list[Json]:
    return [{"name": call.name, "arguments": call.arguments} for call in calls]


def prompt_in(trace: Trace) -> str:
    """What the model was asked, without the system prompt, which the optimizer has already."""
    turns = [
        f"{turn['role']}: {turn['content']}{as_text(turn['tool_calls'] or '')}"
        for turn in trace.get("messages", ())
        if turn["role"] != "system"
    ]
    return "\n".join(turns) or trace.get("user", "")


def _conversation(setup: Setup, problem: ProblemSpec) -> tuple[Message, ...]:
    """Where a template has {{messages}}, the column is text like any other."""
    value = next((value for name, value in problem.data.items() if column_key(name) == "messages"), None)
    if not value or any(used_columns(text, {"messages": as_text(value)}) for text in setup.templates.values()):
        return ()
    with located(f"In `messages` of the case {problem.name!r}"):
        return read_messages(value)


def _check_conversation(history: Sequence[Message], problem: ProblemSpec, user: str, *, has_user: bool) -> None:
    last, expected = history[-1], expected_text(problem).strip()
    if not has_user and all(message.role == "system" for message in history):
        raise InputError(f"The conversation of the case {problem.name!r} has nothing to answer. Add {user}.")
    if not has_user and last.role == "assistant" and expected and last.text.strip() == expected:
        raise InputError(
            f"The conversation of the case {problem.name!r} ends with the expected answer, which the model would "
            "then be shown. Remove that last message."
        )


def _in_words(part: str | Image) -> str:
    """An image itself stays with the case, and isn't stored again for every trial."""
    if isinstance(part, str):
        return part
    inline = inline_image(part)
    return f"[image: {inline[0]}, {len(inline[1]) * 3 // 4:,} bytes]" if inline else f"[image: {part.url}]"
