from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Metric:
    """One term of the score M, and the range whose worst end a crashed trial takes."""

    weight: float
    low: float = 0.0
    high: float = 1.0
    must: bool = False  # A problem that newly fails it is never tolerated.

    @property
    def is_quality(self) -> bool:
        """Quality metrics can break a problem; the others are costs."""
        return self.weight > 0 or self.must

    @property
    def is_gated(self) -> bool:
        """The others are only shown."""
        return bool(self.weight) or self.must


@dataclass(frozen=True)
class Scale:
    """What a score is called and how it is written. Where M is only one quality metric, people read that metric."""

    name: str = "M"
    metric: Metric | None = None

    @classmethod
    def of(cls, weights: Mapping[str, Metric]) -> Self:
        weighted = [(name, metric) for name, metric in weights.items() if metric.weight]
        return cls(*weighted[0]) if len(weighted) == 1 and weighted[0][1].is_quality else cls()

    @property
    def is_share(self) -> bool:
        return self.metric is not None and (self.metric.low, self.metric.high) == (0, 1)

    def value(self, score: float) -> float:
        return score / self.metric.weight if self.metric else score

    def level(self, score: float) -> str:
        value = self.value(score)
        if not self.is_share:
            return as_figure(value)
        is_near_an_end = 1e-9 < min(value, 1 - value) < 0.01  # Only a full score may read 100%.
        return f"{min(max(value, 0.001), 0.999):.1%}" if is_near_an_end else f"{value:z.0%}"

    def over_seeds(self, low: float, high: float) -> str:
        """The interval of a run's score. "69% to 69%" would read as a claim about other problems too."""
        first, last = self.level(low), self.level(high)
        return "steady between seeds" if first == last else f"{first} to {last}"

    def change(self, score: float, *, unit: bool = True) -> str:
        if not self.is_share:
            return as_figure(self.value(score), "+")
        points = round(100 * self.value(score), 9)
        size = f"{points:+.0f}" if abs(points) >= 10 else f"{points:+.2g}" if points else "0"
        return size.replace("-", "−") + ((" point" if size[1:] == "1" else " points") if unit else "")


def as_figure(value: float, sign: str = "") -> str:
    """Three decimals for small figures and fewer for large ones."""
    decimals = 3 if abs(value) < 10 else 1 if abs(value) < 1000 else 0
    return f"{value:{sign if round(value, decimals) else ''}z,.{decimals}f}".replace("-", "−")


# The runner records these for every trial, in dollars and seconds, so any experiment may weight them.
ALWAYS_RECORDED = {"cost": Metric(0.0), "latency": Metric(0.0, high=60.0)}


def unweighted_spending(weights: Mapping[str, Metric]) -> set[str]:
    """The metrics of cost, time and tokens that aren't in the score."""
    return {*ALWAYS_RECORDED, "mtok"} - {name for name, metric in weights.items() if metric.weight}


def mtok(tokens: int) -> float:
    """Millions of tokens per 32 trials, so that a token's worth doesn't depend on the size of the benchmark."""
    return tokens * 32 / 1e6
