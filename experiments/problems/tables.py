"""Checks on the keys and types of a TOML table."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any

from experiments.errors import InputError
from experiments.problems.json_rows import unstorable

# What a value may be, in the words of a message.
TEXT = "text in quotes"
TEXTS = "a list of texts in quotes"
NUMBER = "a number"
WHOLE = "a whole number"
FLAG = "true or false"
TABLE = "a table"
TABLES = "a list of tables"
SCALAR = "a number, text in quotes, true or false"
TYPES: dict[str, tuple[type, ...]] = {
    TEXT: (str,),
    NUMBER: (int, float),
    WHOLE: (int,),
    FLAG: (bool,),
    TABLE: (dict,),
    SCALAR: (bool, int, float, str),
}
ITEMS = {TEXTS: TEXT, TABLES: TABLE}


def check_table(table: Mapping[str, Any], shapes: Mapping[str, str], required: Collection[str] = ()) -> None:
    for key, value in table.items():
        if key not in shapes:
            raise InputError(f"{key!r} is not a known key. {suggestion(key, shapes)}")
        if not _has_shape(value, shapes[key]):
            raise InputError(f"{key!r} must be {shapes[key]}, not {value!r:.60}.")
        if shapes[key] not in (TABLE, TABLES) and (fault := unstorable(value)):
            raise InputError(f"in {key!r}, {fault}.")
    for key in required:
        if key not in table:
            raise InputError(f"{key!r} is missing.")


def suggestion(word: str, choices: Collection[str]) -> str:
    if close := difflib.get_close_matches(word.lower(), list(choices), n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(sorted(choices))}." if choices else "There are none."


def _has_shape(value: object, shape: str) -> bool:
    if shape in ITEMS:
        return isinstance(value, list) and all(_has_shape(item, ITEMS[shape]) for item in value)
    return type(value) in TYPES[shape]
