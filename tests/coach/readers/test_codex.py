import io
import json

import pytest
from django.utils import timezone

from coach.events import Tokens
from coach.readers.transcript import Transcript

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x\n+y\n*** End Patch"


def item(kind, id, **fields):
    return {"type": "response_item", "payload": {"type": kind, "call_id": id, **fields}}


def done(**item):
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": item}}


def counted(total, last):
    usage = {"input_tokens": last, "cached_input_tokens": 60, "output_tokens": 5}
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": usage}
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


def events(lines):
    return list(Transcript(io.BytesIO("\n".join(map(json.dumps, lines)).encode()), timezone.now()).events())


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
    prompt, first, second = events(ROLLOUT)
    assert (prompt.kind, first.model) == ("prompt", "gpt-5")
    assert [(call.acts[0].action, call.outcome) for call in first.calls] == [("read", "ok"), ("test", "failed")]
    assert [(call.path, call.failed_edit, call.cause) for call in second.calls] == [("/p/src/a.py", True, "not-found")]


SCRIPTED = [
    *ROLLOUT[:2],
    done(type="UserMessage"),
    item("custom_tool_call", "1", name="exec", input=f"await run(); await tools.apply_patch({json.dumps(PATCH)})"),
    {"type": "token_usage_record", "payload": {"usage": {"input_tokens": 100, "cached_input_tokens": 60}}},
    done(type="CommandExecution", id="a", command=["bash", "-lc", "cat a.py"], cwd="file:///p/my%20app", exit_code=0),
    done(type="FileChange", id="b", changes={"/p/b.py": {}}, status="declined"),
    done(type="McpToolCall", id="c", server="dev", tool="run_tests", arguments={}, status="failed"),
    item(
        "custom_tool_call_output", "1", output="Script failed\nScript error:\napply_patch verification failed: no match"
    ),
    counted(100, 100),
]


def test_what_a_script_did_is_its_calls():
    prompt, turn = events(SCRIPTED)
    assert (prompt.kind, turn.id, turn.tokens) == ("prompt", "1", Tokens(uncached=40, cache_read=60))
    assert [(call.acts[0].action, call.acts[0].path, call.outcome) for call in turn.calls] == [
        ("read", "/p/my app/a.py", "ok"),
        ("edit", "/p/b.py", "rejected"),
        ("test", "", "failed"),
        ("edit", "/p/src/a.py", "failed"),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (1, 2, 0), (1, 0, 2, 0)])
def test_a_count_of_tokens_goes_to_its_reply_wherever_it_stands(order):
    def reply(id, total, last):
        lines = counted(total, last), item("function_call", id, name="shell"), item("function_call_output", id)
        return [lines[place] for place in order]

    _, *turns = events([*ROLLOUT[:3], *reply("1", 100, 100), *reply("2", 300, 200)])
    assert [turn.tokens.uncached for turn in turns] == [40, 140]


def test_a_script_without_items_is_read_from_its_text():
    patch = json.dumps(PATCH.replace("+y", "+tools.Edit(y)"))
    code = f'await tools.exec_command({{"cmd": "cat a.py"}}); await tools.apply_patch({patch})'
    call = item("custom_tool_call", "1", name="exec", input=code)
    [turn] = events([ROLLOUT[0], call, item("custom_tool_call_output", "1", output="Script completed")])
    assert [(act.action, act.path) for _, act in turn.acts("read", "edit")] == [
        ("read", "/p/a.py"),
        ("edit", "/p/src/a.py"),
    ]
