"""Carrying a stale iteration's change over to a new parent: a three-way merge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from experiments.optimizer import changes
from experiments.optimizer.merging import merge_text
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.request_parts import options_in, options_text, tools_text

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True)
class MergeConflict:
    places: list[str]


def reapply(
    old_parent: VersionSpec, old_candidate: VersionSpec, new_parent: VersionSpec
) -> VersionSpec | MergeConflict:
    """The result equals `new_parent` if that has the change already."""
    versions = old_parent, old_candidate, new_parent
    base, ours, theirs = map(changes.texts, versions)
    texts, clashes = _merge(base, ours, theirs)
    places = []
    for place in clashes:
        is_gone = place[1] is None and not (place in ours and place in theirs)
        merged = None if is_gone else merge_text(*(side.get(place, "") for side in (base, ours, theirs)))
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
        return MergeConflict(places)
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
