"""Differences between two texts, as lines of HTML."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

register = template.Library()

CONTEXT = 2
WORDS = re.compile(r"\n|[^\S\n]+|\w+|.")
WORDS_WITH_SPACE = re.compile(r"\w+ ?|\S ?|\s")
# Letters and marks that are drawn as nothing: fillers, the blank of braille, joiners and variation selectors.
BLANKS = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Matching takes quadratic time at worst. Past this many pairs, a block is shown as replaced whole.
MAX_PAIRS = 1_000_000


@dataclass(frozen=True)
class DiffLine:
    kind: str  # same, added, removed or skipped
    html: SafeString


@register.inclusion_tag("partials/diff.html")
def word_diff(before: str, after: str) -> dict[str, Any]:
    return {"lines": list(changed_lines(before, after))}


def changed_lines(before: str, after: str) -> Iterator[DiffLine]:
    old, new = (text.split("\n") if text else [] for text in (before, after))
    shown = 0
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        yield from _skipped(group[0][1] - shown)
        for change, old_start, shown, new_start, new_end in group:
            if change == "equal":
                yield from (DiffLine("same", _visible(line)) for line in old[old_start:shown])
            else:
                yield from _replaced(old[old_start:shown], new[new_start:new_end])
    yield from _skipped(len(old) - shown)


def side_by_side(before: str, after: str) -> tuple[SafeString, SafeString]:
    """Two answers in full, each with the words marked that the other lacks."""
    if before == after:
        return _visible(before), _visible(after)
    old, new = WORDS_WITH_SPACE.findall(before), WORDS_WITH_SPACE.findall(after)
    old_words, new_words = ([word.rstrip(" ") or word for word in side] for side in (old, new))
    kept = SequenceMatcher(None, old_words, new_words).get_matching_blocks()
    return _marked(old, [(b.a, b.size) for b in kept], "del"), _marked(new, [(b.b, b.size) for b in kept], "ins")


def _visible(text: str) -> SafeString:
    """Escaped, with the characters that a model reads and a reviewer wouldn't see spelled out."""

    def spelled(found: re.Match[str]) -> str:
        hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Zl", "Zp", "Zs") or BLANKS.match(found[0])
        return f'<span class="unseen">U+{ord(found[0]):04X}</span>' if hidden else found[0]

    return mark_safe(re.sub(r"[^\t\n -~]", spelled, escape(text)))


def _skipped(count: int) -> Iterator[DiffLine]:
    if count:
        yield DiffLine("skipped", escape(f"{count} unchanged line{'s' * (count != 1)}"))


def _replaced(old_lines: list[str], new_lines: list[str]) -> Iterator[DiffLine]:
    old, new = WORDS.findall("\n".join(old_lines)), WORDS.findall("\n".join(new_lines))
    kept = []
    if len(old) * len(new) <= MAX_PAIRS:
        blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
        # A space that two rewritten phrases happen to share would only chop them up.
        kept = [block for block in blocks if "".join(old[block.a : block.a + block.size]).strip()]
    if old_lines:
        yield from _lines("removed", _marked(old, [(block.a, block.size) for block in kept], "del"))
    if new_lines:
        yield from _lines("added", _marked(new, [(block.b, block.size) for block in kept], "ins"))


def _marked(words: list[str], kept: list[tuple[int, int]], tag: str) -> SafeString:
    html, done = "", 0
    for start, size in [*kept, (len(words), 0)]:
        changed = "".join(words[done:start]).split("\n")
        html += "\n".join(f"<{tag}>{_visible(part)}</{tag}>" if part else "" for part in changed)
        done = start + size
        html += _visible("".join(words[start:done]))
    return mark_safe(html)


def _lines(kind: str, html: SafeString) -> Iterator[DiffLine]:
    return (DiffLine(kind, mark_safe(line)) for line in html.split("\n"))
