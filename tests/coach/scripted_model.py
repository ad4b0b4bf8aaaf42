"""A model on loopback that makes the tool calls it is told to, for the real `claude` client."""

import json
import os

from tests.mock_model import Fault, MockModel

USAGE = {"input_tokens": 100, "output_tokens": 20}


def scripted(*calls):
    """One call a turn, each a tool's name and its input, and then a last word."""

    def reply(body):
        turn = sum(message["role"] == "assistant" for message in body["messages"])
        return _tool_use(turn, body["model"], *calls[turn]) if turn < len(calls) else "Done."

    return MockModel(reply)


def heeding(until_told, then):
    """Repeats one call until the coach speaks, three times at most, and only then makes the others."""

    def reply(body):
        messages = body["messages"]
        turn = sum(message["role"] == "assistant" for message in messages)
        told = next((place for place, message in enumerate(messages) if "[kibitzer]" in json.dumps(message)), None)
        if told is None:
            return _tool_use(turn, body["model"], *until_told) if turn < 3 else "I give up."
        since = sum(message["role"] == "assistant" for message in messages[told:])
        return _tool_use(turn, body["model"], *then[since]) if since < len(then) else "Done."

    return MockModel(reply)


def client_environment(mock, home):
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
    return {"HOME": str(home), "PATH": os.environ["PATH"], **quiet, **mock.env}


def _tool_use(turn, model, name, arguments):
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": model, "content": []}
    block = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": {}}
    events = {
        "message_start": {"message": {**message, "usage": USAGE}},
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {
            "index": 0,
            "delta": {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        },
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "tool_use"}, "usage": USAGE},
        "message_stop": {},
    }
    stream = "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events.items())
    return Fault(200, stream, {"Content-Type": "text/event-stream"})


def replace(path, old, new="y"):
    return "Edit", {"file_path": str(path), "old_string": old, "new_string": new}


def suggestions_in(mock):
    """How many each request holds."""
    return [json.dumps(body["messages"]).count("[kibitzer]") for body in mock.requests]
