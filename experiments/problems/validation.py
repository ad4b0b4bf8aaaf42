"""Checks a function problem by running it in the sandbox."""

import ast
from collections.abc import Sequence
from itertools import combinations

from experiments.sandbox import CPU_SECONDS, Failure, Raised, Result, run_calls, same, show

from .problem import ProblemSpec

# A reference near the limit would pass on one day and fail on the next, and a writer's code deserves some room.
REFERENCE_CPU_SECONDS = CPU_SECONDS / 2
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
NOT_DETERMINISTIC = "is not deterministic"
# These are slips in the problem, never a behaviour that it asks for.
_SLIPS = ("NameError", "SyntaxError", "ImportError", "RecursionError")


def entry_point(problem: ProblemSpec) -> str:
    return str(problem.data.get("function") or problem.name)


def with_preamble(problem: ProblemSpec, source: str) -> str:
    preamble = problem.data.get("preamble")
    return f"{preamble}\n\n{source}" if preamble else source


def called_name(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def faults(problem: ProblemSpec, *, trusted: bool = False) -> list[str]:
    """What is wrong with the problem, as sentences. An empty list means that it is fit to score with."""
    if found := _faults_of_form(problem):
        return found
    inputs = problem.data["inputs"]
    expected, by_input = try_reference(problem, trusted=trusted)
    if isinstance(expected[0], Failure) and len(set(expected)) == 1:
        return [f"The reference {show(expected[0])}."]
    if by_input:
        return [f"On {_brief(inputs[index])} the reference {fault}." for index, fault in by_input.items()]
    if all(isinstance(result, Raised) for result in expected):
        return [f"The reference returns on no input: on {_brief(inputs[0])} it {show(expected[0])}."]
    return _faults_of_rivals(problem, expected, trusted)


def try_reference(problem: ProblemSpec, *, trusted: bool = False) -> tuple[list[Result], dict[int, str]]:
    """The reference's results, and by position what is wrong with those that nothing could be scored against."""
    source, inputs = with_preamble(problem, problem.data["reference"]), problem.data["inputs"]
    results = run_calls(source, inputs, trusted=trusted, cpu_seconds=REFERENCE_CPU_SECONDS)
    found = {
        index: show(result)
        for index, result in enumerate(results)
        if isinstance(result, Failure) or (isinstance(result, Raised) and any(map(result.is_a, _SLIPS)))
    }
    sound = [index for index in range(len(inputs)) if index not in found]
    # One more run shows a clock or an address. A random choice between few values can take more to show.
    for seed in range(1, 9 if "random" in source else 2):
        again = run_calls(source, [inputs[index] for index in sound], trusted=trusted, seed=seed)
        for index, result in zip(sound, again, strict=True):
            if not same(result, results[index], rel_tol=0, abs_tol=0):
                found[index] = f"{NOT_DETERMINISTIC}: {show(results[index], 60)}, then {show(result, 60)}"
    return results, dict(sorted(found.items()))


def _faults_of_form(problem: ProblemSpec) -> list[str]:
    name = entry_point(problem)
    try:
        statements = ast.parse(problem.data["reference"]).body
    except UNPARSABLE as error:
        return [f"The reference is not valid Python: {error}."]
    if not any(isinstance(statement, ast.FunctionDef) and statement.name == name for statement in statements):
        return [f"The reference defines no function named {_brief(name)}."]
    if not problem.data["inputs"]:
        return ["There are no inputs."]
    return [
        f"The input {_brief(text)} is not a call of {name}."
        for text in problem.data["inputs"]
        if not _calls(text, name)
    ]


def _calls(expression: str, name: str) -> bool:
    try:
        nodes = ast.walk(ast.parse(expression.strip(), mode="eval"))
    except UNPARSABLE:
        return False
    return any(called_name(node) == name for node in nodes)


def _faults_of_rivals(problem: ProblemSpec, expected: list[Result], trusted: bool) -> list[str]:
    inputs = problem.data["inputs"]
    readings = {"the reference": expected}
    found = []
    for number, rival in enumerate(problem.data.get("rivals", ()), 1):
        results = run_calls(with_preamble(problem, rival), inputs, trusted=trusted)
        broken = [
            f"On {_brief(call)} rival {number} {show(result)}."
            for call, result in zip(inputs, results, strict=True)
            if isinstance(result, Failure) or (isinstance(result, Raised) and result.is_a("NameError"))
        ]
        if broken:
            found.append(broken[0])
        else:
            readings[f"rival {number}"] = results
    return found + [
        f"No input tells {second} from {first}."
        for first, second in combinations(readings, 2)
        if _alike(readings[first], readings[second])
    ]


def _alike(first: Sequence[Result], second: Sequence[Result]) -> bool:
    return all(map(same, first, second))


def _brief(text: str) -> str:
    return f"`{text if len(text) <= 80 else text[:79] + '…'}`"
