"""Rows of any columns, as problems."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from experiments.digest import digest
from experiments.errors import InputError
from experiments.problems.columns import Columns
from experiments.problems.problem import (
    MAX_CATEGORY,
    MAX_NAME,
    ProblemFile,
    ProblemSpec,
    Skipped,
    read_label,
    read_split,
)
from experiments.problems.rows import MAX_COLUMNS, MEANINGFUL_COLUMNS, Row, as_text, column_key
from experiments.problems.text import located

WORD = re.compile(r"[^\W_]+")


def cases_from(rows: Sequence[Row], name: str, columns: Columns) -> ProblemFile:
    with located(name):
        columns.check_present([row.columns for row in rows])
    cases = []
    for row in rows:
        try:
            cases.append(_case(columns.applied(row.columns) if columns.parts else row.columns))
        except InputError as error:
            raise InputError(f"{name}, {row.place}: {error}") from None
    seen: dict[str, tuple[Row, ProblemSpec]] = {}
    skipped = []
    for row, case in zip(rows, _apart_by_category(cases), strict=True):
        earlier_row, earlier = seen.setdefault(case.name, (row, case))
        if earlier is case:
            continue
        if earlier != case:
            clash = f"the id {case.name!r} is" if "id" in case.data else "the same inputs are"
            raise InputError(
                f"{name}, {row.place}: {clash} on {earlier_row.place} too, with other values. "
                "Remove one of the two, or give each its own id."
            )
        skipped.append(Skipped(case.name, f"{row.place} repeats {earlier_row.place}"))
    return ProblemFile("cases", [case for _, case in seen.values()], skipped)


def _case(columns: Mapping[str, Any]) -> ProblemSpec:
    data = named_as_in_a_file(columns)
    split = read_split(as_text(data.pop("split", None)))
    name = read_label("id", data.get("id"), MAX_NAME)
    category = read_label("category", data.get("category"), MAX_CATEGORY)
    if not name:
        data.pop("id", None)
    for column, label in (("id", name), ("category", category)):
        if isinstance(data.get(column), str):
            data[column] = label
    return ProblemSpec(name or _name_from_inputs(data), data, category, split)


def named_as_in_a_file(columns: Mapping[str, Any]) -> dict[str, Any]:
    return dict(zip(_column_names(tuple(columns)), columns.values(), strict=True))


@lru_cache(maxsize=64)
def _column_names(names: tuple[str, ...]) -> list[str]:
    """JSON keys keep their case for the program that reads them, except those that mean something to us."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"there are more than the limit of {MAX_COLUMNS:,} columns.")
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(column_key(name), name)) != name:
            raise InputError(f"{other!r} and {name!r} are the same column, since case and spacing don't count.")
    return [key if key in MEANINGFUL_COLUMNS else name for key, name in spellings.items()]


def _name_from_inputs(data: Mapping[str, Any]) -> str:
    """A name that survives reordering, new rows and a corrected answer, and with it the case's split and history."""
    inputs = {
        column_key(column): unicodedata.normalize("NFC", text)
        for column, value in data.items()
        if column not in MEANINGFUL_COLUMNS and (text := as_text(value).strip())
    }
    if not inputs:
        raise InputError("this row has neither an id nor any input.")
    longest = max(sorted(inputs.values()), key=len)
    words = "-".join(WORD.findall(longest[:100].lower())[:5])[:32].rstrip("-")
    return f"{words or 'case'}-{digest(inputs)[:10]}"


def _apart_by_category(cases: list[ProblemSpec]) -> list[ProblemSpec]:
    """One input may be asked in several categories; only then is the category a part of its name."""
    categories = defaultdict(set)
    for case in cases:
        if "id" not in case.data:
            categories[case.name].add(case.category)
    return [
        replace(case, name=f"{case.name}-{digest(case.category)[:6]}")
        if len(categories.get(case.name, ())) > 1
        else case
        for case in cases
    ]
