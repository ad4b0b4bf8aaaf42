"""Claude Code's hook payloads. Only PostToolBatch sees every call: a failed Edit reaches no other hook."""

from datetime import datetime
from uuid import uuid4

from coach.events import Call, Event, Kind
from coach.readers.calls import read_call
from coach.readers.loose import Json, label, mapping, mappings, text
from coach.readers.results import with_result
from experiments.errors import InputError

CLIENT = "claude-code"
KINDS: dict[str, Kind] = {
    "UserPromptSubmit": "prompt",
    "PreToolUse": "intent",
    "PostToolBatch": "turn",
    "Stop": "stop",
    "SubagentStop": "stop",
}


def read_hook(payload: Json, now: datetime) -> Event | None:
    """The event in a payload; None for a hook that the coach has no use for."""
    session, hook = label(payload.get("session_id")), text(payload.get("hook_event_name"))
    if not session or not hook:
        raise InputError("A hook payload is a JSON object with session_id and hook_event_name.")
    kind, folder = KINDS.get(hook), label(payload.get("cwd"), 500)
    calls: tuple[Call, ...] = ()
    if kind == "intent":
        calls = (_call(payload, folder),)
    elif kind == "turn":
        batch = mappings(payload.get("tool_calls"))
        calls = tuple(with_result(_call(item, folder), item.get("tool_response")) for item in batch)
    if not kind or (kind == "turn" and not calls):
        return None
    return Event(
        kind,
        (calls[0].id if calls else label(payload.get("prompt_id"))) or uuid4().hex,
        session,
        now,
        CLIENT,
        folder,
        agent=label(payload.get("agent_id")),
        agent_type=label(payload.get("agent_type")),
        model=label(payload.get("model")),
        planning=payload.get("permission_mode") == "plan",
        calls=calls,
        parallel=True,
    )


def hook_answer(suggestion: str, redirect: bool) -> Json:
    """Never "allow", which would skip the user's own permission prompt."""
    if redirect:
        output = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": suggestion}
    else:
        output = {"hookEventName": "PostToolBatch", "additionalContext": suggestion}
    return {"hookSpecificOutput": output} if suggestion else {}


def _call(item: Json, folder: str) -> Call:
    return read_call(item.get("tool_use_id"), item.get("tool_name"), mapping(item.get("tool_input")), folder)
