"""The TOML file that `kibitzer new NAME --from` reads."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from experiments.checks import Grader
from experiments.errors import InputError
from experiments.metric import Metric
from experiments.pipelines import file_keys
from experiments.pipelines.base import Pipeline
from experiments.pipelines.file_keys import FileKeys
from experiments.pipelines.folder import NO_TEMPLATES, default_version, read_folder
from experiments.pipelines.hyperparameters import hyperparameter_values
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import KINDS, build_pipeline, find_kind
from experiments.pipelines.request_parts import REQUEST_FILE, options_in, options_text
from experiments.problems.columns import Columns
from experiments.problems.schema import check_keys, validated
from experiments.problems.text import located, read_toml
from experiments.providers.prices import Billing, Price


@dataclass(frozen=True)
class ExperimentFile:
    kind: str
    settings: dict[str, Any]
    problems: Path | None  # None stands for the built-in set.
    columns: Columns | None
    version: VersionSpec
    optimizer_model: str
    metrics: dict[str, Metric]
    tolerated_breaks: int
    critical: tuple[str, ...]
    billing: Billing


def read_experiment_file(path: Path) -> ExperimentFile:
    document = read_toml(path, str(path))
    with located(str(path)):
        return _experiment(document, path.absolute())


def _experiment(document: Mapping[str, Any], path: Path) -> ExperimentFile:
    if not isinstance(document.get("pipeline"), str):
        raise InputError(f'it must name a pipeline, as in pipeline = "prompt". Choose from: {", ".join(KINDS)}.')
    kind = find_kind(document["pipeline"])
    shape: type[FileKeys] = getattr(file_keys, kind.file_keys)
    keys = validated(shape, document)
    folder = path.parent.resolve()
    paths = {key: folder / Path(document[key]).expanduser() for key in ("problems", "prompts") if key in document}
    settings = {key: value for key, value in document.items() if key not in FileKeys.model_fields}
    # The witness pipeline has its own hyperparameters. For the others, the file declares which there are.
    if shape is not FileKeys and "hyperparameters" in document:
        settings["hyperparameters"] = keys.hyperparameters
    grader = Grader(settings | {"folder": str(folder)})
    if kind.runs_a_program or grader.runs_users_code:
        settings["folder"] = str(folder)
    if kind.runs_a_program:
        places = (os.path.relpath(place, folder) for place in paths.values())
        settings["not_program"] = [path.name, *places, *grader.files()]
        metrics = _metrics(keys, grader.metrics, any_name=True)
        settings["metrics"] = {name: asdict(metric) for name, metric in metrics.items()}
    pipeline = build_pipeline(keys.pipeline, settings)
    if "problems" not in paths and pipeline.problem_kind == "cases":
        raise InputError("'problems' is missing: name a CSV, JSON or JSON Lines file of cases.")
    with located("[models]"):
        check_keys(keys.models, (*pipeline.roles, "optimizer"))
    version = _version(pipeline, paths.get("prompts"), {} if "hyperparameters" in settings else keys.hyperparameters)
    if not version.templates and kind.runs_a_program:
        raise InputError("'prompts' is missing: name a folder of .md files.")
    version = replace(version, templates=version.templates or dict(NO_TEMPLATES), request=_request(keys, version))
    return ExperimentFile(
        kind=keys.pipeline,
        settings=settings,
        problems=paths.get("problems"),
        columns=keys.columns,
        version=replace(version, models={role: keys.models.get(role, keys.model) for role in pipeline.roles}),
        optimizer_model=keys.models.get("optimizer", keys.model),
        metrics=_metrics(keys, pipeline.metrics),
        tolerated_breaks=keys.gate.tolerated_breaks,
        critical=tuple(keys.gate.critical),
        billing=_billing(keys),
    )


def _billing(keys: FileKeys) -> Billing:
    with located("[prices]"):
        return Billing({model: Price(**dict(rates)) for model, rates in keys.prices.items()}, keys.flex)


def _version(pipeline: Pipeline, prompts: Path | None, given: Mapping[str, Any]) -> VersionSpec:
    with located("[hyperparameters]"):
        version = replace(
            default_version(pipeline), hyperparameters=hyperparameter_values(pipeline.hyperparameters, given)
        )
    return read_folder(prompts, version, pipeline) if prompts else version


def _request(keys: FileKeys, version: VersionSpec) -> str:
    """The options of [request], and of the prompts folder's own file."""
    from_folder = options_in(version.request)
    with located("[request]"):
        for name in sorted(from_folder.keys() & keys.request.keys()):
            if from_folder[name] != keys.request[name]:
                raise InputError(f"{name!r} has another value in {REQUEST_FILE}. Set it in one place.")
        return options_text(keys.request | from_folder)


def _metrics(keys: FileKeys, produced: Mapping[str, Metric], *, any_name: bool = False) -> dict[str, Metric]:
    """The pipeline's metrics with the file's changes. A program may report metrics of any name."""
    weights = {"correctness": 1.0} if keys.weights is None and not produced else keys.weights or {}
    with located("[weights]"):
        check_keys(weights, weights if any_name else produced)
        metrics = dict(produced)
        for name, weight in weights.items():
            if name in ("", "score"):
                raise InputError(f"a metric can't be named {name!r}: the score is the weighted sum of the metrics.")
            metrics[name] = replace(metrics.get(name, Metric(0)), weight=weight)
        if not any(metric.weight for metric in metrics.values()):
            raise InputError("at least one metric needs a weight other than 0.")
    for name, ends in keys.ranges.items():
        if name not in metrics:
            raise InputError(f"[ranges]: {name!r} has no weight. Add it to [weights].")
        if not (len(ends) == 2 and ends[0] < ends[1]):
            raise InputError(f"[ranges]: {name!r} must be two numbers, the lower first, as in [0, 10].")
        metrics[name] = replace(metrics[name], low=ends[0], high=ends[1])
    return metrics
