"""Examples written as `>>> call` and its value, in a docstring or anywhere else in a reply."""

import ast
import re
from contextlib import suppress

from experiments.pipelines.witness.snippets import MAX_PIECES, parse

_END = r"""```|~~~|\"\"\"|'''"""
_LINE = rf"(?:(?!{_END}).)*"
EXAMPLE = re.compile(
    rf"^[ \t]*>>> ?(?P<source>{_LINE}(?:\n[ \t]*\.\.\. {_LINE})*)"
    rf"(?P<output>(?:\n[ \t]*(?!>>>|{_END}|(?:assert|def|with|import|from|class) |[#@])\S{_LINE}){{0,{MAX_PIECES}}})",
    re.MULTILINE,
)
CONTINUATION = re.compile(r"\n[ \t]*\.\.\. ")
EXCEPTION = re.compile(r"^[ \t]*(?:\w+\.)*(\w*(?:Error|Exception)|StopIteration)(?::|$)", re.MULTILINE)


def take_examples(text: str) -> tuple[str, list[ast.stmt]]:
    """The text without its examples, and the statements that say the same as they do. Docstrings stay whole."""
    found: list[ast.stmt] = []

    def take(example: re.Match[str]) -> str:
        with suppress(SyntaxError):
            for node in parse(CONTINUATION.sub("\n", example["source"]).strip()).body:
                found.append(_with_output(node, example["output"]))
        in_docstring = any(text.count(quotes, 0, example.start()) % 2 for quotes in ('"""', "'''"))
        return example[0] if in_docstring else ""

    return EXAMPLE.sub(take, text), found


def _with_output(node: ast.stmt, output: str) -> ast.stmt:
    if not isinstance(node, ast.Expr):
        return node
    if raised := EXCEPTION.search(output):
        guard = ast.Call(ast.Name("raises"), [ast.Name(raised[1])], [])
        return ast.With([ast.withitem(guard)], [node], lineno=node.lineno)
    match _value(output):
        case None:  # To doctest this means None, but from a model it more often means that nothing was stated.
            return node
        case ast.Constant(True):
            return ast.Assert(node.value)
        case value:
            return ast.Assert(ast.Compare(node.value, [ast.Eq()], [value]))


def _value(output: str) -> ast.expr | None:
    """It may take several lines, and prose may follow it."""
    lines = output.strip().split("\n")
    for end in range(1, len(lines) + 1):
        with suppress(SyntaxError):
            match parse("\n".join(lines[:end])).body:
                case [ast.Expr(value=value)]:
                    return value
    return None
