"""HumanEval (OpenAI, MIT licence): a prompt that ends inside a function, its completion, and `check(candidate)`."""

import ast
import inspect
import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

from .problem import ProblemFile
from .recording import Record, Tested, Unusable, has_fields, parse, recorded_problems, set_docstring, text_of
from .validation import called_name

_HEADING = re.compile(r"((for )?exam[pb]les?|\[input/output\] samples)\b ?\d* ?(:|$)", re.IGNORECASE)
_WORKING = re.compile(r">>>|For \w+ = |\w+ = \[")
_OTHER_HEADING = re.compile(r"(note|constrain(ts?)?|variables|restrictions)\b", re.IGNORECASE)
_SENTENCE = re.compile(r"(?!For |Input|Output|Explanation)[A-Z][a-z]+( [^\s=\[(]+){5}")


def is_humaneval(records: Sequence[Any]) -> bool:
    return has_fields(records, "prompt", "entry_point", "canonical_solution", "test")


def humaneval_problems(records: Sequence[Any], *, keep_examples: bool = False) -> ProblemFile:
    return recorded_problems(records, "HumanEval", partial(_read, keep_examples=keep_examples))


def _read(record: Record, keep_examples: bool) -> Tested:
    name = text_of(record, "entry_point").strip()
    statements = parse(text_of(record, "prompt") + text_of(record, "canonical_solution"), "its code").body
    function = next((s for s in statements if isinstance(s, ast.FunctionDef) and s.name == name), None)
    if function is None:
        raise Unusable(f"Its code defines no function named {name[:80]}.")
    description = _take_description(function)
    set_docstring(function, description if keep_examples else without_examples(description, name))
    start = statements.index(function)
    tests = parse(f"{text_of(record, 'test')}\ncheck({name})", "its tests")
    if _checks_a_property(tests, {s.name for s in statements[:start] if isinstance(s, ast.FunctionDef)}):
        raise Unusable(
            "Its tests accept any answer with a certain property, so a right one may not match the reference."
        )
    return Tested(name, statements[:start], statements[start:], tests)


def _take_description(function: ast.FunctionDef) -> str:
    """The docstring, even where an import comes before it."""
    for statement in function.body:
        match statement:
            case ast.Expr(value=ast.Constant(value=str(text))):
                function.body.remove(statement)
                return inspect.cleandoc(text)
    raise Unusable("Its function has no docstring.")


def _checks_a_property(tests: ast.Module, helpers: set[str]) -> bool:
    """Whether the tests hand the answer to one of the problem's helpers, instead of comparing it."""
    nodes = list(ast.walk(tests))
    answers = {
        ast.unparse(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and called_name(node.value) == "candidate"
    }
    return any(
        ast.unparse(argument) in answers or called_name(argument) == "candidate"
        for node in nodes
        if isinstance(node, ast.Call) and called_name(node) in helpers
        for argument in node.args
    )


def without_examples(docstring: str, function: str) -> str:
    """Worked examples give away hidden inputs. Definitions and notes stay."""
    call = re.compile(rf"(\* |for |assert )?{re.escape(function)} ?\(")
    kept = []
    in_example = in_explanation = False
    for is_call, run in groupby(docstring.splitlines(), lambda line: bool(call.match(line.strip()))):
        lines = list(run)
        if is_call:
            # Among lines such as `fib(0) = 0`, one that reads `fib(n) = ...` makes the whole a definition.
            general = any(re.match(rf"\s*{re.escape(function)}\([a-z]\)", line) for line in lines)
            in_example = in_example or not general
            kept += [] if in_example else lines
            continue
        for line in lines:
            text = line.strip()
            in_explanation = bool(text) and (in_explanation or text.startswith("Explanation"))
            if _HEADING.match(text) or _WORKING.match(text):
                in_example = True
            elif inline := re.search(rf"For example,? {re.escape(function)}\(", line):
                kept += [] if in_example else [line[: inline.start()]]
                in_example = in_explanation = True
            elif _OTHER_HEADING.match(text) or (_SENTENCE.match(text) and not in_explanation):
                in_example = False
            if not in_example or not text:
                kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in kept)).strip()
