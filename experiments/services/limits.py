from dataclasses import asdict, dataclass, field

from experiments.errors import InputError

BOUNDS = {"budget": (0, 1e9), "max_trials": (0, 10**9), "max_tokens": (0, 10**15), "concurrency": (1, 1024)}


@dataclass(frozen=True)
class Limits:
    """Totals for one piece of work. None is the default, or on resuming, no change."""

    budget: float | None = None
    max_trials: int | None = None
    max_tokens: int | None = None
    concurrency: int | None = None
    # Commands set it: only workers with the same addresses and keys as this process may join in.
    from_this_environment: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for name, value in self.given().items():
            low, high = BOUNDS[name]
            if not low <= value <= high:
                raise InputError(f"The {name.replace('_', ' ')} must be from {low} to {high:,.0f}.")

    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if name in BOUNDS and value is not None}
