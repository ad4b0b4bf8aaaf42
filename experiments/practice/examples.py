"""Calls for the practice writer to use as witnesses: variations on the hidden inputs, but never one of them."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from random import Random

from experiments.pipelines.witness.task import Task, calls_of

MAX_EXAMPLES = 40
MAX_LENGTH = 200
OUT_OF_RANGE = (0, -1, 1000)

Arguments = tuple[object, ...]


def variations(task: Task) -> dict[str, Arguments]:
    samples = list(_samples(task))
    rng = Random(repr(task.inputs))
    varied = []
    for arguments in samples * (MAX_EXAMPLES // max(len(samples), 1) + 1):
        index = rng.randrange(len(arguments))
        varied.append(_replaced(arguments, index, _vary(arguments[index], rng)))
    return _usable(task, varied)


def out_of_range(task: Task, examples: dict[str, Arguments]) -> dict[str, Arguments]:
    """Where a list comes with a number, such as a size or a position, that number at its extremes."""
    varied = [
        _replaced(arguments, index, number)
        for arguments in examples.values()
        if any(isinstance(each, list) and len(each) > 1 for each in arguments)
        for index, argument in enumerate(arguments)
        if type(argument) is int
        for number in OUT_OF_RANGE
    ]
    return _usable(task, varied)


def spread(task: Task, examples: dict[str, Arguments]) -> dict[str, str]:
    """A lone list of numbers, where nothing says that it is a list: the call with its items spread → the call meant."""
    if "list" in task.spec.lower():
        return {}
    for call, arguments in examples.items():
        match arguments:
            case [list(items)] if len(items) > 1 and all(type(item) in (int, float) for item in items):
                return {_call(task, tuple(items)): call}
    return {}


def _samples(task: Task) -> Iterator[Arguments]:
    for call in (call for text in task.inputs for call in calls_of(task.function, text)):
        with suppress(ValueError, TypeError):
            if arguments := tuple(map(ast.literal_eval, [*call.args, *(keyword.value for keyword in call.keywords)])):
                yield arguments


def _usable(task: Task, candidates: list[Arguments]) -> dict[str, Arguments]:
    calls = {_call(task, arguments): arguments for arguments in candidates}
    usable = [call for call in calls if len(call) <= MAX_LENGTH and not task.is_hidden(call)]
    return {call: calls[call] for call in usable[:MAX_EXAMPLES]}


def _call(task: Task, arguments: Arguments) -> str:
    return ast.unparse(ast.parse(f"{task.function}({', '.join(map(repr, arguments))})"))


def _replaced(items: Arguments, index: int, item: object) -> Arguments:
    return (*items[:index], item, *items[index + 1 :])


def _vary(value: object, rng: Random) -> object:
    match value:
        case bool():
            return not value
        case int() | float():
            return rng.choice([value + 1, value + 2, value + 3, value * 2])
        case str() if value:
            index = rng.randrange(len(value))
            return rng.choice([value[:index] + value[index] + value[index:], value + value, value[1:] + value[0]])
        case list() | tuple() if value:
            index = rng.randrange(len(value))
            item = _vary(value[index], rng)
            # A pair is often a record, such as an interval, which can't grow.
            grows = len(value) != 2 and rng.random() < 0.5
            return type(value)((*value, item) if grows else _replaced(tuple(value), index, item))
        case dict() if value:
            key = rng.choice(list(value))
            return value | {key: _vary(value[key], rng)}
    return value
