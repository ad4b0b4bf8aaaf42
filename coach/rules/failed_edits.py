import posixpath
from collections.abc import Mapping
from typing import Any

from coach.events import Cause, Event
from coach.rules.base import Advice, Episode, Rule, Threshold, Tools, file_key, mark

REMEDIES: dict[Cause, str] = {
    "not-found": "The text to replace was not found: it may differ in whitespace, or the file may have changed. "
    "Read the file again and copy the text exactly.",
    "several-matches": "The text to replace has several matches. Include enough of the surrounding lines to make it "
    "unique, or replace all occurrences if that is what you mean.",
    "not-read": "The file has not been read in its current state. Read it first, then edit.",
    "no-file": "There is no file at that path. Search for the right path before editing again.",
    "": "Read the error and the file's current content before trying again.",
}


class FailedEdits(Rule):
    name = "failed-edits"
    title = "Failed edits on one file"
    principle = "Read a file just before you edit it, and copy the text to replace exactly, with enough context."
    thresholds = {"failures": Threshold("Failed edits in a row", 2)}

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        advice = None
        for call in event.work if event.did("edit") else ():
            files = [act.path and file_key(act.path) for act in call.acts if act.action == "edit"]
            # What happens to other files later in the turn ends the episode, but doesn't take the advice back.
            if advice and files and advice.about["file"] not in files:
                episode["file"] = ""
            elif files and call.outcome == "ok":
                advice = None
                episode.clear()
            elif call.failed_edit and files[0]:
                if episode.get("file") != files[0] and not advice:
                    episode.clear()
                episode.update(file=files[0], failures=episode.get("failures", 0) + 1)
                mark(episode, event)
                if episode["failures"] >= limits["failures"] and not episode.get("fired"):
                    name = posixpath.basename(call.path) or "this file"
                    text = f"{episode['failures']} edits of {name} failed in a row. {REMEDIES[call.cause]}"
                    advice = Advice(text, advice.call if advice else call.id, {"file": files[0], "cause": call.cause})
        return advice

    def followed(self, about: Any, event: Event) -> bool | None:
        for call, act in event.acts("read", "search", "edit"):
            same_file = file_key(act.path) == about["file"]
            if act.action == "edit" and same_file:
                # Several matches are mended in the edit itself; every other cause needs a look first.
                return about["cause"] == "several-matches" and call.outcome == "ok"
            if act.action != "edit" and (same_file or about["cause"] == "no-file"):
                return True
        return None
