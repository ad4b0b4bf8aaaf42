from collections.abc import Iterable
from typing import Any

from experiments.gate import Evidence, Sample
from experiments.planning.reuse import Finished
from experiments.planning.roster import Entry


def samples(trials: Iterable[Finished]) -> list[Sample]:
    return [Sample(trial.metrics, trial.crashed) for trial in trials]


def evidence_for(entry: Entry, **sides: Any) -> Evidence:
    return Evidence(entry.name, entry.category, entry.held_out, entry.critical, **sides)
