"""What the gate is told, and what it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from experiments.errors import InputError

Side = Literal["baseline", "candidate", "live"]
Verdict = Literal["better", "mixed", "no-gain", "worse", "incomplete"]
SIDES: tuple[Side, ...] = ("baseline", "candidate", "live")


class Sample(NamedTuple):
    """One finished trial."""

    metrics: Mapping[str, float]
    crashed: bool = False


@dataclass(slots=True)
class Evidence:
    """One problem's trials. Between calls of `decide`, the lists may only grow at their ends."""

    name: str
    category: str = ""
    held_out: bool = False
    critical: bool = False
    touched: bool = True
    baseline: Sequence[Sample] = ()
    candidate: Sequence[Sample] = ()
    # Parent trials that chose the change or its scope: they steer seeds and are never scored.
    scouting: Sequence[Sample] = ()
    live: Sequence[Sample] = ()
    live_is: Literal["parent", "candidate", "neither"] = "parent"


@dataclass(frozen=True)
class Policy:
    seeds: int | None = None  # None samples adaptively
    require: Literal["better", "no-worse"] = "better"
    margin: float = 0.05  # the loss in M that no-worse rules out
    tolerated_breaks: int = 0
    held_out_limit: float = 0.05
    break_margin: float = 0.25  # a share of the metric's range
    alpha: float = 0.05
    missing: int = 0  # planned trials that won't come

    def __post_init__(self) -> None:
        if self.seeds is not None and self.seeds < 1:
            raise InputError("The number of seeds must be at least 1.")
        if not 0 < self.alpha < 0.5:
            raise InputError("Alpha must lie between 0 and 0.5.")
        if not 0 <= self.break_margin < 1:
            raise InputError("The break margin must be at least 0 and less than 1.")
        if not (self.margin >= 0 and self.held_out_limit >= 0 and self.tolerated_breaks >= 0):
            raise InputError("The margin, the held-out limit and the tolerated breaks can't be negative.")


class Trials(NamedTuple):
    problem: str
    side: Side
    more: int


@dataclass(frozen=True)
class Plan:
    """The next batch: never empty, and all of it can run at once."""

    trials: tuple[Trials, ...]

    @property
    def total(self) -> int:
        return sum(entry.more for entry in self.trials)
