"""Experiments that come from a file, and keeping them in step with the user's files."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from django.db import transaction

from experiments.checks.judge import JUDGE
from experiments.checks.table import GRADING_SETTINGS
from experiments.errors import InputError
from experiments.models import Experiment
from experiments.models.versions import version_of
from experiments.pipelines.experiment_file import ExperimentFile, read_experiment_file
from experiments.problems.problem import ProblemFile
from experiments.services.experiments import (
    as_weights,
    change_billing,
    check_judge,
    check_new_name,
    current_problems,
    found,
)
from experiments.services.own_files import out_of_step
from experiments.services.problems import BUILTIN, builtin_set, free_set_name, import_problems

OPTIMIZER = "optimizer"
# The files' own version takes an approval, so it isn't loaded. Someone who came to "look" is told that it differs.
# A "run" would measure another model than the file names, and is refused. To "propose" it is the purpose itself.
# Only the experiment that `ci` keeps for itself, which nothing is served from, may "follow" the files.
Purpose = Literal["look", "run", "propose", "follow"]


def create_from_file(name: str, path: Path, model: str | None = None) -> list[str]:
    """Returns what the experiment's maker should know."""
    check_new_name(name)
    path = path.resolve()
    file = read_experiment_file(path)
    problems = _read_problems(file)
    spec = replace(file.version, models=dict.fromkeys(file.version.models, model)) if model else file.version
    judges = {JUDGE: file.settings[JUDGE]} if JUDGE in file.settings else {}
    with transaction.atomic():
        problem_set = (
            import_problems(free_set_name(name), problems, mirror=True).problem_set if problems else builtin_set()
        )
        experiment = Experiment(
            name=name,
            pipeline_kind=file.kind,
            settings=file.settings | (dict.fromkeys(judges, model) if model else {}),
            problem_set=problem_set,
            weights=as_weights(file.metrics),
            tolerated_breaks=file.tolerated_breaks,
            optimizer_model=model or file.optimizer_model,
            source_file=str(path),
            loaded=_digests(path, file.problems),
            loaded_models=file.version.models | judges | {OPTIMIZER: file.optimizer_model},
            places=file.layout.places(),
        )
        change_billing(found(experiment, spec), file.billing.prices, file.billing.flex)
    return _skips(problems)


def files_changed(experiment: Experiment) -> bool:
    """A file that has gone, or is on another machine, changes nothing: the database has all that was in it."""
    return any(_digest(Path(path)) not in (None, known) for path, known in experiment.loaded.items())


def reload(experiment: Experiment, path: Path | None = None, *, purpose: Purpose = "look") -> list[str]:
    """Read the problems, the weights and the pipeline's settings again. Returns what changed."""
    if not (path or experiment.source_file):
        raise InputError(f"{experiment} wasn't made from a file. Update its problems with `kibitzer problems import`.")
    path = (path or Path(experiment.source_file)).resolve()
    file = read_experiment_file(path)
    if file.kind != experiment.pipeline_kind:
        raise InputError(f"{path} now names the {file.kind} pipeline. That takes a new experiment.")
    problems, loaded = _read_problems(file), _digests(path, file.problems)
    notes = _skips(problems)
    is_edited = loaded[str(path)] != experiment.loaded.get(experiment.source_file)
    if purpose == "run" and is_edited:
        _refuse_new_models(experiment, file)
    with transaction.atomic():
        if problems is not None:
            if experiment.problem_set.name == BUILTIN:
                raise InputError(f"{experiment} runs on the built-in problems. Other problems take a new experiment.")
            done = import_problems(experiment.problem_set.name, problems, mirror=True, unchecked=experiment)
            if done.added or done.changed or done.retired:
                notes.append(f"Problems: {done.added} added, {done.changed} changed, {done.retired} retired.")
            if done.kept:
                notes.append(f"Problems that were added, edited or retired outside the file stay so: {done.kept}.")
        experiment = Experiment.objects.lock(experiment.pk)
        # An unchanged file leaves alone the weights that were set on the site.
        if is_edited and experiment.revise(weights=as_weights(file.metrics), tolerated_breaks=file.tolerated_breaks):
            notes.append("Loaded new weights or gate settings.")
        if is_edited and file.billing != experiment.billing:
            change_billing(experiment, file.billing.prices, file.billing.flex)
            notes.append("Loaded the file's prices and its choice of the flex tier.")
        if file.optimizer_model != experiment.loaded_models.get(OPTIMIZER):
            experiment.optimizer_model = file.optimizer_model
        notes += _load_settings(experiment, file)
        if purpose == "follow":
            experiment.live = version_of(experiment, file.version)
        check_judge(experiment)
        experiment.pipeline.check(experiment.live_version.spec, current_problems(experiment))
        experiment.source_file, experiment.loaded, experiment.places = str(path), loaded, file.layout.places()
        experiment.loaded_models[OPTIMIZER] = file.optimizer_model
        experiment.save(update_fields=["source_file", "loaded", "loaded_models", "places", "optimizer_model", "live"])
        if experiment.note_program():
            notes.append("The program has changed, so earlier trials no longer serve as a baseline.")
    if purpose in ("look", "run") and (places := out_of_step(experiment)):
        notes.append(
            f"The files differ from the live version in {', '.join(places)}. That isn't loaded: "
            f"put it through review with `kibitzer propose {experiment}`."
        )
    return notes


def _load_settings(experiment: Experiment, file: ExperimentFile) -> list[str]:
    old, new = experiment.settings, dict(file.settings)
    if judge := new.get(JUDGE):
        # A judge that only follows `model` stays when that changes, or two models would be held to two standards.
        proposed = set(file.version.models.values()) - set(experiment.live_version.spec.models.values())
        if judge == experiment.loaded_models.get(JUDGE) or (file.layout.shares_model and judge in proposed):
            new[JUDGE] = old.get(JUDGE, judge)
        experiment.loaded_models[JUDGE] = judge
    before, after = _without_values(old), _without_values(new)
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    if not changed:
        return []
    experiment.revise(settings=new)
    if changed.isdisjoint(GRADING_SETTINGS):
        return ["Loaded the pipeline's new settings."]
    what = f"The judge is now {new[JUDGE]}" if JUDGE in changed and JUDGE in new else "Loaded the new checks"
    return [
        f"{what}. Stored answers are regraded when a verdict needs them, or all at once by "
        f"`kibitzer regrade {experiment}`."
    ]


def _refuse_new_models(experiment: Experiment, file: ExperimentFile) -> None:
    known = [experiment.loaded_models, *(version.spec.models for version in experiment.versions.all())]
    for role, model in file.version.models.items():
        if all(model != models.get(role) for models in known):
            raise InputError(
                f"{file.layout.experiment_file.name} now names {model} as the {role}, but the live version has "
                f"{experiment.live_version.spec.models.get(role)}. Put the change through review with "
                f"`kibitzer propose {experiment} --model {model}`, or go on with the live model after "
                f"`kibitzer reload {experiment}`."
            )


def _without_values(settings: dict[str, Any]) -> dict[str, Any]:
    """A hyperparameter's value belongs to a version, so a new one in the file leaves verdicts standing."""
    declared = {
        name: entry | {"default": type(entry["default"])} if isinstance(entry, dict) else type(entry)
        for name, entry in settings.get("hyperparameters", {}).items()
    }
    return settings | {"hyperparameters": declared}


def _read_problems(file: ExperimentFile) -> ProblemFile | None:
    from experiments.problems.files import read_problems

    if file.problems is None:
        if file.critical:
            raise InputError("Built-in problems are marked critical in the admin, not in `[gate]`.")
        return None
    problems = read_problems(file.problems, columns=file.columns)
    critical = set(file.critical)
    if unknown := critical - {spec.name for spec in problems.problems}:
        raise InputError(f"`critical` names problems that {file.problems.name} lacks: {', '.join(sorted(unknown))}.")
    if not critical:
        return problems
    return replace(problems, problems=[replace(spec, critical=spec.name in critical) for spec in problems.problems])


def _skips(problems: ProblemFile | None) -> list[str]:
    return [f"Skipped {skip.name}: {skip.reason}" for skip in problems.skipped] if problems else []


def _digests(*paths: Path | None) -> dict[str, str | None]:
    return {str(path): _digest(path) for path in paths if path}


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
