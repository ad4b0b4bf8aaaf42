"""Finds the Python in a reply, among prose, fences that may not close and statements that don't parse."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

MAX_REPLY = 100_000
MAX_LINES = 2_000
MAX_PIECES = 12  # How many unindented lines one statement may span when its block doesn't parse as a whole.
THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>", re.DOTALL)
FENCE = re.compile(r"^[ \t]*(?:```|~~~).*$|```(?:python3?|py)?[ \t]*$", re.MULTILINE)
DOCSTRING = re.compile(r'^(def .*:\n)[ \t]+("""[^"]*"""\n+)([ \t]+)(?=[^\s#])', re.MULTILINE)
STATEMENT_START = re.compile(r"^(?![\s)\]}#]|(?:else|elif|except|finally)\b)", re.MULTILINE)


class UnreadableReply(Exception):
    """The message goes to the model, in the request to repair its reply."""


@dataclass(frozen=True)
class SourceStatement:
    node: ast.stmt
    source: str
    fenced: bool = False  # After an odd number of fences.


@dataclass(frozen=True)
class Fault:
    source: str
    message: str


def final_answer(reply: str) -> str:
    if len(reply) > MAX_REPLY or reply.count("\n") > MAX_LINES:
        raise UnreadableReply(f"It is longer than {MAX_REPLY:,} characters or {MAX_LINES:,} lines.")
    return THINKING.sub("", reply.replace("\r\n", "\n").replace("\r", "\n"))


def parse(source: str) -> ast.Module:
    """Raises SyntaxError for whatever the parser can't take, and keeps its warnings off our terminal."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "too deeply nested") from error


def statements(text: str) -> Iterator[SourceStatement | Fault]:
    """Text outside the fences is read too: models forget to open one as often as to close one."""
    try:
        yield from _whole(text)
    except SyntaxError:
        for index, block in enumerate(FENCE.split(text)):
            # A docstring is copied from the prompt, and not always at the indentation of the model's own lines.
            for item in _salvage(DOCSTRING.sub(r"\1\3\2\3", textwrap.dedent(block))):
                yield replace(item, fenced=index % 2 == 1) if isinstance(item, SourceStatement) else item


def _whole(source: str) -> list[SourceStatement]:
    lines = source.split("\n")
    found = []
    for node in parse(source).body:
        first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
        own = "\n".join(lines[first - 1 : node.end_lineno])
        if not hasattr(node, "body"):  # It may share its line with others. The offsets count bytes.
            tail = len(lines[(node.end_lineno or first) - 1].encode()) - (node.end_col_offset or 0)
            own = own.encode()[node.col_offset : -tail or None].decode()
        found.append(SourceStatement(node, own))
    return found


def _salvage(block: str) -> Iterator[SourceStatement | Fault]:
    try:
        yield from _whole(block)
        return
    except SyntaxError:
        pieces = STATEMENT_START.split(block)
    start = 0
    while start < len(pieces):
        messages = []
        for end in range(start + 1, min(start + MAX_PIECES, len(pieces)) + 1):
            try:
                yield from _whole("".join(pieces[start:end]))
            except SyntaxError as error:
                messages.append(error.msg)
            else:
                start = end
                break
        else:
            yield Fault(pieces[start].strip(), messages[0])
            start += 1
