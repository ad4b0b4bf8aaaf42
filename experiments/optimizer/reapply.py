"""Carrying a stale iteration's change over to a new parent: a three-way merge, line by line."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

from experiments.optimizer import changes
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.request_parts import options_in, options_text, tools_text

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Conflict:
    places: list[str]


class Edit(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]


def reapply(old_parent: VersionSpec, old_candidate: VersionSpec, new_parent: VersionSpec) -> VersionSpec | Conflict:
    """The result equals `new_parent` if that has the change already."""
    versions = old_parent, old_candidate, new_parent
    base, ours, theirs = map(changes.texts, versions)
    texts, clashes = _merge(base, ours, theirs)
    places = []
    for place in clashes:
        is_gone = place[1] is None and not (place in ours and place in theirs)
        merged = None if is_gone else _merge_lines(*(side.get(place, "") for side in (base, ours, theirs)))
        if merged is None:
            places.append(changes.place(*place))
        else:
            texts[place] = merged
    hyperparameters, clashing = _merge(*(version.hyperparameters for version in versions))
    models, roles = _merge(*(version.models for version in versions))
    tools, clashing_tools = _merge(*map(changes.bare_tools, versions))
    options, clashing_options = _merge(*(options_in(version.request) for version in versions))
    places += [f"tool {name}" for name in clashing_tools] + [f"request option {name}" for name in clashing_options]
    places += [f"hyperparameter {name}" for name in clashing] + [f"model {role}" for role in roles]
    places += [changes.place(name, category) for name, category in texts if (name, None) not in texts and category]
    if places:
        return Conflict(places)
    merged_parent = replace(new_parent, tools=tools_text(tools.values()), request=options_text(options))
    return replace(changes.with_texts(merged_parent, texts), hyperparameters=hyperparameters, models=models)


def _merge(
    base: Mapping[Key, Value], ours: Mapping[Key, Value], theirs: Mapping[Key, Value]
) -> tuple[dict[Key, Value], list[Key]]:
    """Also returns the keys that the two sides changed in different ways."""
    merged, clashes = dict(theirs), []
    for key in {**base, **ours}:
        if ours.get(key) in (base.get(key), theirs.get(key)):
            continue
        if theirs.get(key) != base.get(key):
            clashes.append(key)
        elif key in ours:
            merged[key] = ours[key]
        else:
            del merged[key]
    return merged, clashes


def _merge_lines(base: str, ours: str, theirs: str) -> str | None:
    lines = base.splitlines()
    their_edits = _edits(lines, theirs)
    our_edits = [edit for edit in _edits(lines, ours) if not any(_includes(other, edit) for other in their_edits)]
    if any(_clash(edit, other, len(lines)) for edit in our_edits for other in their_edits):
        return None
    # From the end backwards, so that the line numbers stay true. Where both appended, ours comes last.
    for edit in sorted(our_edits + their_edits, key=lambda edit: (edit.start, edit.end), reverse=True):
        lines[edit.start : edit.end] = edit.lines
    return "\n".join(lines).strip("\n")


def _edits(lines: list[str], text: str) -> list[Edit]:
    new = text.splitlines()
    steps = SequenceMatcher(None, lines, new, autojunk=False).get_opcodes()
    return [Edit(start, end, tuple(new[first:last])) for kind, start, end, first, last in steps if kind != "equal"]


def _includes(theirs: Edit, ours: Edit) -> bool:
    both_insert = ours.start == ours.end == theirs.start == theirs.end
    return ours == theirs or (both_insert and "\n".join(["", *ours.lines, ""]) in "\n".join(["", *theirs.lines, ""]))


def _clash(one: Edit, other: Edit, length: int) -> bool:
    if one.start == one.end == other.start == other.end:
        return one.start != length  # Two additions at the end are separate advice. Elsewhere their order may matter.
    return one.start < other.end and other.start < one.end
