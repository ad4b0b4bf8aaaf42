"""Which finished trials may serve again, and trials as the gate reads them."""

import sys
from collections import defaultdict
from collections.abc import Container, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from experiments.gate import Evidence, Sample
from experiments.models import Experiment, Iteration, Trial, Version, Work
from experiments.models.bulk import among
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.planning.roster import Entry, Fingerprints

MAX_AGE = timedelta(days=7)  # A hosted model can drift without changing its id.
MAX_PER_PROBLEM = 100


class Finished(NamedTuple):
    """What a score needs of a trial."""

    id: int
    revision_id: int
    fingerprint: str
    status: str
    metrics: dict[str, float]
    briefed: bool
    work_id: int
    batch: int
    created_at: datetime

    @property
    def crashed(self) -> bool:
        return self.status == RUNTIME_ERROR


def _by_revision(trials: QuerySet[Trial]) -> dict[int, list[Finished]]:
    """In the order of their seeds, since the order of finishing depends on the results."""
    grouped: dict[int, list[Finished]] = defaultdict(list)
    for row in trials.filter(state=Trial.State.DONE).order_by("seed").values_list(*Finished._fields).iterator():
        grouped[row[1]].append(Finished(*row))
    return grouped


def reusable(
    experiment: Experiment,
    version: Version,
    identity: str,
    entries: Iterable[Entry],
    latest: int | None = None,
    completing: Iteration | None = None,
) -> dict[Entry, list[Finished]]:
    """`latest` looks at only so many trials, where an estimate will do.

    An iteration that is measured again is `completing` its batches, so it may keep what they have.
    """
    fingerprints = Fingerprints(version, identity)
    wanted = {entry: fingerprints[entry.category] for entry in entries}
    trials = experiment.trials.filter(fingerprint__in=set(wanted.values()), outdated=False)
    # Where nothing but crashes came back, the fault was the setting's and not the version's.
    unfit = Q(trials_crashed=F("trials_done")) | Q(kind=Work.Kind.SWEEP)  # And a sweep's trials choose a change.
    trials = trials.exclude(work__in=Work.objects.filter(unfit, experiment=experiment))
    if not version.simulated:
        trials = trials.filter(finished_at__gte=timezone.now() - MAX_AGE)
    trials = trials.filter(revision__in=among(entry.revision_id for entry in wanted))
    if latest:
        trials = Trial.objects.filter(pk__in=among(trials.order_by("-id").values_list("id", flat=True)[:latest]))
    partial, weighted = _partial_batches(experiment, completing), experiment.weights.keys()
    in_doubt = _in_doubt(trials) if experiment.iterations.filter(measurements__verdict="incomplete").exists() else set()
    found = _by_revision(trials)
    return {
        entry: [
            trial
            for trial in found[entry.revision_id]
            if trial.fingerprint == fingerprint
            and (trial.work_id, trial.batch) not in partial
            and trial.id not in in_doubt
            and (trial.crashed or weighted <= trial.metrics.keys())
        ][-MAX_PER_PROBLEM:]
        for entry, fingerprint in wanted.items()
    }


def _partial_batches(experiment: Experiment, completing: Iteration | None) -> set[tuple[int, int]]:
    """The trials that finish first are the easy ones, so half a batch is a biased sample."""
    short = Work.objects.filter(experiment=experiment, trials_done__lt=F("trials_planned"))
    if completing:
        short = short.exclude(runs__iteration=completing)
    states = [Trial.State.PENDING, Trial.State.LEASED, Trial.State.CANCELLED]
    return set(Trial.objects.filter(work__in=short, state__in=states).values_list("work", "batch").distinct())


def _in_doubt(trials: QuerySet[Trial]) -> set[int]:
    """Where crashes left a verdict open, that problem is measured afresh; the same trials would leave it open again."""
    undecided = trials.filter(measurements__verdict="incomplete")
    crashed = undecided.filter(status=RUNTIME_ERROR).values("revision")
    return set(undecided.filter(revision__in=crashed).values_list("id", flat=True))


def baseline_and_scouting(
    trials: Iterable[Finished], aimed_at: datetime | None
) -> tuple[list[Finished], list[Finished]]:
    """Of a touched problem's trials, those that may be counted, and those that may have chosen the change.

    `aimed_at` is when a change was aimed at only some problems: those that looked worst by then, often by bad luck.
    """
    baseline: list[Finished] = []
    scouting: list[Finished] = []
    for trial in trials:
        chose_it = trial.briefed or (aimed_at is not None and trial.created_at < aimed_at)
        (scouting if chose_it else baseline).append(trial)
    return baseline, scouting


def samples(trials: Iterable[Finished]) -> list[Sample]:
    return [Sample(trial.metrics, trial.crashed, reused=True) for trial in trials]


def samples_by_revision(
    trials: QuerySet[Trial], without: Container[int] = (), reused: Container[int] = ()
) -> dict[int, list[Sample]]:
    """In the order of their seeds. A run may have millions, so nothing else of a trial is kept."""
    grouped: dict[int, list[Sample]] = defaultdict(list)
    rows = trials.filter(state=Trial.State.DONE).order_by("seed").values_list("id", "revision", "status", "metrics")
    for trial_id, revision_id, status, metrics in rows.iterator():
        if trial_id not in without:
            shared_names = {sys.intern(name): value for name, value in metrics.items()}
            grouped[revision_id].append(Sample(shared_names, status == RUNTIME_ERROR, trial_id in reused, trial_id))
    return grouped


def evidence_for(entry: Entry, **sides: Any) -> Evidence:
    return Evidence(entry.name, entry.category, entry.held_out, entry.critical, **sides)
