"""The gate's verdicts, what a change can be required to show, and what each side would cost in use."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import floor, log10
from typing import Any, Literal, NamedTuple

from experiments.errors import InputError

Verdict = Literal["better", "mixed", "no-gain", "worse", "incomplete"]


class Standing(NamedTuple):
    priority: int  # in the review queue, lowest first
    opening: str  # of the sentence that the optimizer reads


VERDICTS: dict[Verdict, Standing] = {
    "better": Standing(10, "Better"),
    "mixed": Standing(15, "Mixed"),
    "no-gain": Standing(40, "No gain shown"),
    "worse": Standing(50, "Worse"),
    "incomplete": Standing(30, "No verdict"),
}
ACCEPTED: Verdict = "better"  # The optimizer may build on it.
NO_WORSE = "no-worse"
NO_WORSE_PRIORITY = 12
REQUIREMENTS = ("better", NO_WORSE)
SIDES = ("before", "after")
DEFAULT_MARGIN = 0.05


@dataclass(frozen=True)
class Requirement:
    """What a change must show to pass: a gain, or only that it loses less than `margin` of the score."""

    name: str = "better"
    margin: float = DEFAULT_MARGIN

    def __post_init__(self) -> None:
        if self.name not in REQUIREMENTS:
            raise InputError(f"A change can be required to be {' or '.join(REQUIREMENTS)}, not {self.name!r}.")
        if not 0 <= self.margin < float("inf"):
            raise InputError("The margin must be a number that isn't negative.")

    @classmethod
    def of(cls, asked: Mapping[str, Any]) -> "Requirement":
        return cls(asked.get("require", cls.name), asked.get("margin", cls.margin))

    def __str__(self) -> str:
        return self.name

    @property
    def needs_gain(self) -> bool:
        return self.name == "better"


def standing(verdict: str, passed: bool) -> str:
    """The verdict as a reviewer reads it. A change that only had to be no worse, and is, is no dud."""
    return NO_WORSE if passed and verdict == "no-gain" else verdict


def priority(verdict: Verdict, passed: bool) -> int:
    return NO_WORSE_PRIORITY if standing(verdict, passed) == NO_WORSE else VERDICTS[verdict].priority


class RunningCost(NamedTuple):
    """What each side would cost in use: dollars per 1,000 cases at undiscounted prices, and seconds a case."""

    cost_per_1000: dict[str, float | None]  # Each has `before` and `after`. None is unknown.
    latency: dict[str, float | None]

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> "RunningCost":
        return cls(*(report.get(name) or {"before": None, "after": None} for name in cls._fields))

    @property
    def cheaper(self) -> str:
        """Such as "80% cheaper". Empty where little changes, or a side is unknown."""
        return _compared(self.cost_per_1000, "cheaper", "dearer")

    @property
    def faster(self) -> str:
        return _compared(self.latency, "less time", "more time")

    @property
    def prices(self) -> str:
        return " → ".join(dollars(self.cost_per_1000[side]) for side in SIDES) * any(self.cost_per_1000.values())

    @property
    def times(self) -> str:
        return " → ".join(seconds(self.latency[side]) for side in SIDES) * any(self.latency.values())

    def sentence(self, *, with_saving: bool) -> str:
        if not self.prices:
            return self.times and f"It takes {self.times} a case."
        saving = f" ({self.cheaper})" if with_saving and self.cheaper else ""
        return f"It costs {self.prices} per 1,000 cases{saving}, and takes {self.times} a case."


def _compared(figures: Mapping[str, float | None], less: str, more: str) -> str:
    before, after = figures["before"], figures["after"]
    if not before or after is None or abs(after / before - 1) < 0.02:
        return ""
    share = after / before - 1
    return f"{share:,.0%} {more}" if share > 0 else f"{min(-share, 0.99 if after else 1):.0%} {less}"


def dollars(amount: float | None) -> str:
    """To the cent, or to two figures of a smaller sum."""
    if amount is None:
        return "unknown"
    return f"${amount:,.{max(2, 1 - floor(log10(amount))) if amount > 1e-7 else 2}f}"


def seconds(time: float | None) -> str:
    return "unknown" if time is None else f"{time:,.{3 if time < 0.1 else 2 if time < 10 else 0}f} s"
