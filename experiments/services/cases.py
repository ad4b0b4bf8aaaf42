"""What a reviewer does to a case on reading its answers: marking it, correcting it, and making a new one."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from django.db import transaction
from django.db.models import Count
from django.db.models.fields.json import KT

from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Problem, ProblemRevision, ProblemSet, Trace, Trial
from experiments.models.seen import expect, stamp
from experiments.problems.cases import cases_from
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import Row, as_text
from experiments.problems.schema import Table, validated
from experiments.services.problem_editing import check_and_save

MOST_LABELS = 1000
CASES_A_LABEL = 4  # On average. With fewer, the answers are free text.


class NewInputs(Table):
    inputs: list[str]


@transaction.atomic
def set_critical(problem: Problem, critical: bool) -> None:
    check_and_save(problem.problem_set, replace(_as_it_is(problem), critical=critical))


@transaction.atomic
def correct_expected(problem: Problem, expected: str) -> None:
    spec = _as_it_is(problem)
    data = {**spec.data, "expected": typed_like(spec.data.get("expected"), expected, "expected")}
    check_and_save(problem.problem_set, replace(spec, data=data))


def add_case(
    experiment: Experiment, columns: Mapping[str, Any], like: Trial | None = None, critical: bool = False
) -> Problem:
    """`columns` are laid over those of the trial's case. For a function they are `inputs`, which join its own."""
    if experiment.problem_set.kind == "cases":
        return _add_row(experiment.problem_set, columns, like, critical)
    if like is None or columns.keys() - {"inputs"}:
        raise InputError(f"{experiment} has functions. Name a trial, and give only `inputs`: the calls to add.")
    calls = validated(NewInputs, {"inputs": troubled_calls(like), **columns}).inputs
    return _add_inputs(like.revision.problem_id, calls, critical)


def troubled_calls(trial: Trial) -> list[str]:
    """The witnesses that the writers disputed or failed, and that aren't among the problem's hidden inputs."""
    rounds = Trace.objects.filter(trial=trial).values_list("data__rounds", flat=True).first()
    rounds = rounds if trial.experiment.pipeline_kind == "witness" and rounds else []
    calls = [row["call"] for each in rounds for row in each["witnesses"] if row["failing"] or row["state"] == "open"]
    revision = trial.revision.problem.revision or trial.revision
    return [call for call in dict.fromkeys(calls) if call not in revision.data["inputs"]]


def _add_inputs(problem_id: int, calls: Sequence[str], critical: bool) -> Problem:
    """The reference gives their right results. No lock is held while it runs, so an edit meanwhile refuses this one."""
    problem = Problem.objects.select_related("revision__problem").get(pk=problem_id)
    assert problem.revision is not None
    expect(stamp(problem))
    spec = problem.revision.spec()
    inputs = spec.data["inputs"]
    if not (new := [call for call in dict.fromkeys(map(str.strip, calls)) if call and call not in inputs]):
        raise Conflict(f"Give a call that isn't yet among the hidden inputs of {problem}.")
    spec = replace(spec, data={**spec.data, "inputs": [*inputs, *new]}, critical=critical or None)
    return check_and_save(problem.problem_set, spec)


@transaction.atomic
def _add_row(problem_set: ProblemSet, columns: Mapping[str, Any], like: Trial | None, critical: bool) -> Problem:
    """A variant shares its case's split, or it would give that one away."""
    problem_set = _locked(problem_set)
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


class KnownAnswers:
    """The expected answers of a set, where they are so few that a new one is likely to be a slip."""

    def __init__(self, problem_set: ProblemSet) -> None:
        in_use = ProblemRevision.objects.filter(problem__problem_set=problem_set, removed_in=None)
        answers = in_use.values_list(KT("data__expected"))
        self._uses = Counter({text: n for text, n in answers.annotate(Count("id"))[: MOST_LABELS + 1] if text})

    def doubt(self, problem: Problem) -> str:
        """A warning if no other case expects what this one does."""
        label = problem.revision.data.get("expected") if problem.revision else None
        are_few = len(self._uses) <= min(MOST_LABELS, self._uses.total() / CASES_A_LABEL)
        if not (are_few and isinstance(label, str) and self._uses[label] == 1):
            return ""
        others = {text.casefold(): text for text in self._uses if text != label}
        meant = [f" Did you mean “{others[text]}”?" for text in get_close_matches(label[:200].casefold(), others, 1)]
        return f"No other case expects “{label[:200]}”.{''.join(meant)}"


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
