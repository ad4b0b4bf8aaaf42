"""One call, and the checks on its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from experiments.checks import Grader, grades_brief
from experiments.checks.table import CHECKS
from experiments.digest import digest
from experiments.errors import InputError, suggestion
from experiments.metric import Metric, mtok
from experiments.pipelines.base import Hyperparameter, Outcome, Trace, TrialInput
from experiments.pipelines.columns import check_format_fields, check_placeholders, excerpt
from experiments.pipelines.grading import graded
from experiments.pipelines.hyperparameters import hyperparameter_values
from experiments.pipelines.prompt.request import (
    ROLE,
    build_request,
    check_requests,
    one_spelling,
    prompt_in,
    traced,
    traced_calls,
)
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.problems.placeholders import expected_text
from experiments.problems.problem import ProblemSpec, SetKind
from experiments.problems.rows import as_text
from experiments.providers.base import ANSWER_ROOM, Request

# Each is a hyperparameter only where the experiment sets it: many models refuse any temperature.
HYPERPARAMETERS = {
    "temperature": Hyperparameter(1.0, "How much the answers vary.", 0, 2),
    "max_tokens": Hyperparameter(ANSWER_ROOM, "The longest answer, in tokens.", 1, 128_000),
}


class PromptPipeline:
    behaviour = 1
    problem_kind: SetKind = "cases"
    roles = (ROLE,)
    default_templates: Mapping[str, str] = {}

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.grader = Grader(settings)
        if not self.grader:
            raise InputError(f"'check' is missing. {suggestion('', CHECKS)}")
        self.metrics = self.grader.metrics | {"mtok": Metric(0.0)}
        self.places: Mapping[str, str] = settings.get("prompts", {})
        given = settings.get("hyperparameters", {})
        values = hyperparameter_values(HYPERPARAMETERS, given)
        self.hyperparameters = {name: replace(HYPERPARAMETERS[name], default=values[name]) for name in given}

    @property
    def rules(self) -> str:
        return (
            "Each case is one model call. The `user` template, and `system` if there is one, are filled from the "
            f"case's columns. {self.grader.rules} The model never sees what is expected."
        )

    def identity(self) -> str:
        return digest(["prompt", self.behaviour])

    def one_spelling(self, setup: Setup) -> Setup:
        return one_spelling(setup)

    def check(self, version: VersionSpec, problems: Sequence[ProblemSpec]) -> None:
        hyperparameter_values(HYPERPARAMETERS, version.hyperparameters)
        check_placeholders(version, problems, self.places)
        check_format_fields(version, problems, self.places)
        check_requests(version, problems, self.places)
        self.grader.check(problems)

    def likely_requests(self, setup: Setup, problem: ProblemSpec) -> Sequence[tuple[Request, float]]:
        return [(build_request(setup, problem), 1.0)]

    async def run(self, trial: TrialInput) -> Outcome:
        request, trace = build_request(trial.setup, trial.problem), trial.trace
        trace.update(traced(request), expected=expected_text(trial.problem))
        reply = await trial.ask("answer", request)
        trace.update(answer=reply.text, finish=reply.finish)
        if reply.reasoning:
            trace["reasoning"] = reply.reasoning
        if reply.tool_calls:
            trace["tool_calls"] = traced_calls(reply.tool_calls)
        # A judge's tokens are a cost of measuring, not of the prompt.
        return await graded(self.grader, trial, Outcome("DONE", {"mtok": mtok(reply.tokens)}, trace))

    def brief(self, problem: ProblemSpec, trace: Trace) -> str:
        fields = {
            "Prompt": prompt_in(trace),
            "Answer": trace.get("answer"),
            "Tool calls": as_text(trace.get("tool_calls")),
            "Expected": trace.get("expected"),
        }
        lines = [f"{label}: {excerpt(text)}" for label, text in fields.items() if text]
        return "\n".join([*lines, grades_brief(trace)]).strip()

    def answers(self, problem: ProblemSpec) -> Sequence[str]:
        return self.grader.values(problem)
