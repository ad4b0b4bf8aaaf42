"""Trials that look alike, but were not answered by the same model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from django.db.models import QuerySet

from experiments.models import Trial
from experiments.pipelines.base import PROGRAM


@dataclass(frozen=True)
class Drift:
    """Trials that, under the same model name, were not answered by what answered the newest."""

    other_model: set[int]
    other_server: set[int]
    sentence: str


class Reported(NamedTuple):
    model: str
    id: int
    revision_id: int
    fingerprint: str
    work_id: int


def find_drift(trials: QuerySet[Trial]) -> Drift:
    model_ids: dict[str, str] = {}
    servers: dict[str, str] = {}
    other_model, other_server, sentence = set(), set(), ""
    reported = []
    newest_first = trials.filter(state=Trial.State.DONE).order_by("-finished_at", "-id")
    for resolved, addresses, trial_id, *rest in newest_first.values_list(
        "resolved_models", "addresses", *Reported._fields[1:]
    ).iterator():
        if PROGRAM in resolved:
            reported.append(Reported(resolved.pop(PROGRAM), trial_id, *rest))
        for spec, model_id in resolved.items():
            if model_ids.setdefault(spec, model_id) != model_id:
                other_model.add(trial_id)
                sentence = f"{spec} changed from {model_id} to {model_ids[spec]} while this was being measured."
        for spec, address in addresses.items():
            if servers.setdefault(spec, address) != address:
                other_server.add(trial_id)
    for old, new in replaced_models(reported[::-1]).items():
        other_model.update(trial.id for trial in reported if trial.model == old)
        sentence = f"the program's model changed from {old} to {new} while this was being measured."
    return Drift(other_model, other_server, sentence)


def replaced_models(oldest_first: Sequence[Reported]) -> dict[str, str]:
    """Each model that a program has stopped using, and the one that took its place.

    A program may choose its model by the case, by a hyperparameter or by chance. So a model counts as replaced only
    if another took over one of its problems, and it was never used once the other had been.
    """
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    alike: dict[tuple[int, str | None], list[Reported]] = defaultdict(list)
    for moment, trial in enumerate(oldest_first):
        first.setdefault(trial.model, moment)
        last[trial.model] = moment
        alike[trial.revision_id, None].append(trial)
        alike[trial.revision_id, trial.fingerprint].append(trial)
    return {
        old.model: new.model
        for trials in alike.values()
        for old, new in pairwise(trials)
        # The two sides of one piece of work ran together, so there it is the version that made the difference.
        if (old.fingerprint == new.fingerprint or old.work_id != new.work_id) and last[old.model] < first[new.model]
    }
