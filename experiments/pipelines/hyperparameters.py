"""Hyperparameters as people write them in TOML."""

from collections.abc import Mapping
from typing import Any

from experiments.errors import InputError
from experiments.pipelines.base import Hyperparameter
from experiments.pipelines.prompts import HyperparameterValue
from experiments.problems.schema import Scalar, Table, check_keys, validated

TABLE_OF: dict[type, Any] = {bool: dict[str, bool], int: dict[str, int], float: dict[str, float], str: dict[str, str]}


class DeclaredKeys(Table):
    default: Scalar
    low: float | None = None
    high: float | None = None
    meaning: str = ""


def declared_hyperparameters(table: Mapping[str, Any]) -> dict[str, Hyperparameter]:
    """Each entry is a value, or a table with a default, bounds and a meaning."""
    declared = {}
    document = validated(dict[str, dict[str, Scalar | DeclaredKeys]], {"hyperparameters": dict(table)})
    for name, entry in document["hyperparameters"].items():
        keys = entry if isinstance(entry, DeclaredKeys) else DeclaredKeys.model_construct(default=entry)
        if isinstance(keys.default, bool | str) and (keys.low, keys.high) != (None, None):
            raise InputError(f"hyperparameter {name!r}: only a number can have bounds.")
        declared[name] = Hyperparameter(keys.default, keys.meaning, keys.low, keys.high)
    hyperparameter_values(declared, {})
    return declared


def hyperparameter_values(
    declared: Mapping[str, Hyperparameter], given: Mapping[str, Any]
) -> dict[str, HyperparameterValue]:
    """Every hyperparameter's value, in the type of its default."""
    check_keys(given, declared)
    for name, value in given.items():
        validated(TABLE_OF[type(declared[name].default)], {name: value})
    values = {}
    for name, hyperparameter in declared.items():
        value = given.get(name, hyperparameter.default)
        if hyperparameter.low is not None and value < hyperparameter.low:
            raise InputError(f"{name!r} is {value}, but must be at least {hyperparameter.low:g}.")
        if hyperparameter.high is not None and value > hyperparameter.high:
            raise InputError(f"{name!r} is {value}, but must be at most {hyperparameter.high:g}.")
        values[name] = type(hyperparameter.default)(value)
    return values
