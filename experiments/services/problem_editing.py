"""Problems that arrive from a form or the API, and so haven't been through a file reader's checks."""

from dataclasses import replace
from typing import Any

from experiments.errors import InputError
from experiments.models import Problem, ProblemSet
from experiments.problems.cases import cases_from, named_as_in_a_file
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.problems.rows import MEANINGFUL_COLUMNS, Row, as_text
from experiments.problems.schema import Table, validated
from experiments.problems.text import located
from experiments.services.problems import save_problem


class FunctionData(Table):
    reference: str
    inputs: list[str]
    rivals: list[str] = []
    function: str = ""
    preamble: str = ""


def check_and_save(problem_set: ProblemSet, spec: ProblemSpec) -> Problem:
    """Call it outside a transaction: the sandbox may take seconds. Each line of the error is one fault."""
    if problem_set.kind == "functions":
        validated(FunctionData, spec.data)
        if found := _faults(spec):
            raise InputError("\n".join(found))
    else:
        spec = replace(spec, data=_checked_case(spec))
    return save_problem(problem_set, spec)


def _checked_case(spec: ProblemSpec) -> dict[str, Any]:
    with located("The case"):
        data = named_as_in_a_file(spec.data)
    if not data or "split" in data:
        raise InputError("A case needs columns, and `split` is not one of them.")
    inputs = [name for name in data if name not in MEANINGFUL_COLUMNS]
    if inputs and not any(as_text(data[name]).strip() for name in inputs):
        raise InputError(f"The case has no input: fill in {' or '.join(inputs)}.")
    return data


def _faults(spec: ProblemSpec) -> list[str]:
    from experiments.problems.validation import faults
    from experiments.sandbox import SandboxError

    try:
        return faults(spec)
    except SandboxError as error:
        return [f"The reference can't be run here: {error}"]


def with_answers_named(problem_set: ProblemSet, columns: Columns) -> ProblemFile | None:
    """The stored cases as if their file had been read with these columns. None if they have their answers."""
    revisions = problem_set.current_revisions()
    if revisions.filter(data__has_key="expected").exists():
        return None
    stored = revisions.values_list("problem__name", "data", "split")
    rows = [Row(f"case {name}", data | {"split": split}) for name, data, split in stored]
    return cases_from(rows, problem_set.name, columns)
