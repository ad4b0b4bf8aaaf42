"""Bringing stored answers up to the present checks and corrections, without buying them again.

A verdict or a run's score is never taken from a trial that is behind: `advance` asks here first.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from experiments.checks import Grader
from experiments.checks.grader import apply_corrections
from experiments.models import (
    CaseIndex,
    Correction,
    Experiment,
    Iteration,
    Run,
    StoredReply,
    Trace,
    Trial,
    Version,
    Work,
)
from experiments.models.bulk import in_chunks
from experiments.pipelines.base import Ask, GradeColumns
from experiments.pipelines.grading import result_of
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Origin
from experiments.text import storable, storable_json

BATCH = 1000
JUDGED_BATCH = 250
MOST_CALLS = 4  # For one grade: a repair, and each again with more room.
# From the models by role, the origin, the replies that are already paid for and the prefix of their positions.
AskFor = Callable[[Mapping[str, str], Origin, Mapping[str, StoredReply], str], Ask]


@dataclass
class StoredAnswer:
    trial_id: int
    revision_id: int
    answer_digest: str
    metrics: dict[str, float]
    trace: dict[str, Any]

    def __post_init__(self) -> None:
        """A trial whose check fails has no metrics, so those that no check gives wait in the trace."""
        graded = {entry["name"] for entry in self.trace.get("grades", ())}
        others = {name: value for name, value in self.metrics.items() if name not in graded}
        self.trace["metrics"] = self.trace.get("metrics", {}) | others


ANSWER_COLUMNS = ("id", "revision_id", "answer_digest", "metrics", "trace__data")


@dataclass(frozen=True)
class Regraded:
    answers: list[StoredAnswer]
    interruption: BaseException | None


@dataclass(frozen=True)
class RegradeStep:
    """Some stored answers to grade again. A judge's calls count against the work's limits, like any other."""

    work: Work
    grader: Grader
    answers: list[tuple[StoredAnswer, ProblemSpec, Mapping[str, str]]]  # Each with its case and its templates.
    replies: dict[str, StoredReply]
    waiting: Sequence[int]  # The trials of the steps to come.

    async def consult(self, ask_for: AskFor) -> Regraded:
        async def grade(answer: StoredAnswer, problem: ProblemSpec, templates: Mapping[str, str]) -> StoredAnswer:
            origin = Origin(f"regrade/{answer.trial_id}", problem.name, problem.data)
            ask = ask_for(self.grader.models, origin, self.replies, f"{_prefix(self.grader)}{answer.trial_id}/")
            await self.grader.grade(problem, answer.trace, templates, ask)
            return answer

        # Calls in flight are paid for, so an outage or a limit lets them finish, and their grades are kept.
        ended = await asyncio.gather(*(grade(*each) for each in self.answers), return_exceptions=True)
        interruption = next((end for end in ended if isinstance(end, BaseException)), None)
        return Regraded([end for end in ended if isinstance(end, StoredAnswer)], interruption)

    def record(self, regraded: Regraded) -> "RegradeStep | None":
        """Returns the next step, which saves studying all the cases again for each."""
        with transaction.atomic():
            Work.objects.lock(self.work.pk)
            experiment = Experiment.objects.lock(self.work.experiment_id)
            changed = store_grades(experiment, regraded.answers)
            # A run's index may outlive its summary only through corrections, which are laid over it.
            CaseIndex.objects.filter(run__experiment=self.work.experiment_id, run__summary__isnull=True).delete()
            Work.objects.filter(pk=self.work.pk).update(
                answers_regraded=F("answers_regraded") + len(regraded.answers),
                grades_changed=F("grades_changed") + len(changed),
            )
        if regraded.interruption:
            raise regraded.interruption
        has_same_checks = experiment.edition == self.work.experiment.edition
        return _step(self.work, self.grader, self.waiting) if self.waiting and has_same_checks else None


def next_regrading(work: Work) -> RegradeStep | None:
    """For the trials that this work may count. None once they are all up to date."""
    experiment = work.experiment
    grader = experiment.pipeline.grader
    if not grader:
        return None
    experiment.study_cases()
    if work.weights.keys() != experiment.weights.keys():  # Checks have come or gone since the work began.
        Work.objects.filter(pk=work.pk).update(weights=experiment.weights)
        Iteration.objects.filter(runs__work=work, runs__state=Run.State.OPEN).update(weights=experiment.weights)
        work.weights = experiment.weights
    trials = _may_count(work)
    if outdated := list(behind(trials, grader).order_by("id").values_list("id", flat=True)):
        return _step(work, grader, outdated)
    if experiment.corrections.exists():
        given = experiment.corrections.filter(revision=OuterRef("revision"), answer_digest=OuterRef("answer_digest"))
        with transaction.atomic():
            locked = Experiment.objects.lock(experiment.pk)
            store_grades(locked, stored_answers(trials.filter(Exists(given), corrected=None)))
    return None


def behind(trials: QuerySet[Trial], grader: Grader) -> QuerySet[Trial]:
    return trials.exclude(answer_digest="").exclude(graded_by=grader.identity)


def stored_answers(trials: QuerySet[Trial]) -> list[StoredAnswer]:
    return [StoredAnswer(*row) for row in trials.values_list(*ANSWER_COLUMNS)]


def store_grades(experiment: Experiment, answers: Sequence[StoredAnswer]) -> list[int]:
    """With people's corrections applied. Returns the trials whose grades changed. The caller holds the lock."""
    corrections = Correction.objects.filter(experiment=experiment).in_force(each.answer_digest for each in answers)
    trial_rows, trace_rows, changed, relabelled = [], [], [], []
    for answer in answers:
        given = corrections.get((answer.revision_id, answer.answer_digest))
        grading = apply_corrections(answer.trace, given or {})
        status, metrics, error = result_of(grading, answer.trace)
        columns = GradeColumns(answer.answer_digest, answer.trace.get("graded_by", ""), *grading.labels)
        corrected = None if given is None else grading.is_corrected
        trial_rows.append((status, json.dumps(metrics), storable(error), corrected, *columns, answer.trial_id))
        trace_rows.append((storable_json(answer.trace), answer.trial_id))
        if metrics != answer.metrics:
            changed.append(answer.trial_id)
        if columns.expected_label:
            relabelled.append(answer.trial_id)
    with connection.cursor() as cursor:
        names = ", ".join(f"{name} = %s" for name in ("status", "metrics", "error", "corrected", *GradeColumns._fields))
        cursor.executemany(f"UPDATE {Trial._meta.db_table} SET {names} WHERE id = %s", trial_rows)
        cursor.executemany(f"UPDATE {Trace._meta.db_table} SET data = %s WHERE trial_id = %s", trace_rows)
    for chunk in in_chunks(changed):
        Trial.objects.filter(pk__in=chunk).update(regraded_at=timezone.now())
    for chunk in in_chunks(sorted({*changed, *relabelled})):
        Run.objects.filter(experiment=experiment, trials__in=chunk, summary__isnull=False).update(summary=None)
    if changed:
        experiment.refresh_staleness()
    return changed


def _may_count(work: Work) -> QuerySet[Trial]:
    trials = work.experiment.trials.all()
    if work.kind == Work.Kind.REGRADE:
        return trials
    runs = Q(work=work, state=Run.State.OPEN)
    if work.kind == Work.Kind.CAMPAIGN:  # The optimizer is briefed on these.
        runs |= Q(version=work.experiment.live_id)
    in_runs = Run.trials.through.objects.filter(run__in=work.experiment.runs.filter(runs))
    scouting = Iteration.scouting.through.objects.filter(iteration__runs__work=work, iteration__runs__state="open")
    counted = Q(pk__in=in_runs.values("trial")) | Q(pk__in=scouting.values("trial"))
    if "trials" in work.options:  # A search's own are in no run.
        counted |= Q(pk__in=work.trials.done().filter(batch=work.batch).values("pk"))
    return trials.filter(counted)


def _step(work: Work, grader: Grader, trial_ids: Sequence[int]) -> RegradeStep:
    """For the first batch of those trials. Other work may have regraded some since they were listed."""
    size = JUDGED_BATCH if grader.judges else BATCH
    case = ("version_id", "revision__problem__name", "revision__data", "revision__category")
    templates: dict[int, dict[str, Mapping[str, str]]] = defaultdict(dict)
    answers = []
    for chunk in in_chunks(trial_ids[:size]):
        trials = behind(Trial.objects.filter(pk__in=chunk), grader)
        for *stored, version_id, name, data, category in trials.values_list(*ANSWER_COLUMNS, *case):
            if category not in templates[version_id]:
                templates[version_id][category] = (
                    Version.objects.get(pk=version_id).spec.for_category(category).templates
                )
            answers.append((StoredAnswer(*stored), ProblemSpec(name, data, category), templates[version_id][category]))
    # Replies are paid for one batch at a time, so those of an unfinished batch are the latest.
    latest = work.replies.filter(position__startswith=_prefix(grader)).order_by("-id")
    replies = latest[: JUDGED_BATCH * MOST_CALLS * len(grader.judges)]
    return RegradeStep(work, grader, answers, {reply.position: reply for reply in replies}, trial_ids[size:])


def _prefix(grader: Grader) -> str:
    return f"regrade-{grader.identity[:8]}/"
