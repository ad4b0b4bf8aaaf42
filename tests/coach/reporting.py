import json

from coach.live import answer_hook
from tests.coach.payloads import batch, edit, miss, read


def send(payload, headers=None):
    """What the agent is told."""
    answer = answer_hook(json.dumps(payload).encode(), headers or {})
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def failing_session(key, heeds=True, **fields):
    """Two edits fail, and then the agent reads the file or tries once more."""
    turns = [miss(), miss(), read() if heeds else miss(), edit()]
    return [send(batch(each, session_id=key, **fields)) for each in turns][1]
