"""Turns a function and its tests into a problem, whose hidden inputs are the calls that the tests make."""

import ast
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from experiments.errors import InputError
from experiments.sandbox import Raised, Value, run_calls, show

from .function_sets import MAX_FUNCTIONS
from .problem import MAX_NAME, ProblemFile, ProblemSpec, Skipped, read_label
from .validation import NOT_DETERMINISTIC, UNPARSABLE, called_name, try_reference

Record = Mapping[str, Any]

MAX_INPUTS = 200
TESTS_CPU_SECONDS = 20
_VIEWS = {"set", "frozenset", "sorted", "list", "tuple", "dict", "bool"}
_WITH_ATTRIBUTES = """def with_attributes(instance, /, **attributes):
    vars(instance).update(attributes)
    return instance"""


class Unusable(Exception):
    """One record can't become a problem. The message is the reason."""


@dataclass(frozen=True)
class Tested:
    function: str
    preamble: list[ast.stmt]
    reference: list[ast.stmt]
    tests: ast.Module


def has_fields(records: Sequence[Any], *fields: str) -> bool:
    return any(isinstance(record, Mapping) and all(field in record for field in fields) for record in records)


def text_of(record: Record, field: str) -> str:
    if not isinstance(text := record.get(field), str) or not text.strip():
        raise Unusable(f"`{field}` is missing or isn't text.")
    return text


def parse(source: str, what: str) -> ast.Module:
    try:
        return ast.parse(source)
    except UNPARSABLE as error:
        raise Unusable(f"Python can't read {what}: {error}.") from error


def set_docstring(function: ast.FunctionDef, text: str) -> None:
    if ast.get_docstring(function) is not None:
        del function.body[0]
    lines = text.replace("\N{NO-BREAK SPACE}", " ").strip().splitlines()
    indented = "\n".join(f"    {line}".rstrip() for line in lines).lstrip() + ("\n    " if len(lines) > 1 else "")
    function.body.insert(0, ast.Expr(ast.Constant(indented)))


def recorded_problems(records: Sequence[Any], prefix: str, read: Callable[[Record], Tested]) -> ProblemFile:
    """Every record ends up as a problem or among the skipped, named by its `task_id`."""
    if len(records) > MAX_FUNCTIONS:
        raise InputError(f"The file has more than the limit of {MAX_FUNCTIONS:,} problems.")
    problems: dict[str, ProblemSpec] = {}
    skipped = []
    for number, record in enumerate(records, 1):
        name = f"record {number}"
        try:
            name = _name(record, prefix)
            if name in problems:
                raise Unusable("An earlier record has the same `task_id`.")
            # These sets are full of escapes such as "\d", which Python warns of as it parses.
            with warnings.catch_warnings(action="ignore"):
                problems[name] = _problem(name, read(record))
        except (Unusable, InputError) as reason:
            skipped.append(Skipped(name, str(reason)))
        except RecursionError:
            skipped.append(Skipped(name, "Its code is nested too deeply."))
    return ProblemFile("functions", list(problems.values()), skipped)


def _name(record: object, prefix: str) -> str:
    task = read_label("task_id", record.get("task_id") if isinstance(record, Mapping) else None, MAX_NAME // 2)
    if not task:
        raise Unusable("It has no `task_id`.")
    # A data frame writes 11 as 11.0.
    return task if "/" in task else f"{prefix}/{task.removesuffix('.0')}"


def _problem(name: str, tested: Tested) -> ProblemSpec:
    preamble, reference = (ast.unparse(ast.Module(part, [])) for part in (tested.preamble, tested.reference))
    inputs = _record(f"{preamble}\n{reference}", tested)
    if any("with_attributes(" in call for call in inputs):
        preamble = f"{preamble}\n\n{_WITH_ATTRIBUTES}"
    data = {"function": tested.function, "reference": reference + "\n", "inputs": inputs, "rivals": []}
    problem = ProblemSpec(name, data | ({"preamble": preamble + "\n"} if preamble else {}))
    _, faults = try_reference(problem)
    # An input that is too slow or too large to score with is left out, but chance spoils the whole problem.
    fatal = [index for index, fault in faults.items() if fault.startswith(NOT_DETERMINISTIC)]
    if fatal or len(faults) == len(inputs):
        index = fatal[0] if fatal else 0
        raise Unusable(f"On `{inputs[index][:80]}` the reference {faults[index]}.")
    return replace(problem, data={**problem.data, "inputs": [c for i, c in enumerate(inputs) if i not in faults]})


def _record(program: str, tested: Tested) -> list[str]:
    _mark_views(tested.tests, {tested.function, "candidate"})
    recorder = files(__package__).joinpath("recorder.py").read_text(encoding="utf-8")
    call = f"record({program!r}, {ast.unparse(tested.tests)!r}, {tested.function!r})[:{MAX_INPUTS}]"
    [result] = run_calls(recorder, [call], cpu_seconds=TESTS_CPU_SECONDS)
    if isinstance(result, Raised) and result.is_a("AssertionError"):
        raise Unusable("The reference fails its own tests.")
    if not isinstance(result, Value):
        raise Unusable(f"Running its tests failed ({show(result)}).")
    match json.loads(result.encoded):
        case ["list", *calls] if calls and all(isinstance(call, str) for call in calls):
            return calls
    raise Unusable(f"Its tests never call {tested.function}.")


def _mark_views(tests: ast.Module, names: set[str]) -> None:
    """Tell the recorder where a test looks only at a result's truth, members or first digits."""
    for node in list(ast.walk(tests)):
        view: list[ast.expr]
        match node:
            case ast.Assert(test=call) | ast.UnaryOp(op=ast.Not(), operand=call):
                view = [ast.Constant("bool")]
            case ast.Call(func=ast.Name(id=wrapper), args=[call], keywords=[]) if wrapper in _VIEWS - names:
                view = [ast.Constant(wrapper)]
            case ast.Call(func=ast.Attribute(attr="isclose") | ast.Name(id="isclose"), args=[call, _], keywords=given):
                tolerances = {keyword.arg: keyword.value for keyword in given}
                view = [ast.Constant("isclose"), *(tolerances.get(t, ast.Constant(0)) for t in ("rel_tol", "abs_tol"))]
            case _:
                continue
        if isinstance(call, ast.Call) and called_name(call) in names:
            call.keywords.append(ast.keyword("__view__", ast.Tuple(view)))
