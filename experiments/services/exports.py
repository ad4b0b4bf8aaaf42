"""Trials as CSV and JSON Lines, streamed; and the live prompts for an application."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from django.db.models import QuerySet

from experiments.digest import digest
from experiments.models import Experiment, Iteration, Trial
from experiments.models.trials import TrialQuerySet

CHUNK = 1000
COLUMNS = {
    "trial": "id",
    "problem": "revision__problem__name",
    "revision": "revision__number",
    "category": "revision__category",
    "split": "revision__split",
    "seed": "seed",
    "version": "version__number",
    "simulated": "version__simulated",
    "fingerprint": "fingerprint",
    "state": "state",
    "status": "status",
    "tokens": "tokens",
    "cost": "cost",
    "error": "error",
}
Marks = Mapping[str, Callable[[int], object]]  # more columns, by the trial's id
NO_MARKS: Marks = {}
FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def live_prompts(experiment: Experiment, category: str = "") -> dict[str, Any]:
    version = experiment.live_version
    content = {"experiment": experiment.name, "version": version.number, "category": category}
    setup = version.spec.for_category(category)
    content |= vars(setup) | {"tools": json.loads(setup.tools or "[]"), "request": json.loads(setup.request or "{}")}
    return content | {"etag": digest(content)}


def trials_of(iteration: Iteration) -> tuple[TrialQuerySet, Marks]:
    """Its trials, each marked with its side and with whether the verdict's figures count it."""
    sides = dict(iteration.runs.values_list("trials", "purpose"))
    counted = iteration.measurement.counted_ids() if iteration.measurement else None
    marks: Marks = {"side": sides.get, "counted": lambda trial_id: None if counted is None else trial_id in counted}
    return Trial.objects.filter(pk__in=iteration.runs.values("trials")), marks


def trials_jsonl(trials: QuerySet[Trial], marks: Marks = NO_MARKS) -> Iterator[str]:
    """Every planned trial, finished or not, with its trace."""
    for rows in _chunks(
        trials, COLUMNS | {"metrics": "metrics", "diagnoses": "diagnoses", "trace": "trace__data"}, marks
    ):
        yield "".join(json.dumps(row) + "\n" for row in rows)


def trials_csv(trials: QuerySet[Trial], marks: Marks = NO_MARKS) -> Iterator[str]:
    names = sorted(
        {name for rows in _chunks(trials, {"metrics": "metrics"}) for row in rows for name in row["metrics"]}
    )
    header = [*COLUMNS, *(f"metric:{name}" if name in COLUMNS or name in marks else name for name in names), *marks]
    yield _csv([header])
    for rows in _chunks(trials, COLUMNS | {"metrics": "metrics"}, marks):
        yield _csv(
            [
                [*(row[column] for column in COLUMNS), *map(row["metrics"].get, names), *map(row.get, marks)]
                for row in rows
            ]
        )


def _chunks(
    trials: QuerySet[Trial], columns: dict[str, str], marks: Marks = NO_MARKS
) -> Iterator[list[dict[str, Any]]]:
    """A query for each chunk, so that a slow download holds no cursor open."""
    ids = sorted(trials.values_list("id", flat=True))
    for start in range(0, len(ids), CHUNK):
        rows = Trial.objects.filter(pk__in=ids[start : start + CHUNK]).order_by("id").values_list(*columns.values())
        yield [
            dict(zip(columns, row, strict=True)) | {name: mark(row[0]) for name, mark in marks.items()} for row in rows
        ]


def _csv(rows: list[list[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and (cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(FORMULA_SIGNS)):
        return "'" + cell
    return cell
