from dataclasses import dataclass

from django.db.models import QuerySet

from experiments.models import Trial


@dataclass(frozen=True)
class Drift:
    """Trials that were answered by another model id than the newest, under the same model name."""

    trial_ids: set[int]
    sentence: str


def find_drift(trials: QuerySet[Trial]) -> Drift | None:
    newest: dict[str, str] = {}
    outdated: set[int] = set()
    sentence = ""
    rows = trials.filter(state=Trial.State.DONE).order_by("-finished_at", "-id").values_list("id", "resolved_models")
    for trial_id, resolved in rows.iterator():
        for spec, model_id in resolved.items():
            if newest.setdefault(spec, model_id) != model_id:
                outdated.add(trial_id)
                sentence = f"{spec} changed from {model_id} to {newest[spec]} while this was being measured."
    return Drift(outdated, sentence) if outdated else None
