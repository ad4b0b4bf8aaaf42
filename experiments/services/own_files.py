"""The version that an experiment's own files hold, against those that Kibitzer has."""

from dataclasses import replace
from pathlib import Path

from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Iteration
from experiments.pipelines.experiment_file import ExperimentFile, read_experiment_file
from experiments.pipelines.layout import Layout, differences, parts_of, place_of
from experiments.pipelines.prompts import VersionSpec
from experiments.repository.edits import Files


def version_in_files(experiment: Experiment) -> VersionSpec:
    return _read(experiment)[1]


def out_of_step(experiment: Experiment) -> list[str]:
    """The places in which the files differ from the live version."""
    layout, present = _read(experiment)
    places = layout.places()
    return [place_of(part, places) for part in differences(present, experiment.live_version.spec)]


def pull(experiment: Experiment) -> list[str]:
    """Write the live version into the files, and return those that changed. No edit is ever lost."""
    layout, present = _read(experiment)
    live, places = experiment.live_version.spec, layout.places()
    unsaved = {part: value for part, (value, _) in differences(present, live).items()}
    for version in experiment.versions.iterator():
        stored = parts_of(version.spec)
        unsaved = {part: value for part, value in unsaved.items() if stored.get(part) != value}
    if unsaved:
        raise Conflict(
            f"There are edits that are in no version, in {', '.join(place_of(part, places) for part in unsaved)}. "
            f"Nothing was written. Measure them with `kibitzer propose {experiment}`, or undo them."
        )
    files = Files()
    layout.edit(files, present, live)
    return [layout.relative(path) for path in files.write()]


def changed_files(iteration: Iteration) -> dict[str, tuple[str | None, str | None]]:
    """The text of each real file under the parent and under the candidate, whichever version it holds now."""
    layout, present = _read(iteration.experiment)
    before = Files()
    layout.edit(before, present, iteration.parent.spec)
    after = Files(before)
    layout.edit(after, iteration.parent.spec, iteration.candidate.spec)
    return {layout.relative(path): texts for path, texts in after.changes(before).items()}


def _read(experiment: Experiment) -> tuple[Layout, VersionSpec]:
    if not experiment.source_file:
        raise InputError(
            f"{experiment} wasn't made from a file, so it has no files of its own. "
            f"`kibitzer prompts {experiment} DIR` writes its prompts into a folder, which `propose` can be given."
        )
    file = read_experiment_file(Path(experiment.source_file))
    return file.layout, replace(file.version, models=_models(experiment, file))


def _models(experiment: Experiment, file: ExperimentFile) -> dict[str, str]:
    """A model that `kibitzer new --model` overrode is no edit, for as long as the file goes on naming it."""
    live = experiment.live_version.spec.models

    def is_overridden(role: str, model: str) -> bool:
        versions = (version.spec.models for version in experiment.versions.iterator())
        return model == experiment.loaded_models.get(role) and all(model != models.get(role) for models in versions)

    named = file.version.models
    return named | {role: live[role] for role in named.keys() & live.keys() if is_overridden(role, named[role])}
