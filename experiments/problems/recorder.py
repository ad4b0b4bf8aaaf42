"""Runs a problem's tests and notes the calls that they make. This file is sent to the sandbox as text."""

import math
from typing import Any

MODULE = "problem"


def record(program: str, tests: str, name: str) -> list[str]:
    """Each distinct call of the function, as an expression. Calls that it makes to itself are left out."""
    namespace: dict[str, Any] = {"__name__": MODULE}
    exec(program, namespace)
    calls: dict[str, None] = {}

    def recording(*args: object, __view__: tuple[Any, ...] = ("",), **kwargs: object) -> object:
        # Written first, since the function may change its arguments.
        call = _call(name, args, kwargs)
        result = namespace[name](*args, **kwargs)
        calls[_viewed(call, result, *__view__)] = None
        return result

    exec(tests, {**namespace, name: recording})
    return list(calls)


def _viewed(call: str, result: Any, view: str, rel_tol: float = 0, abs_tol: float = 0) -> str:
    """The call, wrapped so that it asks no more of a solution than the test did."""
    if view == "isclose":
        tolerance = max(abs(result) * rel_tol, abs_tol)
        return f"round({call}, {-math.ceil(math.log10(tolerance))})" if tolerance else call
    if not view or (view == "bool" and isinstance(result, bool)):
        return call
    return f"{view}({call})"


def _call(name: str, args: Any, kwargs: dict[str, Any]) -> str:
    return f"{name}({', '.join([*map(_write, args), *_keywords(kwargs)])})"


def _keywords(values: dict[str, Any]) -> list[str]:
    return [f"{key}={_write(value)}" for key, value in values.items()]


def _write(value: Any) -> str:
    if type(value) is list:
        return f"[{', '.join(map(_write, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_write, value))}{',' if len(value) == 1 else ''})"
    if type(value) is dict:
        return "{" + ", ".join(f"{_write(key)}: {_write(item)}" for key, item in value.items()) + "}"
    if isinstance(value, type):
        return value.__name__
    if type(value).__module__ == MODULE and hasattr(value, "__dict__"):
        return _write_instance(value)
    return repr(value)


def _write_instance(value: Any) -> str:
    """A call of its class, and then whatever the tests set on it afterwards."""
    state = vars(value)
    code = getattr(type(value).__init__, "__code__", None)
    parameters = code.co_varnames[1 : code.co_argcount] if code else ()
    args = [state.get(parameter) for parameter in parameters]
    made = _call(type(value).__name__, args, {})
    initial = vars(type(value)(*args))
    changed = {key: item for key, item in state.items() if key not in initial or initial[key] is not item}
    return f"with_attributes({made}, {', '.join(_keywords(changed))})" if changed else made
