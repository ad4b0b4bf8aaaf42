"""A verdict with its evidence, as plain data: `Report(**report.as_dict())` gives it back."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from experiments.gate.evidence import Side, Verdict


class Change(TypedDict):
    """`low` and `high` bound the change. What wasn't measured is None."""

    before: float | None
    after: float | None
    change: float | None
    low: float | None
    high: float | None


class Changes(TypedDict):
    score: Change
    metrics: dict[str, Change]


class Group(Changes):
    problems: int


class Row(Changes):
    name: str
    category: str
    held_out: bool
    status: Literal["broken", "lost", "gained", "unchanged", "untouched", "unmeasured"]
    baseline_trials: int
    candidate_trials: int


class HeldOut(TypedDict):
    """The change in M on held-out problems. None means not tested."""

    parent: Change | None
    live: Change | None
    limit: float
    passed: bool | None


class Carries(TypedDict):
    """A paired t interval over problems: would the gain show on new problems like these?"""

    change: float
    low: float
    high: float
    shown: bool


class Tally(TypedDict):
    finished: int
    crashed: int


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    no_worse: bool
    sentence: str
    optimizer_sentence: str
    broken: list[str]
    gained: list[str]
    lost: list[str]
    unmeasured: list[str]
    missed_gain: float | None
    overall: Group | None
    splits: dict[str, Group | None]
    categories: dict[str, Group | None]
    contributions: dict[str, float] | None
    held_out: HeldOut
    carries: Carries | None
    counts: dict[Side, Tally]
    missing: int
    problems: list[Row]

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))
