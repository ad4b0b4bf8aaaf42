import io
import json

from django.utils import timezone

from coach.readers.transcript import Transcript

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x\n+y\n*** End Patch"


def item(kind, id, **fields):
    return {"type": "response_item", "payload": {"type": kind, "call_id": id, **fields}}


ROLLOUT = [
    {"type": "session_meta", "payload": {"id": "one", "cwd": "/p"}},
    {"type": "turn_context", "timestamp": "2026-01-01T00:00:00Z", "payload": {"model": "gpt-5"}},
    {"type": "event_msg", "payload": {"type": "user_message", "message": "Go"}},
    item("function_call", "1", name="shell", arguments=json.dumps({"command": ["bash", "-lc", "cat a.py"]})),
    item("function_call", "2", name="exec_command", arguments=json.dumps({"cmd": "npm test"})),
    item("function_call_output", "1", output=json.dumps({"output": "x", "metadata": {"exit_code": 0}})),
    item("function_call_output", "2", output="Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 1\n"),
    item("custom_tool_call", "3", name="apply_patch", input=PATCH),
    item("custom_tool_call_output", "3", output="apply_patch verification failed: Failed to find expected lines"),
]


def test_calls_made_before_a_result_are_one_turn():
    file = io.BytesIO("\n".join(map(json.dumps, ROLLOUT)).encode())
    prompt, first, second = Transcript(file, timezone.now()).events()
    assert (prompt.kind, first.model) == ("prompt", "gpt-5")
    assert [(call.acts[0].action, call.outcome) for call in first.calls] == [("read", "ok"), ("test", "failed")]
    assert [(call.path, call.failed_edit, call.cause) for call in second.calls] == [("/p/src/a.py", True, "not-found")]
