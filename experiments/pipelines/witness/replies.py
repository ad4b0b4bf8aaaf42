"""What a writer said, read from its reply. Nothing here runs any of it."""

import ast
from collections import Counter
from dataclasses import dataclass

from experiments.pipelines.witness.assertions import Witness, WitnessReader, callee, last_name, names
from experiments.pipelines.witness.doctests import take_examples
from experiments.pipelines.witness.snippets import Fault, SourceStatement, UnreadableReply, final_answer, statements
from experiments.pipelines.witness.trace import Ignored
from experiments.providers.base import Reply

TEST_MODULES = {"pytest", "unittest", "doctest"}
VALUE_MODULES = {"math", "collections", "datetime", "decimal", "fractions"}  # Any call in the sandbox may use these.


@dataclass(frozen=True)
class WriterSubmission:
    code: str
    witnesses: list[Witness]
    ignored: list[Ignored]


def read_submission(reply: Reply, function: str, previous_code: str = "") -> WriterSubmission:
    """A revision that leaves the function out keeps `previous_code`."""
    text = reply.text.rpartition("\n")[0] if reply.finish == "length" else reply.text
    try:
        text, examples = take_examples(final_answer(text))
        submission = _submission(list(statements(text)), examples, function, previous_code)
    except (RecursionError, ValueError, SyntaxError) as error:
        raise UnreadableReply("Its code is too deeply nested or too large to read.") from error
    if reply.finish == "length" and not submission.witnesses:
        raise UnreadableReply("It was cut off before its first witness. Be briefer.")
    return submission


def _submission(
    found: list[SourceStatement | Fault], examples: list[ast.stmt], function: str, previous_code: str
) -> WriterSubmission:
    parsed = [item for item in found if isinstance(item, SourceStatement) and not _is_stub(item.node)]
    faults = [item for item in found if isinstance(item, Fault)]
    code = _implementation(parsed, function)
    definitions = [item.node for item in code if isinstance(item.node, ast.FunctionDef | ast.ClassDef)]
    reader = WitnessReader(function, _imported_names([*(item.node for item in parsed), *examples]))
    reader.read([item.node for item in parsed if item.node not in definitions])
    reader.forget(_reassigned(parsed))  # Which of its values an example meant isn't known.
    reader.read(examples)
    broken = [fault for fault in faults if f"def {function}(" in fault.source]
    if any(_defines(item.node, function) for item in code):
        source = "\n\n".join(item.source for item in code)
    elif broken:
        raise UnreadableReply(f"The definition of {function} has a syntax error: {broken[-1].message}.")
    elif previous_code and reader.witnesses:
        source = previous_code
    else:
        raise UnreadableReply(f"It holds no Python definition of {function} with a body.")
    malformed: list[Ignored] = [
        {"source": fault.source[:200], "reason": f"Syntax error: {fault.message}."}
        for fault in faults
        if fault.source.startswith("assert ")
    ]
    return WriterSubmission(source, reader.witnesses, reader.ignored + malformed)


def _implementation(parsed: list[SourceStatement], function: str) -> list[SourceStatement]:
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


def _reassigned(parsed: list[SourceStatement]) -> set[str]:
    targets = (target for item in parsed if isinstance(item.node, ast.Assign) for target in item.node.targets)
    return {name for name, count in Counter(map(last_name, targets)).items() if count > 1}


def _imported_names(nodes: list[ast.stmt]) -> dict[str, str]:
    """Spelled out in full, a witness means the same whatever the other writer imports."""
    found: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            found |= {alias.asname: alias.name for alias in node.names if alias.asname and alias.name in VALUE_MODULES}
        elif isinstance(node, ast.ImportFrom) and node.module in VALUE_MODULES:
            found |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    return found
