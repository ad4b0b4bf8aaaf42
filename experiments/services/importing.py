"""Importing a file over a set, with an account of what that changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from django.db import transaction

from experiments.models import ProblemSet, ReviewItem
from experiments.problems.problem import ProblemFile, ProblemSpec, Skipped
from experiments.problems.rows import as_text, column_key
from experiments.services.problems import SetEdit, set_for

LISTED = 100


@dataclass(frozen=True)
class EditedColumn:
    problem: str
    column: str
    before: str | None  # None where there was no such column.
    after: str | None


@dataclass(frozen=True)
class ImportReport:
    imported: int
    added: int
    changed: int
    skipped: list[Skipped]
    dry_run: bool
    experiments: list[str]  # Those that use the set.
    made_stale: int  # Iterations that awaited a decision.
    new: list[str]  # This and the next stop at LISTED.
    differences: list[EditedColumn]


@transaction.atomic
def import_file(set_name: str, file: ProblemFile, *, replace_rows: bool = False, dry_run: bool = False) -> ImportReport:
    """A case keeps the columns that the file lacks, unless `replace_rows`. A dry run does it all and keeps nothing."""
    edit = SetEdit(set_for(set_name, file))
    problem_set = edit.problem_set
    old = _stored_specs(problem_set)
    specs = file.problems
    if file.kind == "cases" and not replace_rows:
        specs = [_laid_over(old[spec.name], spec) if spec.name in old else spec for spec in specs]
    waiting = ReviewItem.objects.awaiting_decision().filter(iteration__experiment__problem_set=problem_set)
    waited = waiting.count()
    added, changed = edit.store(specs)
    edit.publish()
    report = ImportReport(
        len(specs),
        added,
        changed,
        file.skipped,
        dry_run,
        list(problem_set.experiments.filter(archived=False).order_by("name").values_list("name", flat=True)),
        max(waited - waiting.count(), 0),
        [spec.name for spec in specs if spec.name not in old][:LISTED],
        list(islice(_differences(old, specs), LISTED)),
    )
    transaction.set_rollback(dry_run)
    return report


def _stored_specs(problem_set: ProblemSet) -> dict[str, ProblemSpec]:
    columns = ("name", "revision__data", "revision__category", "revision__split", "critical")
    return {row[0]: ProblemSpec(*row) for row in problem_set.problems.values_list(*columns)}


def _laid_over(old: ProblemSpec, new: ProblemSpec) -> ProblemSpec:
    data, spelling = dict(old.data), {column_key(name): name for name in old.data}
    for name, value in new.data.items():
        name = spelling.get(column_key(name), name)
        # The id only finds the case. A table has only text, so its "7" doesn't replace a stored 7.
        if name != "id" and not (name in data and value == as_text(data[name])):
            data[name] = value
    return replace(new, data=data, category=new.category if "category" in new.data else new.category or old.category)


def _differences(old: dict[str, ProblemSpec], specs: Sequence[ProblemSpec]) -> Iterator[EditedColumn]:
    for spec in specs:
        if was := old.get(spec.name):
            before, after = _columns(was, was), _columns(spec, was)
            for column in before | after:
                if before.get(column) != after.get(column):
                    texts = (as_text(side[column]) if column in side else None for side in (before, after))
                    yield EditedColumn(spec.name, column, *texts)


def _columns(spec: ProblemSpec, old: ProblemSpec) -> dict[str, Any]:
    critical = old.critical if spec.critical is None else spec.critical
    return {**spec.data, "category": spec.category, "split": spec.split or old.split, "critical": critical}
