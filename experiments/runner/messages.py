"""What passes between a runner's event loop and the database."""

from dataclasses import dataclass, field
from typing import Any

from experiments.models import StoredReply
from experiments.models.work import PauseReason
from experiments.problems.problem import ProblemSpec

ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Amount:
    """Dollars, and tokens whose price is unknown. Each has its own limit."""

    cost: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.cost + other.cost, self.tokens + other.tokens)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.cost - other.cost, self.tokens - other.tokens)

    def __mul__(self, factor: float) -> "Amount":
        return Amount(self.cost * factor, int(self.tokens * factor))

    def covers(self, other: "Amount") -> bool:
        return self.cost + ROUNDING >= other.cost and self.tokens >= other.tokens

    def at_most(self, other: "Amount") -> "Amount":
        return Amount(min(self.cost, other.cost), min(self.tokens, other.tokens))

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(max(self.cost, other.cost), max(self.tokens, other.tokens))


NOTHING = Amount()


@dataclass(frozen=True, slots=True)
class Claim:
    id: int
    seed: int
    version_id: int
    problem: ProblemSpec
    problem_digest: str
    replies: dict[str, StoredReply]


@dataclass(frozen=True, slots=True)
class Result:
    trial_id: int
    status: str
    metrics: dict[str, float] = field(default_factory=dict)
    trace: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    diagnoses: list[dict[str, str]] = field(default_factory=list)
    resolved_models: dict[str, str] = field(default_factory=dict)
    addresses: dict[str, str] = field(default_factory=dict)
    tokens: int = 0
    cost: float | None = 0.0


@dataclass
class Outbox:
    """What has happened since the last commit."""

    replies: list[StoredReply] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    spent: Amount = NOTHING
    tokens: int = 0
    unpriced_trials: int = 0
    successes: int = 0
    rate_limited: bool = False
    pause: PauseReason | None = None


@dataclass(frozen=True)
class Needs:
    """What a runner holds of the limits, and what more it could use."""

    holding: Amount = NOTHING
    more: Amount = NOTHING
    stuck_on: Amount | None = None  # The next call, if it waits for money.
    calls_in_flight: int = 0
    slots_held: int = 0
    slots_wanted: int = 0
    trials_held: int = 0
    trials_per_slot: int = 0
    can_plan: bool = False


@dataclass(frozen=True)
class Grant:
    running: bool
    slots: int = 0
    money: Amount = NOTHING
    claims: list[Claim] = field(default_factory=list)
    suspect: int | None = None  # A trial to retry alone.
    plan: bool = False  # Every trial is done, and it falls to this runner to say what comes next.
