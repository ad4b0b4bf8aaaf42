"""A change as an edit that can be applied with or without the others."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches
from itertools import groupby
from typing import Any

from experiments.optimizer import changes
from experiments.pipelines.folder import tidy
from experiments.pipelines.prompts import HyperparameterValue, VersionSpec

MOST_PARTS = 6
SENTENCE_END = re.compile(r"(?<=[.!?]) +|(?<=。)|\n")
WHOLE_SENTENCES = re.compile(r"(?:[-*•] )?[^\W\d_a-z].*[.!?。][\"'”’)]?")


@dataclass(frozen=True)
class Patch:
    """Replaces a passage that occurs once. With no passage, it adds to the end."""

    name: str
    category: str | None
    passage: str
    wording: str


@dataclass(frozen=True)
class Edit:
    patches: tuple[Patch, ...]
    settings: dict[str, HyperparameterValue] = field(default_factory=dict)

    @classmethod
    def between(cls, parent: VersionSpec, candidate: VersionSpec) -> "Edit":
        before = changes.texts(parent)
        patches = [
            Patch(*place, passage, wording)
            for place, text in changes.changed(parent, candidate).items()
            for passage, wording in _differences(before.get(place, ""), tidy(text))
        ]
        values = candidate.hyperparameters.items()
        return cls(tuple(patches), {name: value for name, value in values if value != parent.hyperparameters.get(name)})

    @property
    def only_adds(self) -> bool:
        """Then it fits beside any other edit."""
        return not (self.settings or any(patch.passage for patch in self.patches))

    def parts(self) -> list["Edit"]:
        """The pieces of advice that it adds, where each can stand alone. One that rewords anything has none."""
        added = {patch: _added(patch) for patch in self.patches}
        if self.settings or None in added.values():
            return []
        lines = [replace(patch, passage="", wording=line) for patch, new in added.items() for line in new or ()]
        stand_alone = all(WHOLE_SENTENCES.fullmatch(line.wording) and "{%" not in line.wording for line in lines)
        parts = [Edit((line,)) for line in lines]
        return parts if stand_alone and len(parts) <= MOST_PARTS and parts != [self] else []

    def touches(self, category: str) -> bool:
        return bool(self.settings) or any(patch.category in (None, category) for patch in self.patches)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = []
        for patch in self.patches:
            lines.append(f"@@ {changes.place(patch.name, patch.category)}")
            for sign, text in (("-", patch.passage), ("+", patch.wording)):
                lines += [sign + line for line in text.splitlines()]
        for name, value in self.settings.items():
            lines += [f"@@ hyperparameter {name}", f"+{value}"]
        return "\n".join(lines)


def _added(patch: Patch) -> list[str] | None:
    """Its new sentences, by line, unless it rewords old ones. A model often writes a whole template out to add one."""
    old = set(SENTENCE_END.split(patch.passage))
    lines = [SENTENCE_END.split(line) for line in patch.wording.split("\n")]
    lost = old.difference(*lines, [""])
    runs = [list(run) for line in lines for is_old, run in groupby(line, old.__contains__) if not is_old]
    rewords = len(lost) > len(old) / 2 or any(get_close_matches(each, lost) for run in runs for each in run)
    return None if rewords else [" ".join(run) for run in runs if any(run)]


def apply_edits(start: VersionSpec, edits: Mapping[int, Edit]) -> tuple[VersionSpec, list[int]]:
    """Also returns the edits that fitted. One doesn't where what it changes is missing, or already changed."""
    texts = changes.texts(start)
    settings: dict[str, HyperparameterValue] = {}
    fitted = []
    for number, edit in edits.items():
        patched = _patched(texts, edit)
        if patched is not None and settings.keys().isdisjoint(edit.settings):
            texts, settings = patched, settings | edit.settings
            fitted.append(number)
    return replace(changes.with_texts(start, texts), hyperparameters=start.hyperparameters | settings), fitted


def _patched(texts: dict[changes.Place, str], edit: Edit) -> dict[changes.Place, str] | None:
    texts = dict(texts)
    for patch in edit.patches:
        old = texts.get(place := (patch.name, patch.category), "")
        if old.count(patch.passage or patch.wording) != bool(patch.passage):
            return None
        new = old.replace(patch.passage, patch.wording) if patch.passage else f"{old}\n\n{patch.wording}".lstrip("\n")
        texts[place] = new.rstrip()
    return texts


def _differences(old: str, new: str) -> list[tuple[str, str]]:
    """Pairs of a passage and its new wording. The whole text, where smaller passages wouldn't give the new one."""
    if not old or new.startswith(f"{old}\n"):
        pairs = [("", new.removeprefix(old).lstrip("\n"))]
    else:
        pairs = list(_changed_passages(old.split("\n"), new.split("\n")))
    patched = _patched({("", None): old}, Edit(tuple(Patch("", None, *pair) for pair in pairs)))
    is_faithful = patched is not None and patched["", None].split() == new.split() and all(map(any, pairs))
    return pairs if is_faithful else [(old, new)]


def _changed_passages(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    for kind, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        # An insertion or a deletion is held in place by a line beside it.
        lead, trail = (0, 0) if kind == "replace" else (1, 0) if start and old[start - 1].strip() else (0, 1)
        if kind != "equal":
            yield "\n".join(old[start - lead : end + trail]), "\n".join(new[first - lead : last + trail])
