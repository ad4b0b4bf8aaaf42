from collections.abc import Mapping
from typing import Any

from coach.events import Event
from coach.rules.base import Advice, Episode, Rule, Threshold, Tools, file_key, mark


class SequentialReads(Rule):
    name = "sequential-reads"
    title = "Files read one at a time"
    principle = "When you need several files, read them all in one turn."
    thresholds = {"turns": Threshold("Turns in a row", 3, least=2)}
    patience = 5
    lapsed = None

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        if event.kind == "turn" and not event.work:
            return None
        file = _lone_read(event)
        if not file:
            episode.clear()
            return None
        # Paging through a file, or going back to one, starts the count again.
        earlier = episode.get("files", [])
        files = episode["files"] = [file] if file in earlier else [*earlier, file][-limits["turns"] :]
        if not (file in earlier and episode.get("fired")):
            mark(episode, event, latest=len(files))
        if len(files) < limits["turns"]:
            return None
        if "file_read_batch" in tools:
            remedy = f"{tools['file_read_batch']} reads several files in one call."
        elif "find_definitions" in tools:
            remedy = f"{tools['find_definitions']} may give you the overview in one call."
        elif event.parallel:
            remedy = "If you need more files, ask for them together, as parallel calls in one turn."
        else:
            remedy = "If you need more files, read them all in one call, as with `cat a.py b.py c.py` in the shell."
        text = f"The last {len(files)} turns each read one file, and each turn resends the context. {remedy}"
        return Advice(text, event.work[0].id, files)

    def followed(self, about: Any, event: Event) -> bool | None:
        reads = [act for _, act in event.acts("read")]
        if len(reads) > 1 or any(act.capability for act in reads) or event.did("semantic"):
            return True
        file = _lone_read(event)
        return False if file and file not in about else None

    def default_line(self, tools: Tools) -> str:
        batch = tools.get("file_read_batch")
        return f"Use {batch} by default to read files." if batch else self.principle


def _lone_read(event: Event) -> str:
    """The file, if reading it is all that the turn did."""
    work = event.work
    if not event.did("read"):
        return ""
    acts = {(act.action, act.path) for call in work for act in call.acts if act.action != "idle"}
    asked = sum(call.does("read", "search") for call in event.calls)
    if asked != 1 or len(work) != 1 or work[0].outcome != "ok" or len(acts) != 1:
        return ""
    act = next(act for act in work[0].acts if act.action != "idle")
    return file_key(act.path) if act.action == "read" and act.path and not act.checks_a_job else ""
