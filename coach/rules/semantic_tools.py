from collections.abc import Mapping
from typing import Any

from coach.events import SEMANTIC, Event
from coach.rules.base import Advice, Episode, Rule, Threshold, Tools, mark

USES = {
    "find_definitions": "lists the functions and classes of the codebase, with their locations",
    "code_structure": "outlines a file or package",
    "find_callers": "finds every call of a function",
    "find_imports": "shows what imports what",
}


class SemanticTools(Rule):
    """The whole session is one episode."""

    name = "semantic-tools"
    title = "Semantic tools never used"
    principle = "Find code with the semantic tools before you search or read file by file."
    thresholds = {"calls": Threshold("Calls, more than", 10), "lookups": Threshold("Reads and searches, more than", 5)}
    patience = 5

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        if episode.get("used"):
            return None
        lookups = [call for call in event.work if call.does("read", "search")]
        episode["calls"] = episode.get("calls", 0) + sum(call.ran for call in event.calls)
        episode["lookups"] = episode.get("lookups", 0) + len(lookups)
        episode["used"] = any(call.does("semantic") for call in event.calls)
        if episode["used"] or not lookups or not (capability := _best(tools)):
            return None
        mark(episode, event)
        if episode["calls"] <= limits["calls"] or episode["lookups"] <= limits["lookups"]:
            return None
        return Advice(
            f"{episode['lookups']} reads and searches so far, file by file. "
            f"{tools[capability]} {USES[capability]} in one call.",
            lookups[-1].id,
        )

    def followed(self, about: Any, event: Event) -> bool | None:
        return event.did("semantic") or None

    def default_line(self, tools: Tools) -> str:
        capability = _best(tools)
        return f"Use {tools[capability]} by default to find code." if capability else self.principle


def _best(tools: Tools) -> str:
    return next((capability for capability in SEMANTIC if capability in tools), "")
