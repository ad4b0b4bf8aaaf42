from collections.abc import Mapping
from typing import Any

from coach.events import FAMILIES, Event
from coach.rules.base import MODES, Advice, Episode, Rule, Tools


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
        if event.kind == "prompt" or any(event.steps("edit")) or _uses_jetsam(event):
            episode.clear()
        wanted = any(call.does("git") and (call.ran or event.kind == "intent") for call in event.calls)
        if not wanted or "jetsam" not in tools:
            return None
        how = '`jetsam save "description"`' if tools["jetsam"] == "jetsam" else f"The {tools['jetsam']} tools"
        return Advice(f"{how} can add and commit with plan tracking and a confirmation step, which git skips.")

    def followed(self, about: Any, event: Event) -> bool | None:
        if _uses_jetsam(event):
            return True
        return False if any(event.steps("git")) else None


def _uses_jetsam(event: Event) -> bool:
    return any(step.capability == "jetsam" for _, step in event.steps("other"))
