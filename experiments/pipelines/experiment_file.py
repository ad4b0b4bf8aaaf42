"""The TOML file that `kibitzer new NAME --from` reads."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from experiments.errors import InputError
from experiments.metric import Metric
from experiments.pipelines.base import Pipeline
from experiments.pipelines.folder import default_version, read_folder
from experiments.pipelines.hyperparameters import hyperparameter_values
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import KINDS, build_pipeline, find_kind
from experiments.problems.tables import NUMBER, TABLE, TEXT, TEXTS, WHOLE, check_table
from experiments.problems.text import located, read_toml
from experiments.providers.registry import PRACTICE

KEYS = dict.fromkeys(("pipeline", "model", "problems", "prompts"), TEXT) | dict.fromkeys(
    ("models", "weights", "ranges", "hyperparameters", "gate"), TABLE
)


@dataclass(frozen=True)
class ExperimentFile:
    kind: str
    settings: dict[str, Any]
    problems: Path | None  # None stands for the built-in set.
    version: VersionSpec
    optimizer_model: str
    metrics: dict[str, Metric]
    tolerated_breaks: int
    critical: tuple[str, ...]


def read_experiment_file(path: Path) -> ExperimentFile:
    document = read_toml(path, str(path))
    with located(str(path)):
        return _experiment(document, path.absolute())


def _experiment(document: Mapping[str, Any], path: Path) -> ExperimentFile:
    if not isinstance(document.get("pipeline"), str):
        raise InputError(f'it must name a pipeline, as in pipeline = "prompt". Choose from: {", ".join(KINDS)}.')
    kind = find_kind(document["pipeline"])
    check_table(document, {**KEYS, **kind.file_keys})
    folder = path.parent.resolve()
    paths = {key: folder / Path(document[key]).expanduser() for key in ("problems", "prompts") if key in document}
    settings = {key: document[key] for key in kind.file_keys if key in document}
    if kind.runs_a_program:
        settings["folder"] = str(folder)
        settings["not_program"] = [path.name, *(os.path.relpath(place, folder) for place in paths.values())]
        settings["metrics"] = {name: asdict(metric) for name, metric in _metrics(document, None).items()}
    pipeline = build_pipeline(document["pipeline"], settings)
    if "problems" not in paths and pipeline.problem_kind == "cases":
        raise InputError("'problems' is missing: name a CSV, JSON or JSON Lines file of cases.")
    with located("[models]"):
        named = document.get("models", {})
        check_table(named, dict.fromkeys((*pipeline.roles, "optimizer"), TEXT))
    with located("[gate]"):
        gate = document.get("gate", {})
        check_table(gate, {"tolerated_breaks": WHOLE, "critical": TEXTS})
        if gate.get("tolerated_breaks", 0) < 0:
            raise InputError("'tolerated_breaks' can't be negative.")
    model = document.get("model", PRACTICE)
    given = {} if "hyperparameters" in settings else document.get("hyperparameters", {})
    version = _version(pipeline, paths.get("prompts"), given)
    return ExperimentFile(
        kind=document["pipeline"],
        settings=settings,
        problems=paths.get("problems"),
        version=replace(version, models={role: named.get(role, model) for role in pipeline.roles}),
        optimizer_model=named.get("optimizer", model),
        metrics=_metrics(document, pipeline.metrics),
        tolerated_breaks=gate.get("tolerated_breaks", 0),
        critical=tuple(gate.get("critical", ())),
    )


def _version(pipeline: Pipeline, prompts: Path | None, given: Mapping[str, Any]) -> VersionSpec:
    with located("[hyperparameters]"):
        version = replace(
            default_version(pipeline), hyperparameters=hyperparameter_values(pipeline.hyperparameters, given)
        )
    if prompts:
        return read_folder(prompts, version, pipeline)
    if not version.templates:
        raise InputError("'prompts' is missing: name a folder of .md files.")
    return version


def _metrics(document: Mapping[str, Any], produced: Mapping[str, Metric] | None) -> dict[str, Metric]:
    """The pipeline's metrics with the file's changes. Where `produced` is None, any name will do."""
    weights = document.get("weights", {"correctness": 1.0} if produced is None else {})
    with located("[weights]"):
        check_table(weights, dict.fromkeys(weights if produced is None else produced, NUMBER))
        metrics = dict(produced or {})
        for name, weight in weights.items():
            if name in ("", "score"):
                raise InputError(f"a metric can't be named {name!r}: the score is the weighted sum of the metrics.")
            metrics[name] = replace(metrics.get(name, Metric(0)), weight=float(weight))
        if not any(metric.weight for metric in metrics.values()):
            raise InputError("at least one metric needs a weight other than 0.")
    for name, ends in document.get("ranges", {}).items():
        if name not in metrics:
            raise InputError(f"[ranges]: {name!r} has no weight. Add it to [weights].")
        are_numbers = isinstance(ends, list) and all(type(end) in (int, float) and math.isfinite(end) for end in ends)
        if not (are_numbers and len(ends) == 2 and ends[0] < ends[1]):
            raise InputError(f"[ranges]: {name!r} must be two numbers, the lower first, as in [0, 10].")
        metrics[name] = replace(metrics[name], low=float(ends[0]), high=float(ends[1]))
    return metrics
