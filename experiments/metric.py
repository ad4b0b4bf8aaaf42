from dataclasses import dataclass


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


# The runner records these for every trial, in dollars and seconds, so any experiment may weight them.
ALWAYS_RECORDED = {"cost": Metric(0.0), "latency": Metric(0.0, high=60.0)}


def mtok(tokens: int) -> float:
    """Millions of tokens per 32 trials, so that a token's worth doesn't depend on the size of the benchmark."""
    return tokens * 32 / 1e6
