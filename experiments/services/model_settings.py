"""An experiment's models: what they cost, and correcting one that has never answered."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from experiments.checks.judge import JUDGE
from experiments.errors import Conflict, InputError
from experiments.models import Experiment
from experiments.models.versions import version_of
from experiments.pipelines.experiment_file import read_experiment_file
from experiments.providers.registry import LONGEST_SPEC, check_spec, open_provider
from experiments.services import control
from experiments.services.approval import go_live_unmeasured
from experiments.services.experiments import current_problems, failed_to_answer, has_answered
from experiments.services.loading import OPTIMIZER

MILLION = 10**6
SHORT_CALL = 1000  # Tokens. A longer prompt may be at a dearer rate.


def overview(experiment: Experiment) -> dict[str, Any]:
    """The live version's models and the optimizer's, and any other that has been given a price."""
    live = experiment.live_version.spec.models
    by_role = live | experiment.pipeline.grader.models | {OPTIMIZER: experiment.optimizer_model}
    models = [
        {
            "model": model,
            "roles": [role for role in by_role if by_role[role] == model],
            **_rates(experiment, model),
            "price_is_given": model in experiment.prices,
            "can_be_corrected": model in live.values() and not has_answered(experiment, model),
        }
        for model in dict.fromkeys([*by_role.values(), *experiment.prices])
    ]
    return {"models": models, "prices": experiment.prices, "flex": experiment.flex}


def correct_model(experiment: Experiment, mistyped: str, model: str, by: User) -> str:
    """In every role that has it."""
    live = experiment.live_version.spec.models
    if mistyped not in live.values():
        raise InputError(f"The live version of {experiment} doesn't use {mistyped[:LONGEST_SPEC]!r}.")
    return _correct_roles(experiment, {role: model for role in live if live[role] == mistyped}, by)


def correct_as_in_file(experiment: Experiment, by: User, path: Path | None = None) -> list[str]:
    """Where the experiment file now names another model in place of one that failed to answer. Returns notes."""
    live = experiment.live_version.spec.models
    failed = {model for model in live.values() if failed_to_answer(experiment, model)}
    if not failed or not (path or experiment.source_file):
        return []
    named = read_experiment_file(path or Path(experiment.source_file)).version.models
    changed = {
        role: model
        for role, model in named.items()
        if live.get(role) in failed and model not in (live[role], experiment.loaded_models.get(role))
    }
    return [_correct_roles(experiment, changed, by)] if changed else []


def _correct_roles(experiment: Experiment, models: Mapping[str, str], by: User) -> str:
    """A model that never answered has no score to compare with, so its successor needs no verdict. Returns a note."""
    live = experiment.live_version.spec
    mistyped = {live.models[role]: model for role, model in models.items()}
    corrected = replace(live, models=live.models | dict(models))
    for old, new in mistyped.items():
        check_spec(new)
        if old == new:
            raise InputError(f"The model is already {new}.")
        if has_answered(experiment, old):
            raise InputError(
                f"{old} has answered in {experiment}, so another model has to be compared with it. "
                f"Use `kibitzer propose {experiment} --model {new}`, or edit the live version on the site."
            )
    experiment.pipeline.check(corrected, current_problems(experiment))
    title = "Correct " + ", and ".join(f"{old} to {new}" for old, new in mistyped.items())
    with transaction.atomic():
        stuck = [work for work in experiment.work.unfinished() if mistyped.keys() & set(work.model_specs)]
        for work in stuck:
            control.cancel(work)
        locked = Experiment.objects.lock(experiment.pk)
        if locked.live_id != experiment.live_id:
            raise Conflict(f"The live version of {experiment} has just changed. Look at it again.")
        go_live_unmeasured(locked, version_of(locked, corrected), "correction", title, by)
        if locked.settings.get(JUDGE) in mistyped:
            locked.revise(settings=locked.settings | {JUDGE: mistyped[locked.settings[JUDGE]]})
        locked.optimizer_model = mistyped.get(locked.optimizer_model, locked.optimizer_model)
        locked.save(update_fields=["optimizer_model"])
    experiment.refresh_from_db()
    old, new = " and ".join(mistyped), " and ".join(mistyped.values())
    note = f"{old} had never answered, so {locked.live} is now live with {new}."
    return f"{note} Cancelled {', '.join(map(str, stuck))}, which waited for it." if stuck else note


def _rates(experiment: Experiment, model: str) -> dict[str, float | None]:
    """Dollars per million tokens, or None where the price is unknown."""
    if given := experiment.prices.get(model):
        return {"input": given["input"], "output": given["output"]}
    provider = open_provider(model)
    if provider.price(1, 1) is None and (reply := experiment.trials.latest_reply(model)):
        provider.resolved = reply.model  # A deployment has the price of the model that answers under its name.
    costs = {"input": provider.price(SHORT_CALL, 0), "output": provider.price(0, SHORT_CALL)}
    return {name: cost and round(cost * MILLION / SHORT_CALL, 6) for name, cost in costs.items()}
