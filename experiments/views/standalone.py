"""An iteration as one HTML file, made from the parts of its page, for someone who has no account."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

from experiments.errors import Conflict
from experiments.metric import Scale
from experiments.models import Iteration, Measurement
from experiments.planning.case_index import cases_of_verdict, has_cases
from experiments.services.grades import about_grades
from experiments.views import answers
from experiments.views.changes import changed_parts
from experiments.views.iterations import figures, problem_rows

MOST_ROWS = 200  # Of each group.
ONLY_COUNTED = ("passing", "untried", "untouched")
STYLES = ("site.css", "answers.css")
# Users' text is escaped by then, so this finds only our own links, which would lead to a sign-in page.
LINK = re.compile(r'(<a\b[^>]*?) href="(?!#)[^"]*"')


def iteration_html(iteration: Iteration) -> str:
    item, measurement = iteration.item, iteration.measurement
    if measurement is None or (item and item.state == "measuring"):
        raise Conflict(f"There is no verdict on {iteration} yet.")
    context = {
        "iteration": iteration,
        "experiment": iteration.experiment,
        "item": item,
        "scale": Scale.of(iteration.metrics),
        "parts": changed_parts(iteration.parent.spec, iteration.candidate.spec, iteration.experiment.places),
        "notes": about_grades(iteration)["grade_notes"],
        "styles": "".join(Path(str(finders.find(name))).read_text("utf-8") for name in STYLES),
        "now": timezone.now(),
        **figures(iteration, measurement),
    }
    if has_cases(iteration.experiment):
        context["sections"] = _sections(iteration, measurement)
    else:
        context |= problem_rows(iteration, list(measurement.problems.order_by("rank")))
    return LINK.sub(r"\1", render_to_string("experiments/standalone.html", context))


def _sections(iteration: Iteration, measurement: Measurement) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for case in cases_of_verdict(measurement):
        groups[case.group].append(case)
    titles = [f"Before, {iteration.parent}", f"After, {iteration.candidate}"]
    return [
        {
            "name": name,
            "title": title,
            "size": len(groups[name]),
            "rows": [] if name in ONLY_COUNTED else answers.rows_of(groups[name][:MOST_ROWS], titles),
        }
        for place, (name, title) in enumerate(answers.VERDICT_TABS.items())
        if groups[name] or place < answers.ALWAYS_SHOWN
    ]
