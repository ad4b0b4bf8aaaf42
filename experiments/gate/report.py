"""A verdict with its evidence, as plain data: `Report(**report.as_dict())` gives it back."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from experiments.gate.evidence import Side
from experiments.verdicts import Verdict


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


class ProblemRow(Changes):
    name: str
    category: str
    held_out: bool
    status: Literal["broken", "lost", "fixed", "gained", "unchanged", "untouched", "unmeasured"]
    baseline_trials: int
    candidate_trials: int


class HeldOut(TypedDict):
    """The change in M on held-out problems. None means not tested."""

    parent: Change | None
    live: Change | None
    limit: float
    passed: bool | None


class Carries(TypedDict):
    """The change in M to expect on new problems like these, with a paired t interval over problems."""

    change: float
    low: float
    high: float
    chance: float  # that churn alone gives so large a gain
    shown: bool  # The gate found the gain beyond churn.


class TrialCounts(TypedDict):
    finished: int
    crashed: int
    counted: int


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    passed: bool  # It meets what was required of it.
    no_worse: bool
    sentence: str
    optimizer_sentence: str
    fixed: list[str]
    broken: list[str]
    gained: list[str]  # These two are shown beyond the problem's own seed noise.
    lost: list[str]
    unmeasured: list[str]
    missed_gain: float | None
    missed_loss: float | None
    overall: Group | None
    tried: Group | None  # The problems that were measured, where those aren't all.
    splits: dict[str, Group | None]
    categories: dict[str, Group | None]
    contributions: dict[str, float] | None
    held_out: HeldOut
    carries: Carries | None
    counts: dict[Side, TrialCounts]
    missing: int
    problems: list[ProblemRow]
    counted: list[int]  # The trials behind the figures, by id.
    outdated: list[int]  # Reused trials that fresh ones didn't bear out.

    @property
    def gain_carries(self) -> bool:
        return bool(self.carries and self.carries["shown"])

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))
