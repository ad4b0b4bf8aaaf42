"""Hyperparameters as people write them in TOML."""

from collections.abc import Mapping
from typing import Any

from experiments.errors import InputError
from experiments.pipelines.base import Knob
from experiments.pipelines.prompts import Hyperparameter
from experiments.problems.tables import FLAG, NUMBER, SCALAR, TABLE, TEXT, WHOLE, check_table
from experiments.problems.text import located

SHAPES = {bool: FLAG, int: WHOLE, float: NUMBER, str: TEXT}


def declared_knobs(table: Mapping[str, Any]) -> dict[str, Knob]:
    """Each entry is a value, or a table with a default, bounds and a meaning."""
    check_table(table, {name: TABLE if isinstance(value, dict) else SCALAR for name, value in table.items()})
    knobs = {}
    for name, value in table.items():
        entry = value if isinstance(value, dict) else {"default": value}
        with located(f"hyperparameter {name!r}"):
            check_table(entry, {"default": SCALAR, "low": NUMBER, "high": NUMBER, "meaning": TEXT}, ["default"])
            if isinstance(entry["default"], bool | str) and entry.keys() & {"low", "high"}:
                raise InputError("only a number can have bounds.")
        knobs[name] = Knob(entry["default"], entry.get("meaning", ""), entry.get("low"), entry.get("high"))
    knob_values(knobs, {})
    return knobs


def knob_values(knobs: Mapping[str, Knob], given: Mapping[str, Any]) -> dict[str, Hyperparameter]:
    """Every knob's value, in the type of its default."""
    check_table(given, {name: SHAPES[type(knob.default)] for name, knob in knobs.items()})
    values = {}
    for name, knob in knobs.items():
        value = given.get(name, knob.default)
        if knob.low is not None and value < knob.low:
            raise InputError(f"{name!r} is {value}, but must be at least {knob.low:g}.")
        if knob.high is not None and value > knob.high:
            raise InputError(f"{name!r} is {value}, but must be at most {knob.high:g}.")
        values[name] = type(knob.default)(value)
    return values
