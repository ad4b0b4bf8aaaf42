from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Split = Literal["train", "held-out"]
SetKind = Literal["functions", "cases"]


@dataclass(frozen=True)
class ProblemSpec:
    """A problem as plain data.

    In a set of functions, `data` has `reference` (source), `inputs` (hidden call expressions) and `rivals` (sources).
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
