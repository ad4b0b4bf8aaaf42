from collections.abc import Mapping
from typing import Any

from coach.events import FAMILIES, Event
from coach.rules.base import Advice, Episode, Rule, Tools


class ShellTests(Rule):
    """It never redirects: the shell is often the cheapest way to run tests."""

    name = "shell-tests"
    title = "Tests through the shell"
    principle = "Prefer the structured test tool to running tests in the shell."
    default_modes = dict.fromkeys(FAMILIES, "observe")
    patience = 50
    lapsed = None

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        if event.kind == "prompt" or self.followed(None, event):
            episode.clear()
            return None
        tool = _tool(tools)
        if not tool or not any(call.shell for call, _ in event.steps("test")):
            return None
        return Advice(f"You ran the tests in the shell. With {tool} you get structured results that you can query.")

    def followed(self, about: Any, event: Event) -> bool | None:
        runs = [step for _, step in event.steps("test")]
        return any(step.capability for step in runs) if runs else None

    def default_line(self, tools: Tools) -> str:
        return f"Use {_tool(tools)} by default to run tests." if _tool(tools) else self.principle


def _tool(tools: Tools) -> str:
    blq = tools.get("blq", "")
    return tools.get("run_tests") or ("`blq run test`" if blq == "blq" else blq and f"the {blq} tools")
