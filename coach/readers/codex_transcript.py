"""Codex's rollout files. Nothing marks a turn: it is the calls made before the next result."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from coach.events import Act, Call, Event
from coach.readers.calls import read_call
from coach.readers.loose import Json, label, mapping, moment, parse, text
from coach.readers.turns import TurnBuilder

CALLS = ("function_call", "custom_tool_call", "local_shell_call")
RESULTS = ("function_call_output", "custom_tool_call_output")


def is_codex_header(line: Json) -> bool:
    return line.get("type") == "session_meta" and bool(text(mapping(line.get("payload")).get("id")))


def read_codex(header: Json, lines: Iterable[Json], now: datetime) -> Iterator[Event]:
    meta = header["payload"]
    turn = TurnBuilder(Event("turn", "", label(meta["id"]), now, "codex", label(meta.get("cwd"), 500)))
    for number, line in enumerate(lines):
        payload = mapping(line.get("payload"))
        kind, at = payload.get("type"), moment(line.get("timestamp"), turn.at)
        if line.get("type") == "turn_context":
            turn.context = replace(
                turn.context,
                model=label(payload.get("model")),
                folder=label(payload.get("cwd"), 500) or turn.context.folder,
                planning=mapping(payload.get("collaboration_mode")).get("mode") == "plan"
                or mapping(payload.get("sandbox_policy")).get("type") == "read-only",
            )
        elif kind == "user_message":
            yield from turn.prompt(f"line-{number}", at)
        elif kind in CALLS:
            if any(call.outcome != "unknown" for call in turn.calls.values()):
                yield from turn.flush()
            call_id, name = label(payload.get("call_id")) or f"line-{number}", payload.get("name", "local_shell")
            turn.add_call(read_call(call_id, name, _arguments(payload), turn.context.folder), at)
        elif kind == "web_search_call":
            # The provider runs it within the reply, so no result follows.
            yield from turn.flush()
            turn.add_call(Call(f"line-{number}", "web_search", (Act("other"),), "ok"), at)
        elif kind in RESULTS:
            turn.add_result(label(payload.get("call_id")), payload.get("output"))
    yield from turn.flush()


def _arguments(payload: Json) -> Json:
    return parse(text(payload.get("arguments"))) or mapping(payload.get("action")) or {"input": payload.get("input")}
