"""Writing down the gate's verdict, and putting it before a person."""

import json
from typing import Any

from django.db.models import Count, Sum

from experiments.gate import Report
from experiments.models import Measurement, ProblemResult, ReviewItem
from experiments.models.bulk import insert_rows
from experiments.planning.comparison import Comparison
from experiments.planning.summary import finish_run, summarize_run

PRIORITY = {"better": 10, "mixed": 15, "incomplete": 30, "no-gain": 40, "worse": 50}
STATUS_ORDER = ["broken", "lost", "gained", "unchanged", "unmeasured", "untouched"]


def record_measurement(comparison: Comparison, report: Report) -> Measurement:
    """The caller holds the locks of the work and its experiment."""
    iteration, content = comparison.iteration, report.as_dict()
    rows = sorted(content.pop("problems"), key=_regressions_first)
    trial_ids = list(comparison.trials.values_list("id", flat=True))
    spent = comparison.new_trials.filter(state="done").aggregate(
        count=Count("id"), priced=Count("cost"), dollars=Sum("cost", default=0.0), token_count=Sum("tokens", default=0)
    )
    score = content["overall"]["score"] if content["overall"] else {}
    measurement = Measurement.objects.create(
        iteration=iteration,
        verdict=report.verdict,
        sentence=report.sentence,
        report=content,
        score=score.get("after"),
        change=score.get("change"),
        planned_trials=len(trial_ids),
        new_trials=spent["count"],
        cost=spent["dollars"] if spent["priced"] == spent["count"] else None,
        tokens=spent["token_count"],
    )
    insert_rows(Measurement.trials.through(measurement=measurement), ["trial_id"], zip(trial_ids))
    insert_rows(
        ProblemResult(measurement=measurement),
        ["revision_id", "rank", "row"],
        ((comparison.entries[row["name"]].revision_id, rank, json.dumps(row)) for rank, row in enumerate(rows)),
    )
    iteration.measurement = measurement
    iteration.save(update_fields=["measurement"])
    for run in comparison.runs.values():
        finish_run(run, summarize_run(run))
    ReviewItem.objects.filter(iteration=iteration).update(
        state=ReviewItem.State.AWAITING,
        note="",
        verdict=report.verdict,
        summary=report.sentence,
        priority=PRIORITY[report.verdict],
    )
    iteration.experiment.refresh_staleness()
    return measurement


def _regressions_first(row: dict[str, Any]) -> tuple[int, float]:
    change = row["score"]["change"] or 0.0
    return STATUS_ORDER.index(row["status"]), -change if row["status"] == "gained" else change
