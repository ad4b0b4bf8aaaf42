"""Every key of the experiment file. Those that a pipeline adds to `FileKeys` become its settings, as written."""

from typing import Any, Self

from pydantic import model_validator

from experiments.problems.columns import Columns
from experiments.problems.schema import Table
from experiments.providers.registry import PRACTICE


class GateKeys(Table):
    tolerated_breaks: int = 0
    critical: list[str] = []

    @model_validator(mode="after")
    def _not_negative(self) -> Self:
        if self.tolerated_breaks < 0:
            raise ValueError("'tolerated_breaks' can't be negative.")
        return self


class FileKeys(Table):
    pipeline: str
    model: str = PRACTICE
    problems: str | None = None
    columns: Columns | None = None
    prompts: str | None = None
    models: dict[str, str] = {}
    weights: dict[str, float] | None = None
    ranges: dict[str, list[float]] = {}
    hyperparameters: dict[str, Any] = {}
    gate: GateKeys = GateKeys.model_construct()


class PromptKeys(FileKeys):
    check: str = ""
    rubric: str = ""


class CommandKeys(FileKeys):
    command: list[str] = []
    timeout: float | None = None
    watch: list[str] = []
    watch_modules: list[str] = []
    ignore: list[str] = []
    own_placeholders: list[str] = []
