"""What a witness trial records. All of it is JSON, and a crashed trial may hold only a part."""

from typing import Literal, NotRequired, TypedDict

Writer = Literal["a", "b"]
WRITERS: tuple[Writer, Writer] = ("a", "b")

CONVERGED = "CONVERGED"
NOT_CONVERGED = "NOT_CONVERGED"
DEADLOCK = "DEADLOCK"
UNPARSEABLE = "UNPARSEABLE"

# "agreed" and "ruled" froze the witness in this round, "frozen" in an earlier one; "open" is a dispute with no ruling.
State = Literal["agreed", "ruled", "frozen", "open"]


class Ignored(TypedDict):
    source: str
    reason: str


class WriterRound(TypedDict):
    """One writer's implementation in one round."""

    code: str
    positions: list[str]  # The model calls behind it: none if the writer had nothing to fix, two after a repair.
    ignored: list[Ignored]  # What it offered that is no witness, or that contradicts a frozen one.
    load_error: str
    contributed: NotRequired[bool]  # Whether any of its witnesses counts so far. Absent if the round was cut short.


class Option(TypedDict):
    label: str  # "A", "B", ...
    result: str
    backers: list[Writer]


class Ruling(TypedDict):
    options: list[Option]  # In the order shown to the resolver.
    choice: str
    reason: str


class WitnessRow(TypedDict):
    """One witness in one round. Results are text: a value's repr, "raises ValueError", or why there was none."""

    call: str
    state: State
    claims: dict[Writer, str]  # What each writer that proposed it expected.
    results: dict[Writer, str]  # What each implementation gave.
    expected: str | None  # The frozen result; None while open.
    failing: list[Writer]  # Whose implementation misses the frozen result, or gives none.
    ruling: Ruling | None  # In the round in which it was made.


class Escalation(TypedDict):
    kind: Literal["broken-witness", "returning-dispute", "trading-sides"]
    writer: Writer | None  # Who is shown its broken witnesses; None where the resolver is asked for a rule.
    calls: list[str]


class Round(TypedDict):
    number: int
    writers: dict[Writer, WriterRound]
    witnesses: list[WitnessRow]
    unrunnable: NotRequired[list[WitnessRow]]  # Dropped, since neither implementation gave a result.
    resolver_positions: list[str]
    escalations: list[Escalation]  # Raised at the end of this round, for the next.
    rule: str  # The general rule that the resolver stated in this round, if any.


class Frozen(TypedDict):
    call: str
    expected: str
    round: int
    by: Literal["agreement", "ruling"]


class Miss(TypedDict):
    call: str
    expected: str
    result: str


class HiddenResults(TypedDict):
    passed: int
    total: int
    misses: list[Miss]  # Hidden: for people only.


class Deadlock(TypedDict):
    kind: Literal["breaks-frozen", "trading-sides", "both-fail", "no-result"]
    cause: str
    calls: list[str]


class Unparseable(TypedDict):
    positions: list[str]
    reason: str


class WitnessTrace(TypedDict):
    spec: str  # The `def` line and the docstring.
    rounds: list[Round]
    frozen: list[Frozen]
    rules: list[str]
    disputed: list[str]
    deadlock: NotRequired[Deadlock]
    unparseable: NotRequired[Unparseable]
    judge: NotRequired[dict[Writer, HiddenResults]]
    same_misses: NotRequired[int]  # Hidden inputs on which both writers gave one and the same wrong result.
