"""Placeholders: how a template names a case's columns, and how they are filled."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from experiments.errors import InputError, suggestion
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text, column_key, reach, steps

NEVER_PLACEHOLDERS = ("expected", "split")
EVERY_PLACEHOLDER = "*"
# Literal braces are written as in Jinja, so that text which was fine without an escape (C:\{{folder}}) stays so.
MARK = re.compile(
    r"\{%\s*raw\s*%\}(?P<raw>.*?)(?P<end>\{%\s*endraw\s*%\}|\Z)"
    r"|\{\{ *(?P<quote>['\"])(?P<literal>[{}%#]+)(?P=quote) *\}\}"
    r"|\{\{[ \t]*(?P<name>\w(?:[\w .-]*\w)?(?:\[\d+\](?:\.\w+)*)*)[ \t]*\}\}",
    re.DOTALL,
)
FOREIGN = {
    "a Jinja or Liquid tag": re.compile(r"\{%[-+]?\s*[a-z]+\b[^%]{0,500}(?:%[^%}]{1,200})?%\}"),
    "a Jinja comment": re.compile(r"\{#-?\s[^#]{0,2000}#\}"),
    "a Handlebars or Mustache tag": re.compile(r"\{\{~?\s*(?:[#/^][a-zA-Z_]|[>&] ?[a-zA-Z_]|!)[^{}]{0,500}\}\}"),
    "a filter": re.compile(r"\{\{-?\s*[a-zA-Z_][^{}|:\n]{0,100}\|\s*[a-z_]{2}[^{}\n]{0,200}\}\}"),
}
BRACED = re.compile(r"\{\{([^{}]{1,200})\}\}")
OPERAND = re.compile(r"[-~$.\s]*(?:\w+\()*(\w+)\b(?!\s*:)")
KEEP_AS_TEXT = "If it is meant as text, put it between {% raw %} and {% endraw %}."


def placeholders(template: str) -> set[str]:
    return {match["name"] for match in MARK.finditer(template) if match["name"]}


def input_columns(problem: ProblemSpec) -> dict[str, str]:
    """What a prompt may be filled from."""
    columns = {column_key(name): as_text(value) for name, value in problem.data.items()}
    return {"id": problem.name, "category": problem.category} | {
        name: text for name, text in columns.items() if name not in NEVER_PLACEHOLDERS
    }


def expected_text(problem: ProblemSpec) -> str:
    return as_text(problem.data.get("expected"))


def fill(template: str, columns: Mapping[str, str]) -> str:
    """In one pass, so that braces in a value stay text. Placeholders with no column are left as they are."""

    def filled(match: re.Match[str]) -> str:
        if not match["name"]:
            return match["literal"] or match["raw"]
        value = _value(column_key(match["name"]), columns)
        return match[0] if value is None else value

    return MARK.sub(filled, template)


def used_columns(template: str, columns: Mapping[str, str]) -> dict[str, str]:
    """The values that the template would be filled with."""
    keys = sorted(map(column_key, placeholders(template)))
    return {key: value for key in keys if (value := _value(key, columns)) is not None}


def check_syntax(place: str, template: str) -> None:
    """Other tools' template languages would reach the model as written."""
    if any(match["raw"] is not None and not match["end"] for match in MARK.finditer(template)):
        raise InputError(f"{place} has a {{% raw %}} with no {{% endraw %}} after it.")
    rest = MARK.sub("_", template)
    for kind, pattern in FOREIGN.items():
        if found := pattern.search(rest):
            raise InputError(
                f"{place} has {found[0][:80]}, which is {kind}. Kibitzer fills only plain placeholders, such as "
                f"{{{{name}}}} and {{{{user.city}}}}, so put the finished text in a column. {KEEP_AS_TEXT}"
            )


def check_columns(place: str, template: str, problems: Sequence[ProblemSpec], exempt: Collection[str] = ()) -> None:
    """`exempt` names the placeholders that something else fills."""
    if EVERY_PLACEHOLDER in exempt:
        return
    check_syntax(place, template)
    others = set(map(column_key, exempt))
    wanted = {column_key(name): name for name in placeholders(template)}
    wanted = {key: name for key, name in wanted.items() if others.isdisjoint((key, steps(key)[0]))}
    unfillable = dict(_unfillable(template))
    if all(len(steps(key)) == 1 for key in wanted):
        # One case stands for all those with the same columns.
        problems = list({tuple(problem.data): problem for problem in reversed(problems)}.values())
    for problem in problems:
        columns = input_columns(problem)
        for key in sorted(unfillable.keys() & {*columns, *NEVER_PLACEHOLDERS}):
            raise InputError(
                f"{place} has {{{{{unfillable[key]}}}}}, which would not be filled. A placeholder's name, and so its "
                "column's, has only letters, digits and underscores, with plain spaces, dots or hyphens between them. "
                + KEEP_AS_TEXT
            )
        for key in sorted(wanted):
            if _value(key, columns) is None:
                raise InputError(
                    f"{place} has {{{{{wanted[key]}}}}}, but the case {problem.name!r} {_lack(key, columns)}"
                )


def _value(key: str, columns: Mapping[str, str]) -> str | None:
    if key in columns:
        return columns[key]
    column, *path = steps(key)
    with suppress(LookupError, ValueError, RecursionError):
        return as_text(reach(json.loads(columns[column]), path))
    return None


def _lack(key: str, columns: Mapping[str, str]) -> str:
    if (column := steps(key)[0]) in columns:
        return f"has no such value in its column {column!r}, which holds {columns[column][:200]}"
    return f"has no such column. {suggestion(key, columns)}"


def _unfillable(template: str) -> Iterator[tuple[str, str]]:
    """Other text in double braces, by the columns that it could be about. If there is none such, it is only text."""
    for braced in BRACED.findall(MARK.sub("_", template)):
        name = braced.replace("\\_", "_")
        yield column_key(name), braced
        if operand := OPERAND.match(name):
            yield column_key(operand[1]), braced
