"""What the readers of tables and of JSON have in common."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from experiments.errors import InputError

T = TypeVar("T")
MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
MEANINGFUL_COLUMNS = frozenset({"id", "category", "split", "expected"})


class Row(NamedTuple):
    place: str  # Such as "line 7".
    columns: dict[str, Any]


def within_limit(rows: Iterable[T], name: str) -> list[T]:
    taken = list(islice(rows, MAX_ROWS + 1))
    if len(taken) > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows.")
    return taken


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Column names and placeholders match without regard to case or spacing."""
    return " ".join(unicodedata.normalize("NFC", name).split()).lower()


def as_text(value: object) -> str:
    """A column's value as it reads in a prompt."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def steps(name: str) -> list[str]:
    """The way to a nested value, from a name such as `orders[0].total` or `orders.0.total`."""
    return re.split(r"[.\[]", name.replace("]", ""))


def key_in(value: object, step: str) -> Any:
    """The key or position that one such step names."""
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return int(step)
    if isinstance(value, Mapping):
        for key in [step] if step in value else value:
            if column_key(key) == column_key(step):
                return key
    raise LookupError(step)


def reach(value: Any, path: Iterable[str]) -> Any:
    for step in path:
        value = value[key_in(value, step)]
    return value
