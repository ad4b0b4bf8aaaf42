"""What the writers and the resolver said, read from their replies. Nothing here runs any of it."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass

from experiments.pipelines.witness.assertions import Witness, WitnessReader, callee, last_name, names
from experiments.pipelines.witness.snippets import Fault, Statement, UnreadableReply, final_answer, statements
from experiments.pipelines.witness.trace import Ignored
from experiments.providers.base import Reply

MAX_SENTENCE = 600
TEST_MODULES = {"pytest", "unittest", "doctest"}
VALUE_MODULES = {"math", "collections", "datetime", "decimal", "fractions"}  # Any call in the sandbox may use these.
_NOT_AN_ARTICLE = r"A(?! (?!(?:is|was|because|since|as|seems|looks|fits|matches)\b)[a-z])"
_LABEL = rf"""[ \t*_`"'(\[]*(?i:(?:option|side|choice|answer|result)[ *_"':]*)?({_NOT_AN_ARTICLE}|[B-D])(?![\w'’])"""
NUMBERED_CHOICE = re.compile(rf"""^[ \t*#>_"{{-]*(?i:dispute *)?(\d{{1,3}})[*_" ]*[:.)=-]{_LABEL}(.*)""", re.MULTILINE)
JSON_CHOICE = re.compile(r'"choice"\s*:\s*"([A-D])"')
LONE_CHOICE = re.compile(rf"(?:\A|(?i:\b(?:choose|pick|prefer|(?:answer|choice|ruling)(?: is|:)))){_LABEL}(.*)")
QUOTED_OPTIONS = re.compile(r"^[ \t]*A: .*\n[ \t]*B: .*", re.MULTILINE)


@dataclass(frozen=True)
class Submission:
    code: str
    witnesses: list[Witness]
    ignored: list[Ignored]


@dataclass(frozen=True)
class Choice:
    label: str
    reason: str


def read_submission(reply: Reply, function: str, previous_code: str = "") -> Submission:
    """A revision that leaves the function out keeps `previous_code`."""
    text = reply.text.rpartition("\n")[0] if reply.finish == "length" else reply.text
    try:
        submission = _submission(list(statements(text)), function, previous_code)
    except (RecursionError, ValueError, SyntaxError) as error:
        raise UnreadableReply("Its code is too deeply nested or too large to read.") from error
    if reply.finish == "length" and not submission.witnesses:
        raise UnreadableReply("It was cut off before its first witness. Be briefer.")
    return submission


def _submission(found: list[Statement | Fault], function: str, previous_code: str) -> Submission:
    parsed = [item for item in found if isinstance(item, Statement) and not _is_stub(item.node)]
    faults = [item for item in found if isinstance(item, Fault)]
    code = _implementation(parsed, function)
    definitions = [item.node for item in code if isinstance(item.node, ast.FunctionDef | ast.ClassDef)]
    reader = WitnessReader(function, _imported_names(parsed))
    reader.read([item.node for item in parsed if item.node not in definitions])
    broken = [fault for fault in faults if f"def {function}(" in fault.source]
    if any(_defines(item.node, function) for item in code):
        source = "\n\n".join(item.source for item in code)
    elif broken:
        raise UnreadableReply(f"The definition of {function} has a syntax error: {broken[-1].message}.")
    elif previous_code and reader.witnesses:
        source = previous_code
    else:
        raise UnreadableReply(f"It holds no Python definition of {function}.")
    malformed: list[Ignored] = [
        {"source": fault.source[:200], "reason": f"Syntax error: {fault.message}."}
        for fault in faults
        if fault.source.startswith("assert ")
    ]
    return Submission(source, reader.witnesses, reader.ignored + malformed)


def _implementation(parsed: list[Statement], function: str) -> list[Statement]:
    """Everything but tests, demonstrations and whatever uses their variables."""
    kept = []
    code_sides = {item.fenced for item in parsed if _defines(item.node, function)}
    defined = {item.node.name for item in parsed if isinstance(item.node, ast.FunctionDef)}
    tainted = {function, "print", "input", "__name__", *TEST_MODULES}
    for item in parsed:
        match node := item.node:
            case _ if _defines(node, function):
                keep = True
            case ast.Import(names=[ast.alias(name=module), *_]) | ast.ImportFrom(module=str(module)):
                # Tests may import the function from a file that exists only in the model's mind.
                keep = module not in TEST_MODULES and all(
                    alias.name != function or alias.asname for alias in node.names
                )
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                keep = not (name.lower().startswith(("test", "main")) and function in names(node))
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))) if name not in defined:
                keep = False
            case ast.Expr(value=value) if not callee(value):
                keep = False
            case ast.AnnAssign(value=None) | ast.Assert() | ast.Return():
                keep = False
            case _:
                keep = item.fenced in code_sides and not names(node) & tainted  # Prose can parse, too.
        if keep:
            kept.append(item)
        elif isinstance(node, ast.Assign) and item.fenced in code_sides:
            tainted.update(*map(names, node.targets))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            tainted.add(node.name)
    return kept


def _defines(node: ast.stmt, function: str) -> bool:
    if isinstance(node, ast.Assign):
        return any(last_name(target) == function for target in node.targets)
    return isinstance(node, ast.FunctionDef) and node.name == function


def _is_stub(node: ast.stmt) -> bool:
    """Models quote the signature that they were given."""
    return isinstance(node, ast.FunctionDef) and all(
        isinstance(line, ast.Pass) or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        for line in node.body
    )


def _imported_names(parsed: list[Statement]) -> dict[str, str]:
    """Spelled out in full, a witness means the same whatever the other writer imports."""
    found: dict[str, str] = {}
    for node in (item.node for item in parsed):
        if isinstance(node, ast.Import):
            found |= {alias.asname: alias.name for alias in node.names if alias.asname and alias.name in VALUE_MODULES}
        elif isinstance(node, ast.ImportFrom) and node.module in VALUE_MODULES:
            found |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return found


def read_choices(reply: Reply, labels: Sequence[str]) -> list[Choice]:
    """One choice for each dispute; `labels` has the letters that each one offers. A later line overrides an earlier."""
    text = QUOTED_OPTIONS.sub("", final_answer(reply.text)).strip()
    found = {int(number): Choice(label, _sentence(reason)) for number, label, reason in NUMBERED_CHOICE.findall(text)}
    if not found and len(quoted := JSON_CHOICE.findall(text)) == len(labels):
        found = {number: Choice(label, "") for number, label in enumerate(quoted, 1)}
    if not found and len(labels) == 1:
        for label, reason in LONE_CHOICE.findall(text):
            found[1] = Choice(label, _sentence(reason))
    for number, offered in enumerate(labels, 1):
        if number not in found or found[number].label not in offered:
            raise UnreadableReply(f'It has no line such as "{number}: A" that picks one of {", ".join(offered)}.')
    return [found[number] for number in range(1, len(labels) + 1)]


def read_rule(reply: Reply) -> str:
    rule = _sentence(re.split(r"(?im)^[\s*#]*(?:general )?rule[*]*:", final_answer(reply.text))[-1])
    if not rule or reply.finish == "refusal":
        raise UnreadableReply("It states no rule.")
    return rule


def _sentence(text: str) -> str:
    return " ".join(text.split()).lstrip("*_`\"')]}.,:;-–— ")[:MAX_SENTENCE]
