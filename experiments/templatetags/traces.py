"""What the templates of traces need beyond the trace itself."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import click
from django import template
from django.utils.safestring import SafeString, mark_safe

from experiments.metric import Metric, unweighted_spending
from experiments.templatetags.diffs import DiffLine

register = template.Library()

MAX_HIGHLIGHTED = 20_000


def _highlighted(source: str) -> list[SafeString]:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers.python import PythonLexer
    from pygments.lexers.special import TextLexer

    lexer = (PythonLexer if len(source) <= MAX_HIGHLIGHTED else TextLexer)(stripnl=False)
    html = highlight(source.rstrip(), lexer, HtmlFormatter(nowrap=True))
    return [mark_safe(line) for line in html.removesuffix("\n").split("\n")]


def _revised(before: Sequence[SafeString], after: Sequence[SafeString]) -> Iterator[DiffLine]:
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if change != "equal":
            yield from (DiffLine("removed", line) for line in before[old_start:old_end])
        yield from (DiffLine("same" if change == "equal" else "added", line) for line in after[new_start:new_end])


@register.inclusion_tag("partials/diff.html")
def python_code(source: str, before: str = "") -> dict[str, Any]:
    """All of the source, highlighted, with the lines that differ from `before` marked."""
    lines = _highlighted(source)
    return {"lines": list(_revised(_highlighted(before) if before else lines, lines)), "code": True}


@register.simple_tag
def split_witnesses(rows: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """A round's news, trouble first, apart from the frozen witnesses that still hold."""
    holding = [row for row in rows if row["state"] == "frozen" and not row["failing"]]
    new = [row for row in rows if row["state"] != "frozen" or row["failing"]]
    return {"new": sorted(new, key=lambda row: row["state"] == "agreed"), "holding": holding}


@register.filter
def with_previous(items: Sequence[Any] | None) -> list[tuple[Any, Any]]:
    return list(zip([None, *(items or ())], items or (), strict=False))


@register.filter
def pairs(mapping: dict[str, Any] | None) -> list[tuple[str, Any]]:
    """In a fixed order, which PostgreSQL doesn't keep, and safe for a key named `items`."""
    return sorted((mapping or {}).items())


@register.filter
def telling(metrics: dict[str, float], weights: Mapping[str, Metric]) -> list[tuple[str, float]]:
    """A trace's heading has its tokens, cost and time, so those are repeated only where they are in the score."""
    repeated = unweighted_spending(weights)
    return [(name, value) for name, value in pairs(metrics) if name not in repeated]


@register.filter
def shell(command: Sequence[str]) -> str:
    return shlex.join(command)


@register.filter
def uncoloured(output: str) -> str:
    return click.unstyle(output)


@register.filter
def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
