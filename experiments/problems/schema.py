"""Tables that people write, checked by pydantic, with mistakes told in the words of the file."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic_core import ErrorDetails

from experiments.errors import InputError, suggestion
from experiments.problems.json_rows import unstorable

T = TypeVar("T")
Scalar = float | str | bool | int
STRICT = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)
WANTED = {
    "string_type": "text in quotes",
    "float_type": "a number",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list, in square brackets",
    "dict_type": "a table",
    "model_type": "a table",
    "literal_error": "{expected}",
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than_equal": "at most {le:g}",
    "invalid-json-value": "a value that JSON can hold",
}
ITEMS = {"string_type": "texts in quotes", "float_type": "numbers", "dict_type": "tables", "model_type": "tables"}


class Table(BaseModel):
    """Declare the keys as fields. A validator refuses with a ValueError whose text is a whole sentence."""

    model_config = STRICT | ConfigDict(frozen=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _known_and_storable(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key, value in table.items():
            if key not in known:
                raise ValueError(_unknown(key, known))
            if fault := unstorable(value):
                raise ValueError(f"in {key!r}, {fault}.")
        return table


def validated(shape: type[T], table: Mapping[str, Any]) -> T:
    """`shape` is a `Table`, or a type such as `dict[str, float]` where the keys are the user's to choose."""
    try:
        return cast(T, _adapter(cast(Any, shape)).validate_python(dict(table)))
    except ValidationError as error:
        raise InputError(_first_mistake(error.errors(), table)) from None


def check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    """For a table whose keys depend on the experiment, such as its roles."""
    for key in table:
        if key not in known:
            raise InputError(_unknown(key, known))


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape, config=None if hasattr(shape, "model_config") else STRICT)


def _unknown(key: str, known: Collection[str]) -> str:
    return f"{key!r} is not a known key. {suggestion(key, known)}"


def _first_mistake(errors: list[ErrorDetails], table: Mapping[str, Any]) -> str:
    """A value that may take several forms fails once for each. The form that got furthest is the one meant."""
    found = [(_path(error, table), error) for error in errors]
    first = found[0][0]
    path, error = max(
        ((path, error) for path, error in found if path[: len(first)] == first),
        key=lambda pair: (len(pair[0]), pair[1]["type"] not in WANTED),
    )
    kind, value = error["type"], error["input"]
    if kind == "value_error":
        return f"{_place(path)}{error['ctx']['error']}"
    if kind == "missing":
        return f"{_place(path)}{error['loc'][-1]!r} is missing."
    if isinstance(path[-1], int) and kind in ITEMS:
        return f"{_place(path[:-2])}{path[-2]!r} must be a list of {ITEMS[kind]}, but it holds {value!r:.60}."
    subject = f"{_place(path[:-1])}{path[-1]!r}"
    if kind == "finite_number":
        return f"{subject} is {value}, which is not a number that can be stored."
    if kind not in WANTED:
        return f"{subject} can't be {value!r:.60}. {error['msg']}."
    forms = {
        e["type"]: WANTED[e["type"]].format(**e.get("ctx", {})) for p, e in found if p == path and e["type"] in WANTED
    }
    if "float_type" in forms:
        forms.pop("int_type", None)
    return f"{subject} must be {(', ' if len(forms) > 2 else ' or ').join(forms.values())}, not {value!r:.60}."


def _path(error: ErrorDetails, value: Any) -> list[str | int]:
    """The keys and positions that lead to the mistake, without pydantic's names for the forms that it tried."""
    path: list[str | int] = []
    for part in error["loc"]:
        if part in value if isinstance(value, Mapping) else isinstance(value, list) and isinstance(part, int):
            path.append(part)
            value = value[part]
    return path


def _place(path: Sequence[str | int]) -> str:
    keys = ".".join(part for part in path if isinstance(part, str))
    numbers = [part + 1 for part in path if isinstance(part, int)]
    return "" if not path else f"[[{keys}]] number {numbers[0]}: " if numbers else f"[{keys}]: "
