"""A problem as plain data, and the rules for its name, category and split."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from experiments.digest import digest
from experiments.errors import InputError

Split = Literal["train", "held-out"]
SetKind = Literal["functions", "cases"]
MAX_NAME = 200
MAX_CATEGORY = 100
SPELLINGS: dict[str, Split | None] = {
    "": None,
    "train": "train",
    "training": "train",
    "heldout": "held-out",
    "holdout": "held-out",
    "test": "held-out",
}


@dataclass(frozen=True)
class ProblemSpec:
    """In a set of functions, `data` has `reference` (source), `inputs` (hidden calls) and `rivals` (sources).

    In a set of cases it has the columns, among them `expected` but never `split`.
    `split` is None where a file doesn't say; a stored problem always has one.
    """

    name: str
    data: Mapping[str, Any]
    category: str = ""
    split: Split | None = None
    critical: bool | None = None


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class ProblemFile:
    kind: SetKind
    problems: list[ProblemSpec]
    skipped: list[Skipped] = field(default_factory=list)


def builtin_path() -> Path:
    return Path(__file__).with_name("builtin.toml")


def read_label(what: str, value: object, limit: int) -> str:
    """A name or category as one short line, since it goes into tables, terminals and file names."""
    if isinstance(value, list | dict):
        raise InputError(f"the {what} must be text or a number.")
    text = "" if value is None else " ".join(unicodedata.normalize("NFC", str(value)).split())
    if len(text) > limit:
        raise InputError(f"the {what} is longer than {limit} characters.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise InputError(f"the {what} {text!r} holds a control character.")
    return text


def default_split(name: str) -> Split:
    """Hold out about one problem in five, by its name alone, so that no other row can move it."""
    return "held-out" if int(digest(name), 16) % 5 == 0 else "train"


def read_split(text: str) -> Split | None:
    word = re.sub(r"[\s_‐-—-]", "", text).lower()
    if word not in SPELLINGS:
        raise InputError(f"the split is {text[:40]!r}; write train or held-out, or leave it empty.")
    return SPELLINGS[word]
