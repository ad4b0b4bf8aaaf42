"""The user's own program on each case. A subclass says how it is started and which files are its code."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from glob import iglob
from typing import Any

from experiments.checks import Grader, grades_brief
from experiments.digest import digest
from experiments.errors import InputError
from experiments.metric import Metric, mtok
from experiments.pipelines.base import PROGRAM, RUNTIME_ERROR, Diagnosis, Outcome, ProgramOutage, Trace, TrialInput
from experiments.pipelines.columns import check_placeholders, excerpt
from experiments.pipelines.grading import graded
from experiments.pipelines.hyperparameters import declared_hyperparameters, hyperparameter_values
from experiments.pipelines.program.own_prompts import OwnPrompts
from experiments.pipelines.program.report import ProgramOutput, Spending, Use, last_line, read_report, read_spending
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.problems.placeholders import EVERY_PLACEHOLDER, fill, input_columns
from experiments.problems.problem import ProblemSpec, SetKind
from experiments.problems.rows import as_text, column_key
from experiments.programs.environment import Secrets
from experiments.programs.files import ProgramFiles
from experiments.providers.base import Json, OutageKind, Request
from experiments.providers.prices import Billing
from experiments.providers.reasoning import split_reasoning
from experiments.providers.registry import PROVIDERS

DEFAULT_TIMEOUT = 600
STORED_CHARACTERS = 20_000
HIDDEN_COLUMN = re.compile(r"(?<![a-z])(reference|hidden|solution|test)s?(?![a-z])")


@dataclass(frozen=True)
class Ran:
    """One run of the program, with its secrets still in it."""

    result: Json  # After a failure, only what it said that it had spent.
    facts: Json  # For the trace.
    printed: Mapping[str, str]  # By the name of the stream.
    seconds: float
    failure: str = ""  # The rest of a sentence that begins with the program's name.
    outage: OutageKind | None = None
    is_free: bool = False  # It can't have paid a model.
    refusal: str = ""  # Why its result wouldn't be this version's. The work pauses.


class ProgramPipeline(ABC):
    behaviour = 1
    problem_kind: SetKind = "cases"
    roles: Sequence[str] = ()
    default_templates: Mapping[str, str] = {}
    subject: str  # How a sentence about the program begins.

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.timeout: float = settings.get("timeout", DEFAULT_TIMEOUT)
        if self.timeout <= 0:
            raise InputError("'timeout' must be more than 0 seconds.")
        self.stated_cost: float | None = settings.get("cost")
        if self.stated_cost is not None and self.stated_cost < 0:
            raise InputError("'cost' is what one trial costs in dollars, so it can't be negative.")
        # Where a checkout of another commit keeps its packages, which an editable install would otherwise hide.
        self.python_path: Sequence[str] = settings.get("python_path", ())
        self.files = ProgramFiles(settings)
        self.places: Mapping[str, str] = settings.get("prompts", {})
        self.own_prompts = OwnPrompts(settings)
        self._last_program = ""
        self.own_placeholders = sorted(map(column_key, settings.get("own_placeholders", ())))
        self.grader = Grader(settings)
        self.metrics = {name: Metric(**metric) for name, metric in settings.get("metrics", {}).items()}
        self.hyperparameters = declared_hyperparameters(settings.get("hyperparameters", {}))
        # For versions that are older than a hyperparameter.
        self.defaults = hyperparameter_values(self.hyperparameters, {})

    @property
    def rules(self) -> str:
        return (
            "Each case is one run of the user's own program. It is given every template by name, filled from the "
            f"case's columns, and the hyperparameters, and it reports {'an answer' if self.grader else 'the metrics'}. "
            f"The program itself can't be changed. {self.grader.rules}"
        ).strip()

    @abstractmethod
    def program_digest(self) -> str: ...

    @abstractmethod
    def check_program(self) -> None:
        """Raise InputError if it can't be started."""

    @abstractmethod
    async def run_program(self, problem: ProblemSpec, setup: Setup, given: Json) -> Ran: ...

    def identity(self) -> str:
        if (program := self.program_digest()) != self._last_program:
            self._last_program = program
            self.own_prompts.forget()
        return digest([self.behaviour, program, float(self.timeout), self.own_placeholders])

    def one_spelling(self, setup: Setup) -> Setup:
        return replace(setup, hyperparameters={**self.defaults, **setup.hyperparameters})

    def check(self, version: VersionSpec, problems: Sequence[ProblemSpec]) -> None:
        folder = self.files.folder
        if not folder.is_dir():
            raise InputError(f"{self.subject}'s folder, {folder}, is gone.")
        self.check_program()
        for pattern in self.files.watch:
            if not any(iglob(pattern, root_dir=folder, recursive=True)):  # noqa: PTH207
                raise InputError(f"{pattern!r} is under `watch`, but nothing in {folder} matches it.")
        try:
            check_placeholders(version, problems, self.places, exempt=self.own_placeholders)
        except InputError as error:
            raise InputError(f"{error} List those that the program fills under `own_placeholders`.") from None
        self.grader.check(problems, is_only_score=self.metrics.keys() <= {*self.grader.metrics, "mtok"})

    def likely_requests(self, setup: Setup, problem: ProblemSpec) -> Sequence[tuple[Request, float]]:
        return [(Request.of(PROGRAM, "", "".join([*self._prompts(setup, problem).values(), setup.tools])), 1.0)]

    def _prompts(self, setup: Setup, problem: ProblemSpec) -> dict[str, str]:
        if EVERY_PLACEHOLDER in self.own_placeholders:
            return dict(setup.templates)
        values = {name: value for name, value in input_columns(problem).items() if name not in self.own_placeholders}
        return {name: fill(text, values) for name, text in setup.templates.items()}

    async def run(self, trial: TrialInput) -> Outcome:
        given = {
            "seed": trial.seed,
            "prompts": self._prompts(trial.setup, trial.problem),
            "hyperparameters": self.one_spelling(trial.setup).hyperparameters,
            "trial": trial.id,
            "category": trial.problem.category,
        }
        if trial.setup.tools:
            given["tools"] = json.loads(trial.setup.tools)
        if trial.setup.request:
            given["request"] = json.loads(trial.setup.request)
        return await graded(self.grader, trial, await trial.pay(partial(self._attempt, trial, given)))

    async def _attempt(self, trial: TrialInput, given: Json) -> Outcome:
        ran = await self.run_program(trial.problem, trial.setup, given)
        secrets, trace = self._secrets().except_in(as_text(dict(trial.problem.data))), trial.trace
        trace.update(secrets.redact_all(ran.facts), seconds=round(ran.seconds, 3))
        trace.update({stream: _end_of(secrets.redact(text)) for stream, text in ran.printed.items()})
        spending = read_spending(ran.result)
        tokens, cost, model = (
            spending.tokens or 0,
            self._cost(spending, ran, trial.billing),
            secrets.redact(spending.model)[:200],
        )
        last_words = excerpt(last_line(trace["stderr"]), 500)
        if ran.refusal:
            raise ProgramOutage("model", ran.refusal, tokens, cost)
        if ran.outage:
            cause = excerpt(secrets.redact(f"{self.subject} {ran.failure}."))
            raise ProgramOutage(ran.outage, last_words or cause, tokens, cost)
        if model:
            trace["model"] = model
        crash = Outcome(RUNTIME_ERROR, {}, trace, tokens=tokens, cost=cost, model=model, seconds=ran.seconds)
        if ran.failure:
            cause = secrets.redact(f"{self.subject} {ran.failure.removesuffix('.')}.")
            return replace(crash, error=excerpt(cause if last_words in cause else f"{cause} {last_words}"))
        try:
            report = read_report(secrets.redact_all(ran.result), is_graded=bool(self.grader))
        except InputError as error:
            return replace(crash, error=excerpt(f"{self.subject} {error}"))
        metrics = report.metrics
        if spending.tokens is not None and "mtok" in self.metrics:
            metrics.setdefault("mtok", mtok(tokens))
        _record(report, trace)
        # Undiscounted, as for every trial, so that the order of calls can't favour one side.
        if spending.cost is None and (full := _price(spending.usage, trial.billing, cached=False)) not in (None, cost):
            metrics = {"cost": full or 0.0} | metrics
        return replace(crash, status="DONE", metrics=metrics, diagnoses=list(map(_diagnosis, trace.get("flags", ()))))

    def _secrets(self) -> Secrets:
        if self.files.secrets is None:
            self.program_digest()  # Finds the .env files.
        return self.files.secrets or Secrets()

    def _cost(self, spending: Spending, ran: Ran, billing: Billing) -> float | None:
        if spending.cost is not None:
            return spending.cost
        if (priced := _price(spending.usage, billing, cached=True)) is not None:
            return priced
        return 0.0 if self.stated_cost is None and ran.is_free and not spending.tokens else self.stated_cost

    def brief(self, problem: ProblemSpec, trace: Trace) -> str:
        """Raw output is left out: nobody chose it for the optimizer, and it could hold anything."""
        fields = {name: as_text(value) for name, value in problem.data.items() if not _is_hidden(name)}
        lines = [f"Column {name}: {excerpt(text, 600)}" for name, text in fields.items() if text]
        shown = ("answer", "tool_calls", "metrics", "flags", "log")
        lines += [f"{key}: {excerpt(as_text(trace[key]))}" for key in shown if key in trace]
        if "metrics" not in trace:
            lines.append("The program timed out." if trace.get("timed_out") else "The program failed.")
        return "\n".join([*lines, grades_brief(trace)]).strip()

    def answers(self, problem: ProblemSpec) -> Sequence[str]:
        texts = (as_text(value) for name, value in problem.data.items() if name == "expected" or _is_hidden(name))
        return [*filter(None, texts), *self.grader.values(problem)]


def _price(uses: Sequence[Use], billing: Billing, *, cached: bool) -> float | None:
    """A program may name its model as an experiment does, with the provider first."""
    total = 0.0
    for use in uses:
        provider, _, bare = use.model.partition(":")
        tariff = billing.tariff(bare if provider in PROVIDERS else use.model) if use.model else None
        if use.cost is not None and (cached or not tariff):
            total += use.cost
        elif tariff:
            total += tariff.cost(use.tokens if cached else use.tokens.uncached())
        else:
            return None
    return total if uses else None


def _record(report: ProgramOutput, trace: Trace) -> None:
    extras = {
        "log": _end_of(report.log),
        "session": report.session[:200],
        "flags": [excerpt(flag, 300) for flag in report.flags],
        "tool_calls": report.tool_calls,
    }
    if report.output is not None:
        trace["answer"], extras["reasoning"] = split_reasoning(report.output)
    trace.update({key: value for key, value in extras.items() if value}, metrics=report.metrics)


def _diagnosis(flag: str) -> Diagnosis:
    return Diagnosis("-".join(re.findall(r"\w+", flag.lower()))[:40] or "flag", flag)


def _is_hidden(column: str) -> bool:
    return bool(HIDDEN_COLUMN.search(column.lower()))


def _end_of(text: str) -> str:
    """Only for text that is already redacted, so that no cut leaves half a secret."""
    return text if len(text) <= STORED_CHARACTERS else f"[…]{text[-STORED_CHARACTERS:]}"
