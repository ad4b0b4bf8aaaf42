"""The one place that knows the kinds of pipeline."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from experiments.errors import InputError, suggestion
from experiments.pipelines.base import Pipeline


@dataclass(frozen=True)
class Kind:
    pipeline: str  # Imported only when it is used.
    file_keys: str  # The class in `file_keys.py` that declares its experiment file.
    runs_a_program: bool = False  # Then the file also says what it measures, and the site may never create one.


KINDS = {
    "witness": Kind("experiments.pipelines.witness:WitnessPipeline", "FileKeys"),
    "prompt": Kind("experiments.pipelines.prompt.pipeline:PromptPipeline", "GradedKeys"),
    "command": Kind("experiments.pipelines.program.command:CommandPipeline", "CommandKeys", runs_a_program=True),
    "python": Kind("experiments.pipelines.program.python:PythonPipeline", "PythonKeys", runs_a_program=True),
}
DEFAULT_KIND = "witness"
SITE_KINDS = tuple(name for name, kind in KINDS.items() if not kind.runs_a_program)


def find_kind(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"there is no pipeline {name!r}. {suggestion(name, KINDS)}")
    return KINDS[name]


def build_pipeline(kind: str, settings: Mapping[str, Any]) -> Pipeline:
    build: Callable[[Mapping[str, Any]], Pipeline] = pkgutil.resolve_name(find_kind(kind).pipeline)
    return build(settings)
