"""What the readers of tables and of JSON have in common."""

import json
import unicodedata
from collections.abc import Iterable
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


def column_key(name: str) -> str:
    """Column names and placeholders match without regard to case or spacing."""
    return " ".join(unicodedata.normalize("NFC", name).split()).lower()


def as_text(value: object) -> str:
    """A column's value as it reads in a prompt."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
