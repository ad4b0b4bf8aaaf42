"""Importing, editing and retiring problems."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction

from experiments.errors import InputError
from experiments.models import Problem, ProblemSet
from experiments.problems.problem import ProblemFile, ProblemSpec, Skipped
from experiments.services.editions import Edit
from experiments.text import checked_text

BUILTIN = "builtin"
MAX_SET_NAME = 100


@dataclass(frozen=True)
class Imported:
    problem_set: ProblemSet
    imported: int
    added: int
    changed: int
    retired: int
    skipped: list[Skipped]


@transaction.atomic
def import_problems(set_name: str, file: ProblemFile, *, mirror: bool = False) -> Imported:
    """Add or update problems by name. With `mirror`, the set becomes the file: the others are retired."""
    set_name = checked_text(set_name, "The set's name", MAX_SET_NAME)
    if not set_name:
        raise InputError("The set needs a name.")
    if not file.problems:
        first = f" {file.skipped[0].name}: {file.skipped[0].reason}" if file.skipped else ""
        raise InputError(f"The file holds no problem that can be used.{first}")
    problem_set, _ = ProblemSet.objects.get_or_create(name=set_name, defaults={"kind": file.kind})
    if problem_set.kind != file.kind:
        raise InputError(f"The set {set_name} holds {problem_set.kind}, and this file holds {file.kind}.")
    edit = Edit(problem_set)
    names = {spec.name for spec in file.problems}
    added, changed = edit.store(file.problems, revive=mirror)
    retired = edit.retire([name for name in edit.stored if name not in names]) if mirror else 0
    edit.publish()
    return Imported(edit.problem_set, len(file.problems), added, changed, retired, file.skipped)


@transaction.atomic
def save_problem(problem_set: ProblemSet, spec: ProblemSpec) -> Problem:
    edit = Edit(problem_set)
    edit.store([spec])
    edit.publish()
    return problem_set.problems.get(name=spec.name)


@transaction.atomic
def set_retired(problems: Iterable[Problem], retired: bool) -> None:
    problems = list(problems)
    for problem_set in ProblemSet.objects.filter(pk__in={problem.problem_set_id for problem in problems}).order_by(
        "pk"
    ):
        edit = Edit(problem_set)
        own = [problem for problem in problems if problem.problem_set_id == problem_set.pk]
        if retired:
            edit.retire([problem.name for problem in own])
        else:
            edit.store([problem.revisions.latest("number").spec() for problem in own], revive=True)
        edit.publish()


def builtin_set() -> ProblemSet:
    from experiments.problems.files import read_problems
    from experiments.problems.problem import builtin_path

    existing = ProblemSet.objects.filter(name=BUILTIN).first()
    return existing or import_problems(BUILTIN, read_problems(builtin_path())).problem_set
