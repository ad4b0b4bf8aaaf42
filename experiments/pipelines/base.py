from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from experiments.checks import Grader
from experiments.metric import Metric
from experiments.pipelines.prompts import HyperparameterValue, Setup, VersionSpec
from experiments.problems.problem import ProblemSpec, SetKind
from experiments.providers.base import Outage, OutageKind, Reply, Request
from experiments.providers.prices import LIST_PRICES, Billing

RUNTIME_ERROR = "RUNTIME_ERROR"
PROGRAM = "program"  # The role of whatever model the user's program calls.
Trace = dict[str, Any]


@dataclass(frozen=True)
class Hyperparameter:
    """A hyperparameter's default, whose type it keeps, and its bounds if it is a number."""

    default: HyperparameterValue
    meaning: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Diagnosis:
    kind: str  # A slug, such as "trading-sides".
    text: str  # One sentence, with nothing hidden in it: the optimizer reads it too.


class GradeColumns(NamedTuple):
    """What a trial's row keeps of its grading. All are empty where no check graded an answer."""

    answer_digest: str = ""
    graded_by: str = ""
    expected_label: str = ""
    given_label: str = ""


@dataclass(frozen=True)
class Outcome:
    status: str  # The pipeline's own word in capitals, or RUNTIME_ERROR.
    metrics: Mapping[str, float]
    trace: Trace
    error: str = ""
    diagnoses: Sequence[Diagnosis] = ()
    # What was spent other than through `ask`, as by a command. A cost of None is unknown.
    tokens: int = 0
    cost: float | None = 0.0
    model: str = ""  # The model that a program says it used.
    seconds: float | None = None  # How long a program took, without our own share.
    grade_columns: GradeColumns = field(default_factory=GradeColumns)


class ProgramOutage(Outage):
    """The user's program met an outage, perhaps after it had spent something."""

    def __init__(self, kind: OutageKind, message: str, tokens: int, cost: float | None) -> None:
        super().__init__(kind, message)
        self.tokens, self.cost = tokens, cost


Attempt = Callable[[], Awaitable[Outcome]]


class Ask(Protocol):
    async def __call__(self, position: str, request: Request) -> Reply:
        """Call the model of `request.role`. `position` names the call within its trial, such as "round-1/writer-a".

        A trial that is cut off starts again and gets back the replies that it has paid for, so a pipeline must ask
        the same things given the same replies. Let every exception through: outages and limits travel that way.
        """


@dataclass(frozen=True)
class TrialInput:
    id: int
    problem: ProblemSpec
    seed: int
    setup: Setup
    ask: Ask
    trace: Trace = field(default_factory=dict)  # Fill it as you go: it is kept even if the trial crashes.
    # Runs the user's program once it has a slot and money, and charges what it reports.
    pay: Callable[[Attempt], Awaitable[Outcome]] = lambda attempt: attempt()
    billing: Billing = LIST_PRICES  # For pricing the usage that a program reports.


class Pipeline(Protocol):
    """What is run on a problem. It is built from an experiment's settings, which the optimizer can't edit."""

    @property
    def behaviour(self) -> int: ...

    @property
    def problem_kind(self) -> SetKind: ...

    @property
    def roles(self) -> Sequence[str]:
        """The roles that need a model."""

    @property
    def grader(self) -> Grader:
        """The checks on its answer. It is false where there are none."""

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """The default weights and ranges."""

    @property
    def hyperparameters(self) -> Mapping[str, Hyperparameter]: ...

    @property
    def default_templates(self) -> Mapping[str, str]: ...

    @property
    def rules(self) -> str:
        """How the pipeline works, as told to the optimizer."""

    def likely_requests(self, setup: Setup, problem: ProblemSpec) -> Sequence[tuple[Request, float]]:
        """For estimates: the requests of a trial but a judge's, each with how often it sends one like it."""

    def identity(self) -> str:
        """A digest of what decides a trial's answer, read afresh. Part of the fingerprint.

        Our own code is in it as a number, `behaviour`, which is raised when the same trial would go differently.
        """

    def one_spelling(self, setup: Setup) -> Setup:
        """The same for setups that differ only in ways that no trial can tell. The rest of the fingerprint."""

    def check(self, version: VersionSpec, problems: Sequence[ProblemSpec]) -> None:
        """Raise InputError if the version can't run on these problems. Makes no model call."""

    async def run(self, trial: TrialInput) -> Outcome:
        """Run one trial. An `Outage` delays it; any other exception makes it a RUNTIME_ERROR."""

    def brief(self, problem: ProblemSpec, trace: Trace) -> str:
        """A training trace as the optimizer reads it, built from an allow-list of fields."""

    def answers(self, problem: ProblemSpec) -> Sequence[str]:
        """Text that gives the problem's answer away, which no proposed prompt may hold."""
