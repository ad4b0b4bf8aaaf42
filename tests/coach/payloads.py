"""Calls and events in the shapes that Claude Code sends and writes."""

import json
from datetime import UTC, datetime
from itertools import count

from coach.readers.claude_hooks import read_hook

FOLDER = "/home/dev/project"
NOT_FOUND = "<tool_use_error>String to replace not found in file.\nString: x</tool_use_error>"
SEVERAL = "<tool_use_error>Found 2 matches of the string to replace, but replace_all is false.</tool_use_error>"
NOT_READ = "<tool_use_error>File has not been read yet. Read it first before writing to it.</tool_use_error>"
REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
CANCELLED = "<tool_use_error>Sibling tool call errored</tool_use_error>"
# At claude-opus-4-5's list prices: $5, $0.50, $6.25 and $25 a million.
USAGE = {
    "input_tokens": 2_000,
    "cache_read_input_tokens": 100_000,
    "cache_creation_input_tokens": 2_400,
    "output_tokens": 1_000,
}
TURN_DOLLARS = 0.01 + 0.05 + 0.015 + 0.025
_ids = count()


def call(tool, result="ok", **arguments):
    return {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"toolu_{next(_ids)}", "tool_response": result}


def read(name="a.py"):
    return call("Read", "1\tx = 1", file_path=f"{FOLDER}/{name}")


def edit(name="a.py", result="The file a.py has been updated successfully."):
    return call("Edit", result, file_path=f"{FOLDER}/{name}", old_string="x", new_string="y")


def miss(name="a.py"):
    return edit(name, NOT_FOUND)


def bash(command, result="ok"):
    return call("Bash", result, command=command)


def hook(name, **fields):
    return {"session_id": "one", "cwd": FOLDER, "model": "claude-haiku-4-5", "hook_event_name": name, **fields}


def batch(*calls, **fields):
    return hook("PostToolBatch", tool_calls=list(calls), **fields)


def event_of(payload):
    return read_hook(payload, datetime.now(UTC))


def transcript(turns, session="one", usage=None, day="2026-03-01", **fields):
    """Each turn is a list of calls, or the text of a prompt."""
    lines = []
    for number, turn in enumerate(turns):
        at = f"{day}T{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}Z"
        head = {"sessionId": session, "cwd": FOLDER, "timestamp": at, "uuid": f"u{number}", **fields}
        if isinstance(turn, str):
            lines.append({**head, "type": "user", "message": {"content": turn}})
            continue
        for each in turn:
            use = {
                "type": "tool_use",
                "id": each["tool_use_id"],
                "name": each["tool_name"],
                "input": each["tool_input"],
            }
            message = {"id": f"m{number}", "model": "claude-opus-4-5", "content": [use]}
            lines.append({**head, "type": "assistant", "message": message | ({"usage": usage} if usage else {})})
        for each in turn:
            result = {"type": "tool_result", "tool_use_id": each["tool_use_id"], "content": each["tool_response"]}
            lines.append({**head, "type": "user", "message": {"content": [result]}})
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()
