"""What approving each kind of review item does. Apps register theirs in `AppConfig.ready`."""

from typing import Protocol

from experiments.models import Decision, ReviewItem


class Kind(Protocol):
    def lock(self, item: ReviewItem) -> None:
        """Lock what the decision will change. Called first, so that locks are always taken in one order."""

    def apply(self, item: ReviewItem, decision: Decision) -> None:
        """Carry out an approval or a rejection in its transaction. Raise `Conflict` to undo it."""


registered: dict[str, Kind] = {}


def register(name: str, kind: Kind) -> None:
    registered[name] = kind
