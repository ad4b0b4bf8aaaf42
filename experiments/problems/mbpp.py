"""MBPP (Google Research, CC BY 4.0), in its full and its sanitized form: a sentence, code and some asserts."""

import ast
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .problem import ProblemFile
from .recording import Record, Tested, Unusable, has_fields, parse, recorded_problems, set_docstring, text_of
from .validation import called_name


def is_mbpp(records: Sequence[Any]) -> bool:
    return has_fields(records, "code", "test_list")


def mbpp_problems(records: Sequence[Any]) -> ProblemFile:
    return recorded_problems(records, "MBPP", _read)


def _read(record: Record) -> Tested:
    statements = parse(text_of(record, "code"), "its code").body
    setup, asserts = (
        parse("\n".join(line for field in fields for line in _lines(record, field)), "its tests").body
        for fields in (("test_imports", "test_setup_code"), ("test_list", "challenge_test_list"))
    )
    functions = [statement for statement in statements if isinstance(statement, ast.FunctionDef)]
    name = _entry_point(asserts, {function.name for function in functions})
    description = text_of(record, "text" if "text" in record else "prompt")
    for function in functions:
        if function.name == name:
            set_docstring(function, description)
    preamble = _classes_for_arguments(statements, _names_in(setup + asserts))
    reference = [statement for statement in statements if statement not in preamble]
    return Tested(name, preamble, reference, ast.Module(setup + asserts, []))


def _lines(record: Record, field: str) -> list[str]:
    value = record.get(field) or []
    lines = [value] if isinstance(value, str) else value
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise Unusable(f"`{field}` isn't text or a list of texts.")
    return [line.strip() for line in lines]


def _entry_point(asserts: list[ast.stmt], defined: set[str]) -> str:
    """The function that most tests call outermost. Inner calls only build its arguments."""
    outermost = (next((n for n in map(called_name, ast.walk(test)) if n in defined), None) for test in asserts)
    if not (votes := Counter(filter(None, outermost))):
        raise Unusable("Its tests call none of its functions.")
    return votes.most_common(1)[0][0]


def _classes_for_arguments(statements: list[ast.stmt], wanted: set[str]) -> list[ast.stmt]:
    """The classes that the tests use, with the imports and bases they need. A solution can't do without them."""
    needed: list[ast.stmt] = []
    for statement in reversed(statements):
        match statement:
            case ast.ClassDef(name=name) if name in wanted | _names_in(needed):
                needed.insert(0, statement)
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                if _names_in(needed) & {alias.asname or alias.name.partition(".")[0] for alias in aliases}:
                    needed.insert(0, statement)
    return needed


def _names_in(statements: Iterable[ast.stmt]) -> set[str]:
    return {node.id for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)}
