"""Work done through the shell for which the agent has a better tool."""

from collections.abc import Mapping
from typing import Any

from coach.events import FAMILIES, Event
from coach.rules.base import MODES, Advice, Episode, Rule, Tools, mark


class ShellGit(Rule):
    """The add, commit and push of one change are one episode."""

    name = "shell-git"
    title = "git through the shell"
    principle = "Commit and push with jetsam, which tracks the plan and asks for confirmation."
    modes = MODES
    default_modes = dict.fromkeys(FAMILIES, "observe")
    patience = 50
    lapsed = None

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        if episode and (event.kind == "prompt" or event.did("edit") or _uses_jetsam(event)):
            episode.clear()
        if "jetsam" not in tools:
            return None
        wanted = [call for call in event.calls if call.does("git") and (call.ran or event.kind == "intent")]
        if not wanted:
            return None
        mark(episode, event)
        how = '`jetsam save "description"`' if tools["jetsam"] == "jetsam" else f"The {tools['jetsam']} tools"
        text = f"{how} can add and commit with plan tracking and a confirmation step, which git skips."
        return Advice(text, wanted[0].id)

    def followed(self, about: Any, event: Event) -> bool | None:
        if _uses_jetsam(event):
            return True
        return False if event.did("git") else None


def _uses_jetsam(event: Event) -> bool:
    return any(act.capability == "jetsam" for _, act in event.acts("other"))


class ShellTests(Rule):
    """It never redirects: the shell is often the cheapest way to run tests."""

    name = "shell-tests"
    title = "Tests through the shell"
    principle = "Prefer the structured test tool to running tests in the shell."
    default_modes = dict.fromkeys(FAMILIES, "observe")
    patience = 50
    lapsed = None

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        tool = _tool(tools)
        if not (tool or episode) or event.kind == "prompt" or self.followed(None, event):
            episode.clear()
            return None
        runs = [call for call, _ in event.acts("test") if call.shell]
        if not tool or not runs:
            return None
        mark(episode, event)
        text = f"You ran the tests in the shell. With {tool} you get structured results that you can query."
        return Advice(text, runs[0].id)

    def followed(self, about: Any, event: Event) -> bool | None:
        runs = [act for _, act in event.acts("test")]
        return any(act.capability for act in runs) if runs else None

    def default_line(self, tools: Tools) -> str:
        return f"Use {_tool(tools)} by default to run tests." if _tool(tools) else self.principle


def _tool(tools: Tools) -> str:
    blq = tools.get("blq", "")
    return tools.get("run_tests") or ("`blq run test`" if blq == "blq" else blq and f"the {blq} tools")
