"""A trial's outcome once its answer has been through the checks, for every pipeline that gives an answer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from experiments.checks import Grader
from experiments.checks.base import Answer
from experiments.checks.grader import Grading
from experiments.pipelines.base import RUNTIME_ERROR, Diagnosis, GradeColumns, Outcome, TrialInput

UNGRADED = "UNGRADED"
NO_ANSWER = {
    "length": Diagnosis("cut-off", "The answer was cut off at the token limit."),
    "refusal": Diagnosis("refusal", "The model refused to answer."),
    "empty": Diagnosis("empty", "The answer was empty."),
}


async def graded(grader: Grader, trial: TrialInput, outcome: Outcome) -> Outcome:
    """The pipeline has put the answer in the trace. Its own metrics are kept there too, for when it is regraded."""
    trace = outcome.trace
    if not grader or outcome.status == RUNTIME_ERROR:
        return outcome
    trace["metrics"] = dict(outcome.metrics)
    grading = await grader.grade(trial.problem, trace, trial.setup.templates, trial.ask)
    status, metrics, error = result_of(grading, trace)
    return replace(_answered(outcome, grader.identity, *grading.labels), status=status, metrics=metrics, error=error)


def ungraded(outcome: Outcome) -> Outcome:
    """For a program's answer whose judge must wait. It was paid for, so it is kept, and graded before it counts."""
    return replace(_answered(outcome), status=UNGRADED)


def _answered(outcome: Outcome, *grade_columns: str) -> Outcome:
    answer = Answer.of(outcome.trace)
    lack = NO_ANSWER.get(answer.finish if answer.finish != "stop" or not answer.is_empty else "empty")
    diagnoses = [*outcome.diagnoses, *filter(None, [lack])]
    return replace(outcome, diagnoses=diagnoses, grade_columns=GradeColumns(answer.digest, *grade_columns))


def result_of(grading: Grading, trace: Mapping[str, Any]) -> tuple[str, dict[str, float], str]:
    """The status, metrics and error that the grades give a trial."""
    if grading.error:
        return RUNTIME_ERROR, {}, grading.error
    return "PASSED" if grading.passed else "FAILED", trace["metrics"] | grading.values, ""
