from dataclasses import dataclass

from django.db.models import QuerySet

from experiments.models import Trial


@dataclass(frozen=True)
class Drift:
    """Trials that, under the same model name, were not answered by what answered the newest."""

    other_model: set[int]
    other_server: set[int]
    sentence: str


def find_drift(trials: QuerySet[Trial]) -> Drift:
    model_ids: dict[str, str] = {}
    servers: dict[str, str] = {}
    other_model, other_server, sentence = set(), set(), ""
    newest_first = trials.filter(state=Trial.State.DONE).order_by("-finished_at", "-id")
    for trial_id, resolved, addresses in newest_first.values_list("id", "resolved_models", "addresses").iterator():
        for spec, model_id in resolved.items():
            if model_ids.setdefault(spec, model_id) != model_id:
                other_model.add(trial_id)
                sentence = f"{spec} changed from {model_id} to {model_ids[spec]} while this was being measured."
        for spec, address in addresses.items():
            if servers.setdefault(spec, address) != address:
                other_server.add(trial_id)
    return Drift(other_model, other_server, sentence)
