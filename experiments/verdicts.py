"""The gate's verdicts, and what a change can be required to show."""

from collections.abc import Mapping
from dataclasses import dataclass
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
REQUIREMENTS = ("better", "no-worse")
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
