"""The simple commands of a shell line, in order. Quoted text, comments and here-documents are never commands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

LONGEST_LINE = 32_000
LONGEST_OPENING = 2_000
SUBSTITUTION = re.compile(rb"[(`>]")  # Also a redirection, which may stand before the program.
DOCUMENT_START = re.compile(r"""(?<!<)<<-? *(['"]?)\\?([\w.-]+)\1""")


@dataclass(frozen=True, slots=True)
class Command:
    words: tuple[str, ...]
    piped: bool  # it reads another command's output


@dataclass(frozen=True, slots=True)
class Redirect:
    target: str


def commands(line: str) -> Iterator[Command | Redirect]:
    line = _without_documents(line)[:LONGEST_LINE]
    # The grammar's scanner hands characters to C's ctype functions, which are only defined for ASCII.
    tree = Parser(_bash()).parse(line.encode("ascii", "backslashreplace"))
    stack = [(tree.root_node, False)]
    while stack:
        node, piped = stack.pop()
        kind = node.type
        if kind == "command":
            name = node.child_by_field_name("name")
            if name:
                yield Command(tuple(map(_word, [name, *node.children_by_field_name("argument")])), piped)
        elif kind == "file_redirect":
            target = node.child_by_field_name("destination")
            if target and any(child.type in (">", ">>", ">|") for child in node.children):
                yield Redirect(_word(target))
        elif kind in ("function_definition", "heredoc_body"):
            continue
        if kind == "command" and not SUBSTITUTION.search(node.text or b""):
            continue  # Most of the tree is words.
        children = node.named_children
        stack += [(child, piped or kind == "pipeline") for child in children[:0:-1]]
        stack += [(child, piped) for child in children[:1]]


def _without_documents(line: str) -> str:
    """The grammar takes some here-documents' text for commands, which would be stored; and they can be long."""
    if "<<" not in line:
        return line
    kept: list[str] = []
    rows = line.split("\n")
    stripped = [row.strip() for row in rows]
    last_row = {row: number for number, row in enumerate(stripped)}
    number = 0
    while number < len(rows):
        row = rows[number]
        for start in DOCUMENT_START.finditer(row[:LONGEST_OPENING]):
            if last_row.get(start[2], 0) > number:  # Otherwise it is a shift, or quoted text.
                number = stripped.index(start[2], number + 1)
                row = row.replace(start[0], " ", 1)
        kept.append(row)
        number += 1
    return "\n".join(kept)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _word(node: Node) -> str:
    word = (node.text or b"").decode()
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[1:-1].replace('\\"', '"')
    return word
