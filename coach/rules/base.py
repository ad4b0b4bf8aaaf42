"""What every rule is made of."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

from coach.events import FAMILIES, Event
from experiments.digest import digest

MODES = ("off", "observe", "suggest", "redirect")
# What a rule remembers of the episode under way, as JSON. Clearing it ends the episode.
Episode = dict[str, Any]
# Capability → the name by which this agent calls it.
Tools = Mapping[str, str]


@dataclass(frozen=True)
class Threshold:
    label: str
    default: int
    least: int = 1
    most: int = 200


@dataclass(frozen=True)
class Setting:
    mode: str
    thresholds: Mapping[str, int]


@dataclass(frozen=True)
class Advice:
    text: str
    call: str  # the id of the call that completed the pattern
    about: Any = None  # JSON that `followed` needs


class Rule(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    principle: ClassVar[str]  # the line that would prevent the pattern
    thresholds: ClassVar[Mapping[str, Threshold]] = {}
    modes: ClassVar[tuple[str, ...]] = MODES[:3]
    default_modes: ClassVar[Mapping[str, str]] = dict.fromkeys(FAMILIES, "suggest")
    # Advice that is not taken within `patience` turns, or before the agent stops, counts as `lapsed`.
    # None says that the agent never had the occasion.
    patience: ClassVar[int] = 3
    lapsed: ClassVar[bool | None] = False

    @abstractmethod
    def watch(self, episode: Episode, event: Event, limits: Mapping[str, int], tools: Tools) -> Advice | None:
        """Take in a prompt or a turn. `mark` a turn that is part of the pattern, and advise once that is complete."""

    @abstractmethod
    def followed(self, about: Any, event: Event) -> bool | None:
        """Whether this later turn does what was advised; None if it doesn't tell."""

    def default_line(self, tools: Tools) -> str:
        """The line that makes the advised tool the default, where the rule advises one."""
        return self.principle

    def setting(self, family: str, saved: Mapping[str, Any]) -> Setting:
        thresholds = {key: saved.get(key, threshold.default) for key, threshold in self.thresholds.items()}
        return Setting(saved.get("mode", self.default_modes[family]), thresholds)


def mark(episode: Episode, event: Event, latest: int = 200) -> None:
    """Count this turn as spent in the pattern, along with the earlier ones among the `latest`."""
    marked = episode.get("marked", [])
    if event.kind == "turn" and event.id not in marked[-1:]:
        episode["marked"] = [*marked, event.id][-latest:]


@lru_cache(maxsize=256)
def file_key(path: str) -> str:
    """Episodes are stored, and a path may be a shell command's argument."""
    return digest(path)[:12]
