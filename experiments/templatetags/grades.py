"""Checks' grades, labels, and what a verdict's reader should know of them."""

from collections.abc import Mapping
from typing import Any

from django import template
from django.template import RequestContext

from experiments.checks.grader import counted_value
from experiments.models import Iteration, Trial
from experiments.services.grades import about_grades

register = template.Library()
WIDEST_MATRIX = 12
COMMONEST_MISTAKES = 15


@register.inclusion_tag("experiments/grading/grades.html", takes_context=True)
def grades(context: RequestContext, trial: Trial, keys: bool = False, anchor: int = 0) -> dict[str, Any]:
    """Each check's grade and reason, with the button that corrects it. `keys` binds the buttons to 1 to 9.

    `anchor` is the problem whose row to come back to. Without a request there are no buttons.
    """
    request = getattr(context, "request", None)
    rows = [entry | {"counted": counted_value(entry)} for entry in trial.trace.data.get("grades", ())]
    return {
        "trial": trial,
        "rows": rows,
        "keys": keys,
        "can_review": context.get("can_review"),
        "csrf_token": context.get("csrf_token"),
        "back": request and request.get_full_path() + (f"#case-{anchor}" if anchor else ""),
    }


@register.inclusion_tag("experiments/grading/notes.html", takes_context=True)
def grade_notes(context: RequestContext, iteration: Iteration) -> dict[str, Any]:
    shared = {name: context.get(name) for name in ("can_review", "csrf_token")}
    return {"iteration": iteration, **about_grades(iteration), **shared}


@register.inclusion_tag("experiments/grading/labels.html")
def label_scores(after: Mapping[str, Any], before: Mapping[str, Any] | None = None) -> dict[str, Any]:
    earlier = {row["label"]: row for row in before["labels"]} if before else {}
    sides = {"Before the change": before, "After the change": after} if before else {"Confusion matrix": after}
    return {
        "rows": [(row, earlier.get(row["label"])) for row in after["labels"] if row["cases"]],
        "before": before,
        "after": after,
        "matrices": [{"title": title, **_matrix(side["labels"])} for title, side in sides.items() if side],
    }


def _matrix(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Too many labels for a grid are shown as a list of the commonest mistakes."""
    expected = [row for row in rows if row["cases"]]
    if len(rows) > WIDEST_MATRIX:
        pairs = [(weight, row["label"], given) for row in expected for given, weight in row["given"].items()]
        return {"mistakes": sorted((pair for pair in pairs if pair[1] != pair[2]), reverse=True)[:COMMONEST_MISTAKES]}
    columns = [row["label"] for row in rows] + [""] * any("" in row["given"] for row in rows)
    cells = [(row["label"], [(given, row["given"].get(given, 0)) for given in columns]) for row in expected]
    return {"columns": columns, "cells": cells}
