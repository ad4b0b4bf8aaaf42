from collections.abc import Mapping
from typing import Any

from coach.events import Event
from coach.rules.base import Advice, Episode, Rule, Threshold, Tools, file_key, mark


class AnalysisLoop(Rule):
    name = "analysis-loop"
    title = "Reading without editing"
    principle = "Once you know enough to make the most likely fix, make it, and let the tests tell you the rest."
    thresholds = {"turns": Threshold("Turns without an edit", 15, least=2)}
    # It is Opus that overdoes understanding. The smaller models gain from it. An unknown model may be Opus.
    default_modes = {"haiku": "observe", "sonnet": "observe", "opus": "suggest", "other": "suggest"}

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        edited = any(call.does("edit", "move") for call in event.calls)
        # A commit closes one piece of work, as a prompt opens one.
        if edited or event.kind == "prompt" or event.planning or event.did("git"):
            writes = edited or episode.get("writes", False)
            episode.clear()
            episode["writes"] = writes
            return None
        watching = _watches_a_job(episode, event)
        work = event.work
        # No payload says what a subagent may do, so it counts as read-only until it has edited something.
        if not work or watching or (event.agent and not episode.get("writes")):
            return None
        looks = [call for call in work if call.does("read", "search", "semantic")]
        reading = 2 * len(looks) >= len(work)
        turns = episode["turns"] = [*episode.get("turns", []), int(reading)][-limits["turns"] :]
        if not reading:
            return None
        mark(episode, event, latest=sum(turns))
        if len(turns) < limits["turns"] or 3 * sum(turns) < 2 * len(turns):
            return None
        return Advice(
            f"{len(turns)} turns of mostly reading and searching, with no edit. If the task calls for a change, "
            "make the one you are surest of, test it and adjust.",
            looks[-1].id,
        )

    def followed(self, about: Any, event: Event) -> bool | None:
        return event.did("edit", "move") or None


def _watches_a_job(episode: Episode, event: Event) -> bool:
    """Whether the turn waits, comes straight after a wait, or looks only at logs and at files read then."""
    waits = any(act.waits for call in event.calls for act in call.acts)
    if not (waits or event.work):
        return False
    watching = episode.pop("waited", False) or waits
    if waits:
        if episode.get("has_waited"):  # One wait may fall within a loop, but between two the agent checks on its job.
            episode.pop("turns", None)
        episode.update(waited=True, has_waited=True)
    for _, act in event.acts("read", "search"):
        # A search that comes with a wait may be of the whole project.
        is_watched = act.checks_a_job or (watching and act.action == "read")
        if is_watched and file_key(act.path) not in episode.setdefault("watched", []):
            episode["watched"] = [*episode["watched"], file_key(act.path)][-5:]
    if watching or "watched" not in episode:
        return watching
    files = {act.path and file_key(act.path) for _, act in event.acts("read", "search")}
    return bool(files) and files <= set(episode["watched"])
