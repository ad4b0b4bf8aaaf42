from collections.abc import Mapping
from typing import Any

from coach.events import Event
from coach.rules.base import Advice, Episode, Rule, Threshold, Tools


class AnalysisLoop(Rule):
    name = "analysis-loop"
    title = "Reading without editing"
    principle = "Once you know enough to make the most likely fix, make it, and let the tests tell you the rest."
    thresholds = {"turns": Threshold("Turns without an edit", 15, least=2)}
    # It is Opus that overdoes understanding. The smaller models gain from it. An unknown model may be Opus.
    default_modes = {"haiku": "observe", "sonnet": "observe", "opus": "suggest", "other": "suggest"}

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        edited = any(call.does("edit") for call in event.calls)
        # A commit closes one piece of work, as a prompt opens one.
        if edited or event.kind == "prompt" or event.planning or any(event.acts("git")):
            writes = edited or episode.get("writes", False)
            episode.clear()
            episode["writes"] = writes
            return None
        work = event.work
        # No payload says what a subagent may do, so it counts as read-only until it has edited something.
        if not work or event.continued or (event.agent and not episode.get("writes")):
            return None
        reading = 2 * sum(call.does("read", "search", "semantic") for call in work) >= len(work)
        turns = episode["turns"] = [*episode.get("turns", []), int(reading)][-limits["turns"] :]
        if not reading or len(turns) < limits["turns"] or 3 * sum(turns) < 2 * len(turns):
            return None
        return Advice(
            f"{len(turns)} turns of mostly reading and searching, with no edit. If the task calls for a change, "
            "make the one you are surest of, test it and adjust."
        )

    def followed(self, about: Any, event: Event) -> bool | None:
        return any(event.acts("edit")) or None
