"""JSON and JSON Lines: a list of objects, objects one after another, or an object around such a list."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from experiments.errors import InputError
from experiments.problems.rows import MEANINGFUL_COLUMNS, Row, within_limit
from experiments.text import UNSTORABLE

MAX_DEPTH = 50
TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH} levels"
SPACE = re.compile(r"[\s\ufeff]*")


def json_rows(text: str, name: str, *, is_lines: bool) -> list[Row]:
    values = within_limit(_values(text, name), name)
    if len(values) == 1 and not is_lines and not text.lstrip().startswith("["):
        values = within_limit(_unwrapped(values[0][1], name), name) or values
    for place, value in values:
        if not isinstance(value, dict):
            raise InputError(f'{name}, {place}: a case must be an object, such as {{"question": "..."}}.')
        if fault := unstorable(value):
            raise InputError(f"{name}, {place}: {fault}.")
    return [Row(place, value) for place, value in values]


def unstorable(value: object, depth: int = 1) -> str:
    """Why a database would refuse the value, if it would."""
    if isinstance(value, str):
        found = UNSTORABLE.search(value)
        return f"the text holds {found[0]!a}, which is not a character that can be stored" if found else ""
    if isinstance(value, float):
        return "" if math.isfinite(value) else f"{value} is not a number that JSON allows"
    if not isinstance(value, dict | list):
        return ""
    if depth > MAX_DEPTH:
        return TOO_DEEP
    for part in (*value, *value.values()) if isinstance(value, dict) else value:
        if fault := unstorable(part, depth + 1):
            return fault
    return ""


def _values(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """Decode case by case, so that each has its line."""
    decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode
    position = _skip_space(text, 0)
    in_list = text.startswith("[", position)
    position = _skip_space(text, position + in_list)
    line, counted = 1, 0
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if in_list and text[position] == "]":
            if _skip_space(text, position + 1) < len(text):
                raise InputError(f"{name}, line {line}: the list ends here, but the file goes on.")
            return
        try:
            value, position = decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"{name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
        except ValueError as error:
            raise InputError(f"{name}, line {line}: {error}.") from None
        except RecursionError:
            raise InputError(f"{name}, line {line}: {TOO_DEEP}.") from None
        yield f"line {line}", value
        position = _skip_space(text, position)
        position = _skip_space(text, position + text.startswith(",", position))
    if in_list:
        raise InputError(f"{name}, line {line}: the list is never closed. Is the file cut off?")


def _skip_space(text: str, position: int) -> int:
    space = SPACE.match(text, position)
    return space.end() if space else position


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {key!r} appears twice in one object")
        result[key] = value
    return result


def _unwrapped(value: object, name: str) -> Iterator[tuple[str, Any]]:
    """The entries of {"cases": [...]}; nothing if the object is itself a case."""
    if not isinstance(value, dict) or "expected" in map(str.lower, value):
        return
    lists = [key for key, part in value.items() if isinstance(part, list) and (not part or isinstance(part[0], dict))]
    filled = [key for key in lists if value[key]]
    if len(filled) > 1:
        raise InputError(f"{name} has several lists ({', '.join(map(repr, filled))}). Put the cases in one list.")
    if not filled and (lists or not MEANINGFUL_COLUMNS.intersection(map(str.lower, value))):
        raise InputError(f"{name} has no list of cases. Write a list of objects, one a case.")
    for key in filled:
        yield from ((f"entry {number} of {key!r}", entry) for number, entry in enumerate(value[key], 1))
