"""Claude Code's transcripts: one line per content block, the calls of a turn sharing `message.id`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from coach.events import Event, Tokens
from coach.readers.calls import read_call
from coach.readers.claude_hooks import CLIENT
from coach.readers.loose import Json, content_text, label, mapping, mappings, moment, text
from coach.readers.turns import TurnBuilder
from experiments.providers.usage import count

# The client writes these in the user's name.
NOT_PROMPTS = ("[Request interrupted", "<local-command-", "<bash-std", "<task-notification>", "<system-reminder>")
PLAN_SWITCHES = {"EnterPlanMode": True, "ExitPlanMode": False, "plan_mode": True, "plan_mode_exit": False}


def is_claude_line(line: Json) -> bool:
    return bool(text(line.get("sessionId")) and text(line.get("type")))


def read_claude(lines: Iterable[Json], now: datetime) -> Iterator[Event]:
    agents: dict[tuple[str, str], TurnBuilder] = {}
    for number, line in enumerate(lines):
        # Progress lines repeat a subagent's calls, which count in its own file.
        if not is_claude_line(line) or line["type"] == "progress":
            continue
        session = label(line["sessionId"])
        agent = label(line.get("agentId")) or ("sidechain" if line.get("isSidechain") else "")
        if (session, agent) not in agents:
            agents[session, agent] = TurnBuilder(Event("turn", "", session, now, CLIENT, agent=agent, parallel=True))
        turn = agents[session, agent]
        if not turn.context.began and "timestamp" in line:
            turn.context = replace(turn.context, began=moment(line["timestamp"], now))
        if "forkedFrom" in line and not turn.context.forked_from:
            turn.context = replace(turn.context, forked_from=label(mapping(line["forkedFrom"]).get("sessionId")))
        if line["type"] == "assistant":
            yield from _reply(turn, line, f"line-{number}")
        elif line["type"] == "user":
            yield from _user_line(turn, line, f"line-{number}")
        elif "permissionMode" in line:
            _set_planning(turn, line["permissionMode"] == "plan")
        else:
            _set_planning(turn, PLAN_SWITCHES.get(text(mapping(line.get("attachment")).get("type"))))
    for turn in agents.values():
        yield from turn.flush()


def _reply(turn: TurnBuilder, line: Json, place: str) -> Iterator[Event]:
    message = mapping(line.get("message"))
    uses = [block for block in mappings(message.get("content")) if block.get("type") == "tool_use"]
    reply = text(message.get("id")) or place
    if uses and reply != turn.reply:
        yield from turn.flush()
        turn.reply, turn.billed = reply, False
        model, folder = label(message.get("model")), label(line.get("cwd"), 500)
        if (model, folder) != (turn.context.model, turn.context.folder):
            turn.context = replace(turn.context, model=model, folder=folder)
    for use in uses:
        call = read_call(label(use.get("id")) or place, use.get("name"), mapping(use.get("input")), turn.context.folder)
        turn.add_call(call, moment(line.get("timestamp"), turn.at))
    if reply == turn.reply and turn.calls and not turn.billed:
        # Each line of a reply repeats its usage, with the output as counted so far.
        turn.tokens = max(turn.tokens, _tokens(message.get("usage")), key=sum)


def _tokens(usage: object) -> Tokens:
    written = count(usage, "cache_creation_input_tokens")
    for_an_hour = min(count(usage, "cache_creation", "ephemeral_1h_input_tokens"), written)
    uncached, read = count(usage, "input_tokens"), count(usage, "cache_read_input_tokens")
    return Tokens(uncached, read, written - for_an_hour, for_an_hour, count(usage, "output_tokens"))


def _user_line(turn: TurnBuilder, line: Json, place: str) -> Iterator[Event]:
    content = mapping(line.get("message")).get("content")
    results = [block for block in mappings(content) if block.get("type") == "tool_result"]
    for result in results:
        call_id = label(result.get("tool_use_id"))
        turn.add_result(call_id, result.get("content"), bool(result.get("is_error")))
        if (call := turn.calls.get(call_id)) and call.outcome == "ok":
            _set_planning(turn, PLAN_SWITCHES.get(call.tool))
    if results or line.get("isMeta") or line.get("isCompactSummary") or content_text(content).startswith(NOT_PROMPTS):
        return
    yield from turn.flush()
    turn.context = replace(turn.context, folder=label(line.get("cwd"), 500))
    if "permissionMode" in line:
        _set_planning(turn, line["permissionMode"] == "plan")
    yield from turn.prompt(label(line.get("uuid")) or place, moment(line.get("timestamp"), turn.at))


def _set_planning(turn: TurnBuilder, planning: bool | None) -> None:
    if planning is not None:
        turn.context = replace(turn.context, planning=planning)
