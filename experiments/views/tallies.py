"""Trials grouped for a table. The figures are the gate's."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from django.db.models import QuerySet

from experiments.metric import Metric
from experiments.models import Trial
from experiments.pipelines.base import RUNTIME_ERROR

if TYPE_CHECKING:
    from experiments.gate.summary import Levels

Key = TypeVar("Key", bound=Hashable)
FIELDS = ("id", "revision_id", "version_id", "fingerprint", "seed", "state", "status", "metrics", "diagnoses")


@dataclass
class Tally:
    trials: list[Any] = field(default_factory=list)
    levels: "Levels | None" = None  # Absent until every trial is done.

    @property
    def diagnoses(self) -> list[tuple[str, int]]:
        return count_diagnoses(trial.diagnoses for trial in self.trials)

    def typical(self, weights: Mapping[str, Metric]) -> int:
        """The id of the trial with the median score, so that the example shown neither flatters nor slanders."""
        from experiments.gate import trial_score

        done = [trial for trial in self.trials if trial.state == Trial.State.DONE] or self.trials
        done = sorted(done, key=lambda trial: trial_score(trial.metrics, trial.status == RUNTIME_ERROR, weights))
        return int(done[len(done) // 2].id)


def count_diagnoses(by_trial: Iterable[list[dict[str, str]]]) -> list[tuple[str, int]]:
    kinds = Counter(kind for found in by_trial for kind in sorted({diagnosis["kind"] for diagnosis in found}))
    return [(kind.replace("-", " "), times) for kind, times in kinds.most_common()]


def tally(trials: QuerySet[Trial], key: Callable[[Any], Key], weights: Mapping[str, Metric]) -> dict[Key, Tally]:
    from experiments.gate import Evidence, Sample, summarize

    groups: dict[Key, Tally] = {}
    for trial in sorted(trials.values_list(*FIELDS, named=True), key=lambda trial: trial.seed):
        groups.setdefault(key(trial), Tally()).trials.append(trial)
    whole = [group for group in groups.values() if all(trial.state == Trial.State.DONE for trial in group.trials)]
    evidence = [
        Evidence(str(place), str(place), candidate=[Sample(t.metrics, t.status == RUNTIME_ERROR) for t in group.trials])
        for place, group in enumerate(whole)
    ]
    if evidence:
        for place, levels in summarize(evidence, weights)["categories"].items():
            whole[int(place)].levels = levels
    return groups
