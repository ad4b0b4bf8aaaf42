"""The one place that knows the kinds of pipeline."""

import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from experiments.errors import InputError, suggestion
from experiments.pipelines.base import Pipeline


@dataclass(frozen=True)
class PipelineKind:
    pipeline: str  # Imported only when it is used.
    file_keys: str  # The class in `file_keys.py` that declares its experiment file.
    runs_a_program: bool = False  # Then the file also says what it measures, and the site may never create one.


KINDS = {
    "witness": PipelineKind("experiments.pipelines.witness:WitnessPipeline", "FileKeys"),
    "prompt": PipelineKind("experiments.pipelines.prompt.pipeline:PromptPipeline", "GradedKeys"),
    "command": PipelineKind(
        "experiments.pipelines.program.command:CommandPipeline", "CommandKeys", runs_a_program=True
    ),
    "python": PipelineKind("experiments.pipelines.program.python:PythonPipeline", "PythonKeys", runs_a_program=True),
}
DEFAULT_KIND = "witness"
SITE_KINDS = tuple(name for name, kind in KINDS.items() if not kind.runs_a_program)


def find_kind(name: str) -> PipelineKind:
    if name not in KINDS:
        raise InputError(f"there is no pipeline {name!r}. {suggestion(name, KINDS)}")
    return KINDS[name]


def build_pipeline(kind: str, settings: Mapping[str, Any]) -> Pipeline:
    build: Callable[[Mapping[str, Any]], Pipeline] = pkgutil.resolve_name(find_kind(kind).pipeline)
    return build(settings)


@dataclass(frozen=True)
class Checkout:
    """Another commit of the user's program, which one side of a comparison runs in place of the experiment's."""

    kind: str
    settings: Mapping[str, Any]
    identity: str

    def as_text(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def of(cls, text: str) -> "Checkout":
        return cls(**json.loads(text))


def pipeline_for(checkout: str, usual: Pipeline) -> Pipeline:
    """The one that runs a version. It has the usual one's checks, or the two sides would have two yardsticks."""
    if not checkout:
        return usual
    from experiments.pipelines.program.pipeline import ProgramPipeline

    other = Checkout.of(checkout)
    pipeline = build_pipeline(other.kind, other.settings)
    assert isinstance(pipeline, ProgramPipeline)
    pipeline.grader = usual.grader
    return pipeline
