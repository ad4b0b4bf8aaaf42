"""One call and a check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from experiments.digest import digest
from experiments.errors import InputError, suggestion
from experiments.metric import Metric, mtok
from experiments.pipelines.base import RUNTIME_ERROR, Diagnosis, Hyperparameter, Outcome, Trace, TrialInput
from experiments.pipelines.columns import check_placeholders, excerpt
from experiments.pipelines.hyperparameters import hyperparameter_values
from experiments.pipelines.prompt.checks import CHECKS, DIRECT_CHECKS
from experiments.pipelines.prompt.judge import DEFAULT_RUBRIC, grade
from experiments.pipelines.prompt.request import (
    build_request,
    check_requests,
    one_spelling,
    prompt_in,
    traced,
    traced_calls,
)
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.problems.columns import how_to_name_answers
from experiments.problems.placeholders import (
    check_columns,
    expected_text,
)
from experiments.problems.problem import ProblemSpec, SetKind
from experiments.problems.rows import as_text
from experiments.providers.base import ANSWER_ROOM

# Each is a hyperparameter only where the experiment sets it: many models refuse any temperature.
HYPERPARAMETERS = {
    "temperature": Hyperparameter(1.0, "How much the answers vary.", 0, 2),
    "max_tokens": Hyperparameter(ANSWER_ROOM, "The longest answer, in tokens.", 1, 128_000),
}
UNFINISHED = {
    "length": Diagnosis("cut-off", "The answer was cut off at the token limit."),
    "refusal": Diagnosis("refusal", "The model refused to answer."),
}


class PromptPipeline:
    behaviour = 1
    problem_kind: SetKind = "cases"
    metrics = {"correctness": Metric(1.0), "mtok": Metric(0.0)}
    default_templates: Mapping[str, str] = {}

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.check_name: str = settings.get("check", "")
        if self.check_name not in CHECKS:
            cause = f"there is no check {self.check_name!r}." if self.check_name else "'check' is missing."
            raise InputError(f"{cause} {suggestion(self.check_name, CHECKS)}")
        self.direct = DIRECT_CHECKS.get(self.check_name)
        self.rubric: str = settings.get("rubric", "").strip()
        if self.direct and self.rubric:
            raise InputError(f'the check {self.check_name!r} uses no rubric. Remove it, or set check = "judge".')
        self.roles = ("answerer",) if self.direct else ("answerer", "judge")
        self.calls_per_trial = float(len(self.roles))
        given = settings.get("hyperparameters", {})
        values = hyperparameter_values(HYPERPARAMETERS, given)
        self.hyperparameters = {name: replace(HYPERPARAMETERS[name], default=values[name]) for name in given}

    @property
    def rules(self) -> str:
        passing = self.direct.meaning if self.direct else "a judge, whose rubric is fixed, passes it"
        return (
            "Each case is one model call. The `user` template, and `system` if there is one, are filled from the "
            f"case's columns. Correctness is 1 if {passing}, and otherwise 0. The model never sees what is expected."
        )

    def identity(self) -> str:
        return digest([self.behaviour, self.check_name, self.rubric])

    def one_spelling(self, setup: Setup) -> Setup:
        return one_spelling(setup)

    def check(self, version: VersionSpec, problems: Sequence[ProblemSpec]) -> None:
        hyperparameter_values(HYPERPARAMETERS, version.hyperparameters)
        check_placeholders(version, problems)
        check_columns("The rubric", self.rubric, problems, exempt=["expected"])
        check_requests(version, problems)
        for problem in problems:
            self._check_expected(problem)

    def _check_expected(self, problem: ProblemSpec) -> None:
        if not (expected := expected_text(problem)).strip() and not self.rubric:
            if "expected" not in problem.data:
                raise InputError(how_to_name_answers(problem))
            raise InputError(
                f"The case {problem.name!r} has an empty `expected`, which {self.check_name!r} checks against."
            )
        try:
            if self.direct:
                self.direct.read(expected)
        except InputError as error:
            raise InputError(f"In `expected` of the case {problem.name!r}, {error}") from None

    async def run(self, trial: TrialInput) -> Outcome:
        self._check_expected(trial.problem)  # Before paying for an answer that couldn't be checked.
        request, expected = build_request(trial.setup, trial.problem), expected_text(trial.problem)
        trace = trial.trace
        trace.update(traced(request), check=self.check_name, expected=expected)
        reply = await trial.ask("answer", request)
        trace.update(answer=reply.text, finish=reply.finish)
        if reply.tool_calls:
            trace["tool_calls"] = traced_calls(reply.tool_calls)
        if self.direct:
            note = await self.direct.fault(reply.text, expected)
        else:
            passed = await grade(trial, reply.text, self.rubric or DEFAULT_RUBRIC)
            if passed is None:
                error = "The judge gave no grade that could be read, even when asked again. The answer was not graded."
                return Outcome(RUNTIME_ERROR, {}, trace, error, [Diagnosis("judge-failed", error)])
            note = "" if passed else "The judge failed the answer."
        trace.update(passed=not note, note=note)
        # The judge's tokens are a cost of measuring, not of the prompt.
        metrics = {"correctness": float(not note), "mtok": mtok(reply.tokens)}
        diagnoses = [UNFINISHED[reply.finish]] if reply.finish in UNFINISHED else []
        return Outcome("FAILED" if note else "PASSED", metrics, trace, diagnoses=diagnoses)

    def brief(self, problem: ProblemSpec, trace: Trace) -> str:
        fields = {
            "Prompt": prompt_in(trace),
            "Answer": trace.get("answer"),
            "Tool calls": as_text(trace.get("tool_calls")),
            "Expected": trace.get("expected"),
            "Check": "Passed." if trace.get("passed") else trace.get("note"),
            "Judge's reasons": trace.get("judge", {}).get("reasons"),
        }
        return "\n".join(f"{label}: {excerpt(text)}" for label, text in fields.items() if text)

    def answers(self, problem: ProblemSpec) -> Sequence[str]:
        return [expected] if (expected := expected_text(problem)) else []
