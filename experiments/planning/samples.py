import sys
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from django.db.models import QuerySet

from experiments.gate import Evidence, Sample
from experiments.models import Trial
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.planning.reuse import Finished
from experiments.planning.roster import Entry


def samples(trials: Iterable[Finished]) -> list[Sample]:
    return [Sample(trial.metrics, trial.crashed) for trial in trials]


def samples_by_revision(trials: QuerySet[Trial], without: Container[int] = ()) -> dict[int, list[Sample]]:
    """In the order of their seeds. A run may have millions, so nothing else of a trial is kept."""
    grouped: dict[int, list[Sample]] = defaultdict(list)
    rows = trials.filter(state=Trial.State.DONE).order_by("seed").values_list("id", "revision", "status", "metrics")
    for trial_id, revision_id, status, metrics in rows.iterator():
        if trial_id not in without:
            shared_names = {sys.intern(name): value for name, value in metrics.items()}
            grouped[revision_id].append(Sample(shared_names, status == RUNTIME_ERROR))
    return grouped


def evidence_for(entry: Entry, **sides: Any) -> Evidence:
    return Evidence(entry.name, entry.category, entry.held_out, entry.critical, **sides)
