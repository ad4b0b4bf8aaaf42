"""Problem sets for the witness pipeline, in our own TOML format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.errors import InputError
from experiments.problems.problem import (
    MAX_CATEGORY,
    MAX_NAME,
    ProblemFile,
    ProblemSpec,
    Skipped,
    builtin_path,
    read_label,
    read_split,
)
from experiments.problems.schema import Table, check_keys, validated
from experiments.problems.text import located, read_toml
from experiments.problems.validation import faults

MAX_FUNCTIONS = 10_000


class FunctionKeys(Table):
    name: str
    category: str = ""
    split: str = ""
    critical: bool | None = None
    reference: str
    inputs: list[str]
    rivals: list[str] = []


def read_function_set(path: Path, name: str) -> ProblemFile:
    document = read_toml(path, name)
    if "pipeline" in document:
        raise InputError(f"{name} is an experiment file, not a problem set. Use `kibitzer new NAME --from {name}`.")
    with located(name):
        check_keys(document, ["problem"])
        tables = validated(dict[str, list[dict[str, Any]]], document).get("problem", [])
    if len(tables) > MAX_FUNCTIONS:
        raise InputError(f"{name} has more than the limit of {MAX_FUNCTIONS:,} problems.")
    specs: dict[str, ProblemSpec] = {}
    for number, table in enumerate(tables, 1):
        with located(f"{name}, problem {number}" + (f" ({table['name']!r:.60})" if "name" in table else "")):
            spec = _problem(table)
            if specs.setdefault(spec.name, spec) is not spec:
                raise InputError("an earlier problem has the same name.")
    # Our tests validate the built-in file, so a fresh home needn't wait for the sandbox.
    if path.read_bytes() == builtin_path().read_bytes():
        return ProblemFile("functions", list(specs.values()))
    reasons = {spec.name: " ".join(faults(spec)) for spec in specs.values()}
    return ProblemFile(
        "functions",
        [spec for spec in specs.values() if not reasons[spec.name]],
        [Skipped(problem, reason) for problem, reason in reasons.items() if reason],
    )


def _problem(table: Mapping[str, Any]) -> ProblemSpec:
    keys = validated(FunctionKeys, table)
    return ProblemSpec(
        name=read_label("name", keys.name, MAX_NAME),
        data={"reference": keys.reference, "inputs": keys.inputs, "rivals": keys.rivals},
        category=read_label("category", keys.category, MAX_CATEGORY),
        split=read_split(keys.split),
        critical=keys.critical,
    )
