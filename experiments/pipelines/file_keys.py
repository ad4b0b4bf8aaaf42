"""Every key of the experiment file. Those that a pipeline adds to `FileKeys` become its settings, as written."""

from typing import Any, Self

from pydantic import model_validator

from experiments.problems.columns import Columns
from experiments.problems.schema import Table
from experiments.providers.registry import PRACTICE


class GateKeys(Table):
    tolerated_breaks: int | None = None
    critical: list[str] = []

    @model_validator(mode="after")
    def _not_negative(self) -> Self:
        if (self.tolerated_breaks or 0) < 0:
            raise ValueError("'tolerated_breaks' can't be negative.")
        return self


class PriceKeys(Table):
    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None


class FileKeys(Table):
    pipeline: str
    model: str = PRACTICE
    problems: str | None = None
    columns: Columns | None = None
    prompts: str | dict[str, str] | None = None
    models: dict[str, str] = {}
    weights: dict[str, float] | None = None
    ranges: dict[str, list[float]] = {}
    hyperparameters: dict[str, Any] = {}
    request: dict[str, Any] = {}
    prices: dict[str, PriceKeys] = {}
    flex: bool = False
    gate: GateKeys = GateKeys.model_construct()


class GradedKeys(FileKeys):
    check: str = ""
    rubric: str = ""
    checks: list[dict[str, Any]] = []


class ProgramKeys(GradedKeys):
    timeout: float | None = None
    cost: float | None = None
    watch: list[str] = []
    ignore: list[str] = []
    watch_env: list[str] = []
    ignore_env: list[str] = []
    own_placeholders: list[str] = []
    reads_prompt_files: bool = True


class CommandKeys(ProgramKeys):
    command: list[str] = []
    watch_modules: list[str] = []


class PythonKeys(ProgramKeys):
    function: str
    python: str | None = None
