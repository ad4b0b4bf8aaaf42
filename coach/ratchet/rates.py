"""Shares and their differences, with 95% intervals that stay sound for small counts."""

from dataclasses import dataclass
from math import hypot, sqrt

Z = 1.96


@dataclass
class Rate:
    hits: int = 0
    total: int = 0

    @property
    def share(self) -> float | None:
        return self.hits / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's score interval."""
        middle = (self.hits + Z**2 / 2) / (self.total + Z**2)
        spread = self.hits * (self.total - self.hits) / max(self.total, 1)
        half = Z * sqrt(spread + Z**2 / 4) / (self.total + Z**2)
        return max(middle - half, 0.0), min(middle + half, 1.0)

    def add(self, hit: bool, count: int) -> None:
        self.hits += hit * count
        self.total += count


@dataclass(frozen=True)
class RateChange:
    change: float
    low: float
    high: float

    @property
    def direction(self) -> int:
        """0 while the interval holds zero."""
        return (self.low > 0) - (self.high < 0)


def difference(after: Rate, before: Rate) -> RateChange | None:
    """Newcombe's interval, built from the two of Wilson."""
    if after.share is None or before.share is None:
        return None
    (after_low, after_high), (before_low, before_high) = after.interval, before.interval
    change = after.share - before.share
    return RateChange(
        change,
        change - hypot(after.share - after_low, before_high - before.share),
        change + hypot(after_high - after.share, before.share - before_low),
    )
