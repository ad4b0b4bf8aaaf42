"""A made-up session for the first-run site. It goes through the real readers and rules, in a project of its own."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from coach.coaching import project_at
from coach.live import LiveEvent
from coach.models import Project
from coach.readers.neutral import ReportedCall, ReportedEvent

FOLDER = "/sample/invoice-parser"
# A turn is a list of calls: a tool, a path or a command, and the result where the call failed.
NOT_FOUND = "<tool_use_error>String to replace not found in file.</tool_use_error>"
TURNS: list[list[tuple[str, ...]]] = [
    [("Bash", "uv run pytest -q", "Exit code 1")],
    [("Read", "src/tokenizer.py")],
    [("Read", "src/parser.py")],
    [("Read", "src/totals.py")],
    [("Read", "src/currency.py"), ("Read", "src/rounding.py"), ("Read", "tests/test_totals.py")],
    [("Edit", "src/parser.py", NOT_FOUND)],
    [("Edit", "src/parser.py", NOT_FOUND)],
    [("Read", "src/parser.py")],
    [("Edit", "src/parser.py")],
    [("Edit", "src/totals.py"), ("Edit", "src/rounding.py")],
    [("Edit", "README.md")],
    [("Edit", "src/currency.py")],
    [("Edit", "tests/test_totals.py")],
    [("Bash", "uv run pytest -q")],
    [("Bash", "git add -A && git commit -m 'Round each line before adding it'")],
]


@transaction.atomic
def load_sample() -> None:
    project = Project.objects.locked(project_at(FOLDER, Project.Kind.SAMPLE).pk)
    if project.sessions.exists():
        return
    start = timezone.now() - timedelta(minutes=5)
    agent: dict[str, Any] = {"session": "sample", "project": FOLDER, "client": "claude-code", "model": "haiku (sample)"}
    agent["parallel"] = True
    LiveEvent(ReportedEvent(kind="prompt", **agent).read(start), project).record()
    for number, turn in enumerate(TURNS, 1):
        calls = [_call(f"sample-{number}-{position}", *call) for position, call in enumerate(turn)]
        LiveEvent(
            ReportedEvent(kind="turn", calls=calls, **agent).read(start + timedelta(seconds=9 * number)), project
        ).record()


def _call(id: str, tool: str, target: str, result: str = "") -> ReportedCall:
    return ReportedCall.model_validate(
        {"id": id, "tool": tool, "command" if tool == "Bash" else "path": target, "result": result}
    )
