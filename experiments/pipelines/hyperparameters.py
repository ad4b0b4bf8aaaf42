"""Hyperparameters as people write them in TOML."""

from collections.abc import Mapping
from typing import Any

from experiments.errors import InputError
from experiments.pipelines.base import Hyperparameter
from experiments.pipelines.prompts import HyperparameterValue
from experiments.problems.tables import FLAG, NUMBER, SCALAR, TABLE, TEXT, WHOLE, check_table
from experiments.problems.text import located

SHAPES = {bool: FLAG, int: WHOLE, float: NUMBER, str: TEXT}


def declared_hyperparameters(table: Mapping[str, Any]) -> dict[str, Hyperparameter]:
    """Each entry is a value, or a table with a default, bounds and a meaning."""
    check_table(table, {name: TABLE if isinstance(value, dict) else SCALAR for name, value in table.items()})
    declared = {}
    for name, value in table.items():
        entry = value if isinstance(value, dict) else {"default": value}
        with located(f"hyperparameter {name!r}"):
            check_table(entry, {"default": SCALAR, "low": NUMBER, "high": NUMBER, "meaning": TEXT}, ["default"])
            if isinstance(entry["default"], bool | str) and entry.keys() & {"low", "high"}:
                raise InputError("only a number can have bounds.")
        declared[name] = Hyperparameter(entry["default"], entry.get("meaning", ""), entry.get("low"), entry.get("high"))
    hyperparameter_values(declared, {})
    return declared


def hyperparameter_values(
    declared: Mapping[str, Hyperparameter], given: Mapping[str, Any]
) -> dict[str, HyperparameterValue]:
    """Every hyperparameter's value, in the type of its default."""
    check_table(given, {name: SHAPES[type(hyperparameter.default)] for name, hyperparameter in declared.items()})
    values = {}
    for name, hyperparameter in declared.items():
        value = given.get(name, hyperparameter.default)
        if hyperparameter.low is not None and value < hyperparameter.low:
            raise InputError(f"{name!r} is {value}, but must be at least {hyperparameter.low:g}.")
        if hyperparameter.high is not None and value > hyperparameter.high:
            raise InputError(f"{name!r} is {value}, but must be at most {hyperparameter.high:g}.")
        values[name] = type(hyperparameter.default)(value)
    return values
