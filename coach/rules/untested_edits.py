import re
from collections.abc import Collection, Mapping
from typing import Any

from coach.events import Act, Event
from coach.rules.base import Advice, Episode, Rule, Threshold, Tools, file_key, mark

CODE = re.compile(
    r"\.(py[ix]?|ipynb|[cm]?[jt]sx?|vue|svelte|astro|go|rs|[ch](pp|xx)?|cc|hh|cu|mm?|cs|fs|vb|java|kt|scala|groovy"
    r"|clj[sc]?|rb|erb|php|pl|pm|swift|dart|lua|r|jl|exs?|heex|erl|hs|mli?|elm|zig|nim|sol|sql|sh|bash|zsh|ps1)$",
    re.IGNORECASE,
)
CONFIG_AS_CODE = re.compile(r"(\.config\.\w+|/\.\w+rc\.\w+|/docs?/conf\.py|/setup\.py|/config/\w+\.exs|/mix\.exs)$")
FILES_KEPT = 10


def is_code(path: str) -> bool:
    return bool(CODE.search(path)) and not CONFIG_AS_CODE.search(f"/{path}")


class UntestedEdits(Rule):
    name = "untested-edits"
    title = "Edits without a test run"
    principle = "Run the tests after every few edits, so that mistakes don't pile up."
    thresholds = {"edits": Threshold("Edits of code", 5)}
    patience = 5

    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        completing = ""
        for call in event.work:
            counted = False
            for act in call.acts:
                if _tries(act, episode.get("files", ())):
                    episode.clear()
                    completing = ""
                elif act.action == "edit" and call.outcome == "ok" and is_code(act.path) and not counted:
                    episode["edits"] = episode.get("edits", 0) + 1
                    if (file := file_key(act.path)) not in episode.setdefault("files", []):
                        episode["files"] = [*episode["files"], file][-FILES_KEPT:]
                    counted = True
                    mark(episode, event)
                    if episode["edits"] >= limits["edits"]:
                        completing = completing or call.id
        if not completing:
            return None
        how = f" with {tools['run_tests']}" if "run_tests" in tools else ""
        return Advice(
            f"{episode['edits']} edits of code without a test run. As soon as the change can run, run the tests{how}, "
            "or the code itself if it has none.",
            completing,
            episode["files"],
        )

    def followed(self, about: Any, event: Event) -> bool | None:
        return any(_tries(act, about or ()) for _, act in event.acts("test", "other")) or None


def _tries(act: Act, edited: Collection[str]) -> bool:
    """Whether it runs tests, or one of the edited files."""
    return act.action == "test" or (act.action == "other" and bool(act.path) and file_key(act.path) in edited)
