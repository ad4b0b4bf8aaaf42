"""The TOML file that `kibitzer new NAME --from` reads."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from experiments.checks import Grader
from experiments.checks.judge import JUDGE
from experiments.errors import InputError
from experiments.metric import ALWAYS_RECORDED, Metric
from experiments.pipelines import file_keys
from experiments.pipelines.base import Pipeline
from experiments.pipelines.file_keys import FileKeys
from experiments.pipelines.folder import NO_TEMPLATES, default_version, read_folder
from experiments.pipelines.hyperparameters import hyperparameter_values
from experiments.pipelines.layout import Layout, sources_of
from experiments.pipelines.prompts import VersionSpec
from experiments.pipelines.registry import KINDS, build_pipeline, find_kind
from experiments.pipelines.request_parts import REQUEST_FILE, TOOLS_FILE, options_in, options_text
from experiments.problems.columns import Columns
from experiments.problems.placeholders import input_columns, placeholders
from experiments.problems.rows import column_key
from experiments.problems.schema import check_keys, validated
from experiments.problems.text import located, read_toml
from experiments.providers.prices import Billing, Price
from experiments.repository import format_strings
from experiments.repository.sources import PromptSource


@dataclass(frozen=True)
class ExperimentFile:
    kind: str
    settings: dict[str, Any]
    problems: Path | None  # None stands for the built-in set.
    columns: Columns | None
    version: VersionSpec
    optimizer_model: str
    metrics: dict[str, Metric]
    tolerated_breaks: int | None
    critical: tuple[str, ...]
    billing: Billing
    layout: Layout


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
    problems = None if keys.problems is None else folder / Path(keys.problems).expanduser()
    layout = _layout(keys, folder / path.name)
    if keys.pipeline == "prompt" and problems:
        layout = replace(layout, sources=_with_formats(layout.sources, problems, keys.columns))
    settings = {key: value for key, value in document.items() if key not in FileKeys.model_fields}
    # The witness pipeline has its own hyperparameters. For the others, the file declares which there are.
    if shape is not FileKeys and "hyperparameters" in document:
        settings["hyperparameters"] = keys.hyperparameters
    grader = Grader(settings | {"folder": str(folder)})
    if grader.judges:
        settings[JUDGE] = keys.models.get(JUDGE, keys.model)
    if kind.runs_a_program or grader.runs_users_code:
        settings["folder"] = str(folder)
    if shape is not FileKeys and isinstance(keys.prompts, dict):
        settings["prompts"] = keys.prompts
    elif kind.runs_a_program and keys.prompts:
        settings["prompts_folder"] = keys.prompts
    if kind.runs_a_program:
        whole_files = [source.path for source in layout.sources.values() if not source.key]
        places = (os.path.relpath(place, folder) for place in (problems, layout.folder, *whole_files) if place)
        settings["not_program"] = [path.name, *places]
        settings["check_files"] = list(grader.files())
        metrics = _metrics(keys, grader.metrics, any_name=True)
        settings["metrics"] = {name: asdict(metric) for name, metric in metrics.items()}
    pipeline = build_pipeline(keys.pipeline, settings)
    if problems is None and pipeline.problem_kind == "cases":
        raise InputError("'problems' is missing: name a CSV, Excel, JSON or JSON Lines file of cases.")
    with located("[models]"):
        check_keys(keys.models, (*pipeline.roles, *grader.models, "optimizer"))
    has_prompts = bool(keys.prompts) or layout.folder.is_dir()
    version = _version(
        pipeline, layout if has_prompts else None, {} if "hyperparameters" in settings else keys.hyperparameters
    )
    if not version.templates and kind.runs_a_program:
        raise InputError("'prompts' is missing: name a folder of .md files.")
    version = replace(version, templates=version.templates or dict(NO_TEMPLATES), request=_request(keys, version))
    return ExperimentFile(
        kind=keys.pipeline,
        settings=settings,
        problems=problems,
        columns=keys.columns,
        version=replace(version, models={role: keys.models.get(role, keys.model) for role in pipeline.roles}),
        optimizer_model=keys.models.get("optimizer", keys.model),
        metrics=_metrics(keys, pipeline.metrics),
        tolerated_breaks=keys.gate.tolerated_breaks,
        critical=tuple(keys.gate.critical),
        billing=_billing(keys),
        layout=replace(layout, shares_model=bool(grader.models) and JUDGE not in keys.models),
    )


def _layout(keys: FileKeys, path: Path) -> Layout:
    if isinstance(keys.prompts, str):
        return Layout(path, path.parent / Path(keys.prompts).expanduser())
    with located("[prompts]"):
        return Layout(path, path.with_suffix(".prompts"), sources_of(keys.prompts or {}, path.parent))


def _with_formats(
    sources: Mapping[str, PromptSource], problems: Path, columns: Columns | None
) -> dict[str, PromptSource]:
    """A prompt is written for `str.format` if it names columns in single braces, and none in double."""
    texts = {name: source.read() for name, source in sources.items() if name != TOOLS_FILE}
    formats = {name: text for name, text in texts.items() if format_strings.fields(text)}
    if not formats or not problems.is_file():
        return dict(sources)
    from experiments.problems.files import read_problems

    known = {name for problem in read_problems(problems, columns=columns).problems for name in input_columns(problem)}
    return dict(sources) | {
        name: replace(sources[name], is_format=True)
        for name, text in formats.items()
        if known & set(map(column_key, format_strings.fields(text)))
        and known.isdisjoint(map(column_key, placeholders(text)))
    }


def _billing(keys: FileKeys) -> Billing:
    with located("[prices]"):
        return Billing({model: Price(**dict(rates)) for model, rates in keys.prices.items()}, keys.flex)


def _version(pipeline: Pipeline, layout: Layout | None, given: Mapping[str, Any]) -> VersionSpec:
    with located("[hyperparameters]"):
        version = replace(
            default_version(pipeline), hyperparameters=hyperparameter_values(pipeline.hyperparameters, given)
        )
    return read_folder(layout.folder, version, pipeline, layout.sources) if layout else version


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
        check_keys(weights, weights if any_name else {**produced, **ALWAYS_RECORDED})
        metrics = dict(produced)
        for name, weight in weights.items():
            if name in ("", "score"):
                raise InputError(f"a metric can't be named {name!r}: the score is the weighted sum of the metrics.")
            metrics[name] = replace(metrics.get(name) or ALWAYS_RECORDED.get(name, Metric(0)), weight=weight)
        if not any(metric.weight for metric in metrics.values()):
            raise InputError("at least one metric needs a weight other than 0.")
    for name, ends in keys.ranges.items():
        if name not in metrics:
            raise InputError(f"[ranges]: {name!r} has no weight. Add it to [weights].")
        if not (len(ends) == 2 and ends[0] < ends[1]):
            raise InputError(f"[ranges]: {name!r} must be two numbers, the lower first, as in [0, 10].")
        metrics[name] = replace(metrics[name], low=ends[0], high=ends[1])
    return metrics
