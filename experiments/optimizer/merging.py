"""A three-way merge of prompts: by lines, and by sentences where both sides changed the same lines."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

AFTER_LINES = r"(?<=\n)"
AROUND_SENTENCES = r"(\n|(?<=[.!?])[ \t]+|(?<=[。！？]))"


class Clash(Exception):
    pass


def merge_text(base: str, ours: str, theirs: str) -> str | None:
    """None if the two changes can't both be made."""
    try:
        merged = _merge([f"{text}\n" if text else "" for text in (base, ours, theirs)], AFTER_LINES, at_end=True)
    except Clash:
        return None
    return merged.strip("\n") if _adds_up(*map(_sentences, (base, ours, theirs, merged))) else None


def _merge(texts: list[str], boundary: str, at_end: bool) -> str:
    from merge3 import Merge3

    base, ours, theirs = (_split(text, boundary) for text in texts)
    matcher: Any = partial(SequenceMatcher, autojunk=False)
    groups: list[Any] = list(Merge3(base, ours, theirs, sequence_matcher=matcher).merge_groups())
    return "".join(
        _settle(sides, boundary, at_end and place == len(groups)) if kind == "conflict" else "".join(sides[0])
        for place, (kind, *sides) in enumerate(groups, 1)
    )


def _settle(sides: list[Sequence[str]], boundary: str, at_end: bool) -> str:
    """The library reports any two changes that touch. In a prompt, most of those agree."""
    base, ours, theirs = sides
    for one, other in ((ours, theirs), (theirs, ours)):
        rest = iter(one)
        if (not base or _sentences("".join(other))) and all(part in rest for part in other):
            return "".join(one)  # It is a later draft of the same edit.
    for one, other in ((ours, theirs), (theirs, ours)):
        if base and one[: len(base)] == base:  # It only adds after what the other changed, or before it.
            return "".join([*other, *one[len(base) :]])
        if base and one[-len(base) :] == base:
            return "".join([*one[: -len(base)], *other])
    if boundary == AFTER_LINES:
        return _merge(["".join(side) for side in sides], AROUND_SENTENCES, at_end)
    if base or not at_end:
        raise Clash
    # Two additions at the end are separate advice. Elsewhere their order may matter.
    shared = "".join(part for part, _ in takewhile(lambda pair: eq(*pair), zip(ours, theirs, strict=False))).rstrip()
    own = "".join(ours).removeprefix(shared)
    return "".join(theirs) + (re.sub(r"^\s", "", own) if shared else own)


def _adds_up(base: Counter[str], ours: Counter[str], theirs: Counter[str], merged: Counter[str]) -> bool:
    """A merge can't see a move, so it would bring back what the other side deleted, or repeat what both added."""
    for sentence in ours | theirs | merged:
        changes = ours[sentence] - base[sentence], theirs[sentence] - base[sentence]
        if merged[sentence] != base[sentence] + max(0, *changes) + min(0, *changes):
            return False
    return True


def _split(text: str, boundary: str) -> list[str]:
    return [part for part in re.split(boundary, text) if part]


def _sentences(text: str) -> Counter[str]:
    return Counter(part.strip() for part in _split(text, AROUND_SENTENCES) if re.search(r"\w", part))
