"""`[columns]`: which of a file's own columns have a meaning to us."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import regex
from pydantic import model_validator

from experiments.errors import InputError, suggestion
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import MEANINGFUL_COLUMNS, as_text, column_key, key_in, reach, steps
from experiments.problems.schema import Table, validated

MATCH_SECONDS = 2
STILL_PLACEHOLDERS = ("id", "category")  # The column of any other meaning goes by that meaning alone.
ANSWER_WORDS = ("expected", "answer", "target", "label", "ideal", "gold", "truth", "reference", "solution", "output")
EXAMPLE_PATTERN = '"Answer: (.+)"'
# How worked answers mark their result: GSM8K's on a last line, and MATH's in a box. Each is written as in TOML.
RESULT_MARKS = {
    regex.compile(r"\n#### \W{0,2}\d.*\s*\Z"): '"#### (.+)"',
    regex.compile(r"(?s)\A.{25,}\\boxed\{"): r"'\\boxed\{((?:[^{}]|\{(?1)\})+)\}'",
}


class ColumnPart(Table):
    """A column, or the part of it that a pattern's first group matches."""

    column: str
    pattern: str = ""

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            regex.compile(self.pattern)
        except regex.error as error:
            raise ValueError(f"the pattern {self.pattern!r} is not a regular expression: {error}.") from None
        return self

    def of(self, value: Any) -> Any:
        if not self.pattern:
            return value
        text = as_text(value)
        try:
            match = regex.search(self.pattern, text, timeout=MATCH_SECONDS)
        except TimeoutError:
            raise InputError(f"the pattern {self.pattern!r} took more than {MATCH_SECONDS} s to match.") from None
        if not match:
            raise InputError(f"the pattern {self.pattern!r} isn't found in {self.column!r}, which ends {text[-80:]!r}.")
        return next((group for group in match.groups() if group is not None), match[0]).strip()


class Columns(Table):
    """An empty name says that no column has the meaning, not even one that is called so."""

    id: str | ColumnPart | None = None
    category: str | ColumnPart | None = None
    split: str | ColumnPart | None = None
    expected: str | ColumnPart | None = None
    messages: str | ColumnPart | None = None

    @classmethod
    def from_fields(cls, pattern: str | None = None, **named: str | None) -> "Columns":
        """As a form or the command line gives them, where `pattern` is that of `expected`."""
        table: dict[str, Any] = {meaning: column for meaning, column in named.items() if column}
        if pattern:
            table["expected"] = {"column": table.get("expected", "expected"), "pattern": pattern}
        return validated(cls, table)

    @cached_property
    def parts(self) -> dict[str, ColumnPart]:
        named = {meaning: getattr(self, meaning) for meaning in Columns.model_fields}
        return {
            meaning: ColumnPart(column=part) if isinstance(part, str) else part
            for meaning, part in named.items()
            if part is not None
        }

    @cached_property
    def meanings(self) -> dict[str, str]:
        """By the name of a column in the file."""
        return {column_key(part.column): meaning for meaning, part in self.parts.items()}

    @model_validator(mode="after")
    def _answer_stays_hidden(self) -> Self:
        answer = column_key(self.parts["expected"].column) if "expected" in self.parts else "expected"
        for meaning, part in self.parts.items():
            if meaning not in ("expected", "split") and answer and column_key(part.column) == answer:
                raise ValueError(f"{part.column!r} holds the right answer, which as the {meaning} would reach prompts.")
        return self

    def check_present(self, rows: Sequence[Mapping[str, Any]]) -> None:
        for part in self.parts.values():
            if rows and part.column and not any(_path(row, part.column) for row in rows):
                raise InputError(f"there is no column {part.column!r}. {suggestion(part.column, rows[0])}")

    def applied(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The row with each named column under its meaning, so that nothing later needs to know the file's names."""
        paths = {meaning: path for meaning, part in self.parts.items() if (path := _path(row, part.column))}
        rest = {name: value for name, value in row.items() if column_key(name) not in self.parts}
        for meaning, path in paths.items():
            if meaning not in STILL_PLACEHOLDERS:
                rest = _without(rest, path)
        return rest | {meaning: self.parts[meaning].of(reach(row, path)) for meaning, path in paths.items()}


def how_to_name_answers(problem: ProblemSpec) -> str:
    """What to tell someone whose case has no `expected`."""
    names = [name for name in problem.data if name not in MEANINGFUL_COLUMNS] or ["answer"]
    likely = next((name for word in ANSWER_WORDS for name in names if word in name.lower()), names[-1])
    pattern = _result_pattern(problem.data.get(likely))
    lines = [
        f"The case {problem.name!r} has no column named `expected`. Its columns are {', '.join(problem.data)}. "
        "Say which of them holds the right answer by adding lines like these to the experiment file:",
        f"\n[columns]\n{_part(likely, pattern)}\n" if pattern else f'\n[columns]\nexpected = "{likely}"\n',
        ("" if pattern else f"If only a part of it is the answer, write {_part(likely, EXAMPLE_PATTERN)}. ")
        + "On the site, name it under “The file has its own names for columns”; `problems import` has --expected.",
    ]
    return "\n".join(lines)


def refuse_worked_answer(value: object) -> None:
    if pattern := _result_pattern(value):
        raise InputError(
            f"there is a whole worked answer, which ends {as_text(value)[-40:]!r}. To check only its result, put these "
            f'lines in the experiment file, with the name of your own column in place of "answer":\n\n[columns]\n'
            f"{_part('answer', pattern)}\n\n"
            "On the site, give the pattern under “The file has its own names for columns”; `problems import` has "
            "--pattern."
        )


def _result_pattern(value: object) -> str:
    return next((written for mark, written in RESULT_MARKS.items() if mark.search(as_text(value))), "")


def _part(column: str, pattern: str) -> str:
    return f'expected = {{ column = "{column}", pattern = {pattern} }}'


def _path(row: Mapping[str, Any], column: str) -> list[str]:
    for path in ([column], steps(column)) if column else ():
        with suppress(LookupError):
            reach(row, path)
            return path
    return []


def _without(value: Any, path: list[str]) -> Any:
    try:
        key = key_in(value, path[0])
    except LookupError:
        return value
    copy = value.copy()
    if path[1:]:
        copy[key] = _without(copy[key], path[1:])
    else:
        del copy[key]
    return copy
