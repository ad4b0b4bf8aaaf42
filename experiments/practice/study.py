"""What the practice model knows of a problem: each reading, and what it gives on some example calls."""

import ast
import asyncio
from dataclasses import dataclass
from functools import lru_cache

from experiments.pipelines.witness.execution import sandbox_faults_as_outages
from experiments.pipelines.witness.task import Task, is_built_in
from experiments.practice import examples
from experiments.practice.examples import Arguments
from experiments.sandbox import Raised, Result, arun_calls, as_expression

CPU_SECONDS = 0.25
MAX_RESULT = 200
MARK = "special_cases_go_here"
RAISES = "raises "


@dataclass(frozen=True)
class Reading:
    head: str  # The source up to the function's first statement.
    tail: str
    results: dict[str, str]  # call → an expression, or "raises ValueError"

    @property
    def length(self) -> int:
        return sum(map(len, self.results.values()))


@dataclass(frozen=True)
class Study:
    parameters: list[str]
    readings: list[Reading]  # The reference, then its rivals.
    careless: list[Reading]  # The same, but forgetting empty input.
    arguments: dict[str, Arguments]
    ordinary: list[str]  # Calls on which the reference returns.
    telling: list[str]  # Those of them on which the readings differ.
    undefined: list[str]  # Calls with a number out of range, on which the reference raises.
    spread: dict[str, str]


async def study(task: Task, lock: asyncio.Lock) -> Study:
    done = _done(task)
    if not done:
        async with lock:
            if not done:
                done.append(await _study(Task(task.function, "", task.readings, task.inputs)))
    return done[0]


@lru_cache(maxsize=512)
def _done(task: Task) -> list[Study]:
    return []


async def _study(task: Task) -> Study:
    varied = examples.variations(task)
    extreme = examples.out_of_range(task, varied)
    arguments = varied | extreme
    trusted = is_built_in(task.function, task.sources, task.inputs)
    tables = []
    with sandbox_faults_as_outages():
        for source in task.sources:
            results = await arun_calls(source, list(arguments), trusted=trusted, cpu_seconds=CPU_SECONDS)
            tables.append(dict(zip(arguments, map(_text, results), strict=True)))
    calls = [call for call in arguments if all(table[call] for table in tables)]
    readings = [
        Reading(*_rewritten(source, task.function), {call: table[call] for call in calls})
        for source, table in zip(task.sources, tables, strict=True)
    ]
    signature = task.definition.args
    parameters = [parameter.arg for parameter in signature.posonlyargs + signature.args]
    raising = [call for call in calls if tables[0][call].startswith(RAISES)]
    ordinary = [call for call in calls if call in varied and call not in raising]
    return Study(
        parameters=parameters,
        readings=readings,
        careless=[_careless(reading, parameters, arguments) for reading in readings],
        arguments=arguments,
        ordinary=ordinary,
        telling=[call for call in ordinary if len({table[call] for table in tables}) > 1],
        undefined=[call for call in raising if call in extreme],
        spread=examples.spread(task, {call: varied[call] for call in ordinary}),
    )


def _text(result: Result) -> str:
    if isinstance(result, Raised):
        return RAISES + result.family.__name__
    text = as_expression(result) or ""
    return text if len(text) <= MAX_RESULT else ""


class _NamedResults(ast.NodeTransformer):
    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        return ast.parse(f"outcome = {ast.unparse(node.value)}\nreturn outcome").body if node.value else [node]


def _rewritten(source: str, function: str) -> tuple[str, str]:
    """The same behaviour in other words, since a writer's code comes back to it in a prompt."""
    module = _NamedResults().visit(ast.parse(source))
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == function:
            node.body[: bool(ast.get_docstring(node))] = [ast.Expr(ast.Name(MARK))]
    head, _, tail = ast.unparse(module).rpartition(f"    {MARK}\n")
    return head.replace(MARK, "pass"), tail


def _careless(reading: Reading, parameters: list[str], arguments: dict[str, Arguments]) -> Reading:
    if not parameters:
        return reading
    results = {call: text if arguments[call][0] else "None" for call, text in reading.results.items()}
    return Reading(reading.head, f"    if not {parameters[0]}:\n        return None\n{reading.tail}", results)
