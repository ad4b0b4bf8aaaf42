"""What the gate is told, and what it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from experiments.errors import InputError
from experiments.verdicts import Requirement

Side = Literal["baseline", "candidate", "live"]
SIDES: tuple[Side, ...] = ("baseline", "candidate", "live")
PAIRED = SIDES[:2]


class Sample(NamedTuple):
    """One finished trial. A metric that it lacks was skipped, as is a check with no value for the case."""

    metrics: Mapping[str, float]
    crashed: bool = False
    reused: bool = False  # It was run earlier, not beside the other side's trials.
    id: int = 0


@dataclass(slots=True)
class Evidence:
    """One problem's trials. Between calls of `decide`, the lists may only grow at their ends."""

    name: str
    category: str = ""
    held_out: bool = False
    critical: bool = False
    label: str = ""  # The right answer, where answers are labels.
    touched: bool = True
    baseline: Sequence[Sample] = ()
    candidate: Sequence[Sample] = ()
    # Parent trials that chose the change or its scope: they steer seeds and are never counted.
    scouting: Sequence[Sample] = ()
    live: Sequence[Sample] = ()
    live_is: Literal["parent", "candidate", "neither"] = "parent"


@dataclass(frozen=True)
class Policy:
    seeds: int | None = None  # None lets the gate choose.
    requirement: Requirement = field(default_factory=Requirement)
    tolerated_breaks: int | None = None  # None sets no limit of its own.
    held_out_limit: float = 0.05
    fitted: bool = False  # The change was written from the training problems, so they can't show that it carries.
    missing: int = 0  # planned trials that won't come
    closed: bool = False  # No trial is to be added, so do without second looks and later stages.

    def __post_init__(self) -> None:
        if self.seeds is not None and self.seeds < 1:
            raise InputError("The number of seeds must be at least 1.")
        if not (self.held_out_limit >= 0 and (self.tolerated_breaks or 0) >= 0):
            raise InputError("The held-out limit and the tolerated breaks can't be negative.")

    @classmethod
    def of(cls, asked: Mapping[str, Any], **rest: Any) -> "Policy":
        """From what the user asked for, as an iteration stores it."""
        return cls(asked.get("seeds"), Requirement.of(asked), **rest)


class Wanted(NamedTuple):
    problem: str
    side: Side
    more: int


@dataclass(frozen=True)
class Plan:
    """The next batch: never empty, and all of it can run at once."""

    trials: tuple[Wanted, ...]

    @property
    def total(self) -> int:
        return sum(entry.more for entry in self.trials)
