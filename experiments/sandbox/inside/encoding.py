"""Values as JSON: None, booleans, strings, floats and small integers as they are, all else as [kind, *parts].

A subclass is written as its built-in base, so an `__eq__` of its own never takes part in a comparison.
"""

import datetime
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set, ValuesView
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import ModuleType

from .limits import MAX_BYTES, MAX_DEPTH, MAX_ITEMS

_CONTAINERS = ((list, "list"), (tuple, "tuple"), (set, "set"), (frozenset, "set"), (deque, "deque"))
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class TooLarge(Exception):
    pass


class Unsupported(Exception):
    pass


def encode(value: object) -> str:
    text = _to_json(_Walk().plain(value, 0))
    if len(text) > MAX_BYTES:
        raise TooLarge(f"more than {MAX_BYTES:,} bytes")
    return text


class _Walk:
    def __init__(self) -> None:
        self.items = 0

    def plain(self, value: object, depth: int) -> object:
        self.items += 1
        if self.items > MAX_ITEMS:
            raise TooLarge(f"more than {MAX_ITEMS:,} items")
        if depth > MAX_DEPTH:
            raise TooLarge(f"nested more than {MAX_DEPTH} deep")
        if value is None or isinstance(value, (str, float, bool)):
            return value
        if isinstance(value, int):
            return value if int.bit_length(value) < 64 else ["int", hex(value)]
        kind, parts = _take_apart(value)
        return [kind, *[self.plain(part, depth + 1) for part in parts]]


def _take_apart(value: object) -> tuple[str, Iterable[object]]:
    for container, kind in _CONTAINERS:
        if isinstance(value, container):
            return kind, value
    match value:
        case dict() | Mapping():
            return "dict", (part for pair in value.items() for part in pair)
        case bytes() | bytearray() | memoryview():
            return "bytes", [value.hex()]
        case complex():
            return "complex", [value.real, value.imag]
        case Decimal():
            return "decimal", [str(value)]
        case Fraction():
            return "fraction", [value.numerator, value.denominator]
        case Set():
            return "set", value
        case Iterator() | range() | ValuesView():
            return "list", value
        case datetime.date() | datetime.time() | datetime.timedelta():
            return "time", [repr(value)]
    return "object", [type(value).__name__, _state(value)]


def _state(value: object) -> object:
    if isinstance(value, re.Match):
        return {"span": value.span(), "match": value.group()}
    if isinstance(value, Enum):
        return {"name": value.name}
    if callable(value) or isinstance(value, ModuleType) or not (state := object.__getstate__(value)):
        raise Unsupported(f"a value of type {type(value).__name__} holds no data to compare")
    # A class with __slots__ gives its state in two parts.
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state
