"""Writing down the gate's verdict, and putting it before a person."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Count, Sum

from experiments.errors import Conflict
from experiments.gate import Report
from experiments.models import Experiment, Iteration, Measurement, ProblemResult, ReviewItem, Run, Trial, Work
from experiments.models.bulk import in_chunks, insert_rows
from experiments.planning.case_index import store_verdict_index
from experiments.planning.comparison import Comparison
from experiments.planning.grading import answers_of_verdict
from experiments.planning.running_cost import running_cost, with_running_cost
from experiments.planning.summary import finish_run, quoted_note, summarize_run
from experiments.verdicts import Requirement, priority

UNDECIDED = [ReviewItem.State.MEASURING, ReviewItem.State.AWAITING, ReviewItem.State.STALE]
STATUS_ORDER = ["broken", "lost", "fixed", "gained", "unchanged", "unmeasured", "untouched"]


def record_measurement(comparison: Comparison, report: Report) -> Measurement:
    """The caller holds the locks of the work and its experiment."""
    answers = answers_of_verdict(comparison.runs)
    running = running_cost(comparison, report)
    report = with_running_cost(report, running, simulated=comparison.iteration.candidate.simulated)
    report = replace(report, sentence=f"{answers['warning']} {report.sentence} {_scope(comparison)}".strip())
    iteration = comparison.iteration
    if failed_as := _failed_on_earlier_cases(iteration) if report.passed and iteration.item_id else "":
        since = f"It was {failed_as} before the cases were changed, so approving it needs a reason."
        report = replace(report, sentence=f"{report.sentence} {since}")
    content = report.as_dict() | answers | running._asdict()
    rows = sorted(content.pop("problems"), key=_regressions_first)
    counted = content.pop("counted")
    for outdated in in_chunks(content.pop("outdated")):
        Trial.objects.filter(pk__in=outdated).update(outdated=True)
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
    insert_rows(Measurement.counted.through(measurement=measurement), ["trial_id"], zip(counted))
    insert_rows(
        ProblemResult(measurement=measurement),
        ["revision_id", "rank", "row"],
        ((comparison.entries[row["name"]].revision_id, rank, json.dumps(row)) for rank, row in enumerate(rows)),
    )
    store_verdict_index(measurement)
    iteration.measurement = measurement
    iteration.save(update_fields=["measurement"])
    for run in comparison.runs.values():
        finish_run(run, summarize_run(run))
    ReviewItem.objects.filter(iteration=iteration, state__in=UNDECIDED).update(
        state=ReviewItem.State.AWAITING,
        note="",
        verdict=report.verdict,
        summary=report.sentence,
        passed=report.passed and not failed_as,
        priority=priority(report.verdict, report.passed),
    )
    iteration.experiment.refresh_staleness()
    return measurement


def _scope(comparison: Comparison) -> str:
    if comparison.iteration.kept_back is None:
        return quoted_note(next(iter(comparison.runs.values())))
    rechecked = len(comparison.entries.keys() & comparison.iteration.policy.get("rechecked", ()))
    unused = f"problems that the search never used, {len(comparison.entries) - rechecked:,} in all"
    if rechecked:
        return f"This rests on {unused}, and on {rechecked:,} that it seemed to break in training."
    return f"This rests only on {unused}."


def _failed_on_earlier_cases(iteration: Iteration) -> str:
    """Whoever has seen a verdict can choose cases that turn it, and the gate's test doesn't allow for that.

    Reapplying the same change, or proposing it again, reuses its trials just as a top-up does.
    """
    failed = Measurement.objects.filter(
        iteration__parent=iteration.parent_id,
        iteration__candidate=iteration.candidate_id,
        iteration__runs__problems_edition__lt=iteration.problems_edition,
        report__passed=False,
    ).exclude(verdict="incomplete")
    required = Requirement.of(iteration.policy).name
    verdicts = failed.order_by("-id").values_list("verdict", "iteration__policy")
    return next((verdict for verdict, policy in verdicts if Requirement.of(policy).name == required), "")


@transaction.atomic
def recompute(iteration: Iteration) -> Measurement:
    """A new verdict from the same trials with their present grades. Earlier ones, and any decision, stay on record."""
    work = Work.objects.lock(iteration.runs.latest("id").work_id)
    experiment = work.experiment = Experiment.objects.lock(iteration.experiment_id)
    iteration = Iteration.objects.get(pk=iteration.pk)
    measurement = iteration.measurement
    if measurement is None or iteration.runs.filter(state=Run.State.OPEN).exists():
        raise Conflict("This change is still being measured, and its verdict will count the present grades.")
    experiment.study_cases()
    graders = set(measurement.trials.exclude(answer_digest="").values_list("graded_by", flat=True).distinct())
    is_current = graders == {experiment.pipeline.grader.identity}
    if len(graders) > 1 and not is_current:
        raise Conflict(f"Only some of its answers have been regraded. Run `kibitzer regrade {experiment}` first.")
    catches_up = is_current and iteration.experiment_edition != experiment.edition
    if catches_up:
        iteration.weights = experiment.weights
        # The trials still stand for the experiment, unless what answered them has changed as well.
        if catches_up := work.identity == experiment.pipeline.identity():
            iteration.experiment_edition = experiment.edition
    if not catches_up and not measurement.regraded_trials().exists():
        raise Conflict("No grade has changed since this verdict, so it would come out the same.")
    iteration.save(update_fields=["weights", "experiment_edition"])
    latest = {run.purpose: run.pk for run in iteration.runs.filter(work=work).order_by("id")}
    Run.objects.filter(pk__in=latest.values()).update(state=Run.State.OPEN)
    comparison = Comparison(iteration, work, closed=True)
    report = comparison.ask_gate()
    if not isinstance(report, Report):
        stopped = comparison.ask_gate(stopped=True)
        assert isinstance(stopped, Report)
        report = replace(stopped, sentence="No verdict: with the present grades, these trials don't settle it.")
    return record_measurement(comparison, report)


def recompute_undecided(experiment: Experiment) -> list[int]:
    """Returns the iterations that got a new verdict."""
    recomputed = []
    for iteration in experiment.iterations.filter(item__state__in=UNDECIDED).order_by("id"):
        with suppress(Conflict):
            recompute(iteration)
            recomputed.append(iteration.pk)
    return recomputed


def _regressions_first(row: dict[str, Any]) -> tuple[int, float]:
    change = row["score"]["change"] or 0.0
    return STATUS_ORDER.index(row["status"]), -change if row["status"] in ("fixed", "gained") else change
