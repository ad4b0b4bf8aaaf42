"""A string constant in a Python file, read and rewritten without running the file."""

import ast
import inspect
import io
import re
import textwrap
import tokenize
import warnings
from collections.abc import Callable, Iterator
from itertools import accumulate

from experiments.errors import InputError, suggestion

Tidying = Callable[[str], str]
FUNCTIONS: dict[str, Tidying] = {"dedent": textwrap.dedent, "cleandoc": inspect.cleandoc}
METHODS: dict[str, Tidying] = {"strip": str.strip, "lstrip": str.lstrip, "rstrip": str.rstrip}
OPENING = re.compile(r"""([rRuU]?)('''|\"\"\"|'|")(\\\r?\n)?""")


def read(file: str, name: str) -> str:
    literal, tidyings = _constant(file, name)
    text = str(literal.value)
    for tidying in tidyings:
        text = tidying(text)
    return text


def rewrites(file: str, name: str, text: str) -> Iterator[tuple[int, int, str]]:
    literal, tidyings = _constant(file, name)
    start, end = (
        _offset(file, literal.lineno, literal.col_offset),
        _offset(file, literal.end_lineno, literal.end_col_offset),
    )
    old = str(literal.value)
    values = [text]
    if tidyings:  # What they take off goes back on.
        margin = old[: len(old) - len(old.lstrip())] if {*tidyings} - {str.rstrip} else ""
        lines = [line for line in old.split("\n")[1:] if line.strip()]
        indent = min((line[: -len(line.lstrip())] for line in lines), key=len, default="")
        indented = textwrap.indent(text, indent if {*tidyings} & {*FUNCTIONS.values()} else "")
        values.insert(0, margin + indented.strip() + old[len(old.rstrip()) :])
    for value in values:
        for spelling in _spellings(file[start:end], value):
            yield start, end, spelling


def _constant(file: str, name: str) -> tuple[ast.Constant, list[Tidying]]:
    """The literal, and the calls such as `.strip()` around it, innermost first."""
    try:
        with warnings.catch_warnings(action="ignore"):
            assigned = list(_assignments(ast.parse(file), ""))
    except (SyntaxError, ValueError, MemoryError) as error:
        raise InputError(f"it is not valid Python: {error}.") from None
    values = [value for target, value in assigned if target == name]
    if not values:
        raise InputError(f"it has no constant {name}. {suggestion(name, {target for target, _ in assigned})}")
    if len(values) > 1:
        raise InputError(f"{name} is assigned more than once, so its text can't be known without running the file.")
    node, tidyings = values[0], list[Tidying]()
    while True:
        match node:
            case ast.Constant(value=str()):
                return node, tidyings[::-1]
            case ast.Call(ast.Attribute(inner, method), [], []) if method in METHODS:
                tidyings.append(METHODS[method])
            case ast.Call(ast.Attribute(attr=function) | ast.Name(function), [inner], []) if function in FUNCTIONS:
                tidyings.append(FUNCTIONS[function])
            case _:
                kind = "an f-string" if isinstance(node, ast.JoinedStr) else "not a plain string"
                raise InputError(
                    f"{name}, on line {node.lineno}, is {kind}, so it can't be read without running the file."
                )
        node = inner


def _assignments(scope: ast.AST, prefix: str) -> Iterator[tuple[str, ast.expr | ast.alias]]:
    """At the top of the file or of a class, also under an `if` or a `try`."""
    for node in ast.iter_child_nodes(scope):
        match node:
            case ast.Assign(targets, value) if all(isinstance(each, ast.Name) for each in targets):
                yield from ((prefix + ast.unparse(each), value) for each in targets)
            case ast.AnnAssign(ast.Name(target), _, ast.expr() as value) | ast.AugAssign(ast.Name(target), _, value):
                yield prefix + target, value
            case ast.ClassDef(name):
                yield from _assignments(node, f"{prefix}{name}.")
            case ast.Name(target, ast.Store()) if not isinstance(scope, ast.AnnAssign):  # As in `A, B = pair`.
                yield prefix + target, node
            case ast.alias(name, other_name):
                yield prefix + (other_name or name), node
            case ast.Tuple() | ast.List() | ast.Starred():
                yield from _assignments(node, prefix)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.expr():
                pass
            case _:
                yield from _assignments(node, prefix)


def _offset(file: str, line: int | None, column: int | None) -> int:
    """The parser counts columns in bytes."""
    *before, last = io.StringIO(file, newline="").readlines()[:line]
    return sum(map(len, before)) + len(last.encode()[:column].decode())


def _spellings(source: str, value: str) -> Iterator[str]:
    """Of several literals in a row, those at either end that still fit stay, and so do the comments between them."""
    spans = _literals(source)
    with warnings.catch_warnings(action="ignore"):
        parts = [ast.literal_eval(source[start:end]) for start, end in spans]
    first, last = 0, len(spans) - 1
    while first < last and value.startswith(parts[first]):
        value, first = value.removeprefix(parts[first]), first + 1
    while first < last and value.endswith(parts[last]):
        value, last = value.removesuffix(parts[last]), last - 1
    start, end = spans[first]
    between = (source[spans[index][1] : spans[index + 1][0]] for index in range(first, last))
    rest = "".join(f'{gap}""' for gap in between if "#" in gap) + source[spans[last][1] :]
    for literal in _quoted(value, source[start:end]):
        yield source[:start] + literal + rest


def _literals(source: str) -> list[tuple[int, int]]:
    lines = io.StringIO(f"({source})", newline="").readlines()
    starts = list(accumulate(map(len, lines), initial=-1))
    tokens = (token for token in tokenize.generate_tokens(iter(lines).__next__) if token.type == tokenize.STRING)
    return [(starts[each.start[0] - 1] + each.start[1], starts[each.end[0] - 1] + each.end[1]) for each in tokens]


def _quoted(value: str, like: str) -> Iterator[str]:
    opening = OPENING.match(like)
    assert opening
    prefix, quote, continued = opening.groups("")
    if prefix.lower() == "r":
        yield f"{prefix}{quote}{value}{quote}"
        prefix = continued = ""
    kept = "\n\t" if len(quote) == 3 else ""
    body = "".join(c if c in kept or (c.isprintable() and c != "\\") else repr(c)[1:-1] for c in value)
    for escaped in (body.replace(quote, f"\\{quote}"), body.replace(quote[0], f"\\{quote[0]}")):
        yield f"{prefix}{quote}{continued}{escaped}{quote}"
