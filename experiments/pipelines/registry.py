"""The one place that knows the kinds of pipeline."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from experiments.errors import InputError
from experiments.pipelines.base import Pipeline
from experiments.problems.tables import NUMBER, TABLE, TEXT, TEXTS, suggestion


@dataclass(frozen=True)
class Kind:
    pipeline: str  # Imported only when it is used.
    file_keys: Mapping[str, str] = field(default_factory=dict)  # Its own keys in an experiment file.
    runs_a_program: bool = False  # Then the file also says what it measures, and the site may never create one.


KINDS = {
    "witness": Kind("experiments.pipelines.witness:WitnessPipeline"),
    "prompt": Kind(
        "experiments.pipelines.prompt.pipeline:PromptPipeline",
        {"check": TEXT, "rubric": TEXT, "hyperparameters": TABLE},
    ),
    "command": Kind(
        "experiments.pipelines.command.pipeline:CommandPipeline",
        {
            "command": TEXTS,
            "timeout": NUMBER,
            "watch": TEXTS,
            "watch_modules": TEXTS,
            "ignore": TEXTS,
            "own_placeholders": TEXTS,
            "hyperparameters": TABLE,
        },
        runs_a_program=True,
    ),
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
