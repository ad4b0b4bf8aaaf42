"""What a reviewer does to a case on reading its answers: marking it, correcting it, and making a new one."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.db import transaction

from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Problem, ProblemSet, Trial
from experiments.problems.cases import cases_from
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import Row, as_text
from experiments.services.problem_editing import check_and_save


@transaction.atomic
def set_critical(problem: Problem, critical: bool) -> None:
    check_and_save(problem.problem_set, replace(_as_it_is(problem), critical=critical))


@transaction.atomic
def correct_expected(problem: Problem, expected: str) -> None:
    spec = _as_it_is(problem)
    data = {**spec.data, "expected": typed_like(spec.data.get("expected"), expected, "expected")}
    check_and_save(problem.problem_set, replace(spec, data=data))


@transaction.atomic
def add_case(
    experiment: Experiment, columns: Mapping[str, Any], like: Trial | None = None, critical: bool = False
) -> Problem:
    """`columns` are laid over those of the trial's case. A variant shares its split, or it would give that one away."""
    problem_set = _locked(experiment.problem_set)
    if like:
        source = like.revision
        inherited = {name: value for name, value in source.data.items() if name != "id"}
        columns = inherited | {"split": source.split} | dict(columns)
    (spec,) = cases_from([Row("its columns", dict(columns))], "The new case", Columns()).problems
    if like and "category" not in columns:
        spec = replace(spec, category=like.revision.category)
    if problem_set.problems.filter(name=spec.name).exists() or (like and _inputs(spec.data) == _inputs(source.data)):
        raise Conflict("The set already has this case. Change its input, or correct the case that is there.")
    return check_and_save(problem_set, replace(spec, critical=critical))


def typed_like(old: object, text: str, column: str) -> Any:
    """A form has only text. A list, a table or a number stays one."""
    text = text.replace("\r\n", "\n")
    if text == as_text(old) and old is not None:
        return old
    if old is None or isinstance(old, str):
        return text
    with suppress(ValueError, RecursionError):
        json.dumps(value := json.loads(text), allow_nan=False)
        return value
    if isinstance(old, dict) or text.lstrip().startswith(("[", "{")):
        raise InputError(f"The column {column!r} holds JSON, and this is not valid JSON.")
    return text


def _inputs(data: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in data.items() if name not in ("id", "category", "expected")}


def _locked(problem_set: ProblemSet) -> ProblemSet:
    if problem_set.kind != "cases":
        raise InputError(f"The set {problem_set} holds functions, not cases. Edit it under Problems.")
    return ProblemSet.objects.select_for_update(no_key=True).get(pk=problem_set.pk)


def _as_it_is(problem: Problem) -> ProblemSpec:
    revision = _locked(problem.problem_set).problems.select_related("revision").get(pk=problem.pk).revision
    assert revision is not None
    return revision.spec()
