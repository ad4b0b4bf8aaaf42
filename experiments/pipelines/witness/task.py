"""A problem as the protocol needs it: what writers may see, and what stays hidden."""

import ast
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from experiments.errors import InputError
from experiments.pipelines.witness.assertions import names
from experiments.pipelines.witness.snippets import parse
from experiments.problems.problem import ProblemSpec, builtin_path
from experiments.problems.validation import entry_point, with_preamble


@dataclass(frozen=True)
class Task:
    function: str
    preamble: str  # Ready to go before any source: empty, or ending in a blank line.
    sources: tuple[str, ...]  # The reference, then its rivals.
    inputs: tuple[str, ...]

    @staticmethod
    def of(problem: ProblemSpec) -> "Task":
        sources = (problem.data["reference"], *problem.data.get("rivals", ()))
        return _task(entry_point(problem), with_preamble(problem, ""), sources, tuple(problem.data["inputs"]))

    @cached_property
    def definition(self) -> ast.FunctionDef:
        with suppress(SyntaxError):
            for node in reversed(parse(self.sources[0]).body):
                if isinstance(node, ast.FunctionDef) and node.name == self.function:
                    return node
        raise InputError(f"The reference of {self.function} doesn't define a function of that name.")

    @cached_property
    def def_line(self) -> str:
        returns = f" -> {ast.unparse(self.definition.returns)}" if self.definition.returns else ""
        return f"def {self.function}({ast.unparse(self.definition.args)}){returns}:"

    @cached_property
    def spec(self) -> str:
        """Built from the syntax tree, so that no comment or statement of the reference comes along."""
        first = self.definition.body[0]
        docstring = ast.get_docstring(self.definition) and ast.get_source_segment(self.sources[0], first)
        given = f"# Given, and run before your code:\n{self.preamble}" if self.preamble else ""
        return given + self.def_line + (f"\n    {docstring}" if docstring else "")

    @cached_property
    def body(self) -> str:
        """The reference's own lines."""
        statements = self.definition.body
        first = statements[1] if ast.get_docstring(self.definition) and len(statements) > 1 else statements[0]
        return "\n".join(self.sources[0].split("\n")[first.lineno - 1 : self.definition.end_lineno]).strip()

    @cached_property
    def readings(self) -> tuple[str, ...]:
        return tuple(self.preamble + source for source in self.sources)

    @cached_property
    def hidden(self) -> frozenset[str]:
        return frozenset(self.arguments(call)[0] for text in self.inputs for call in calls_of(self.function, text))

    def is_hidden(self, call: str) -> bool:
        """Whether a witness happens to be one of the hidden inputs."""
        return any(self.arguments(node)[0] in self.hidden for node in calls_of(self.function, call))

    def arguments(self, call: ast.Call) -> tuple[str, bool]:
        """The arguments as one expression, the same however they were passed, and whether they fit the signature."""
        signature = self.definition.args
        parameters = [parameter.arg for parameter in signature.posonlyargs + signature.args]
        defaults = dict(zip(reversed(parameters), reversed(signature.defaults), strict=False))
        keyword_only = dict(zip((each.arg for each in signature.kwonlyargs), signature.kw_defaults, strict=True))
        defaults |= {name: default for name, default in keyword_only.items() if default}
        # A default may name a constant that only the reference has.
        defaults = {name: ast.Constant("default") if names(default) else default for name, default in defaults.items()}
        positional = [item for argument in call.args for item in _unpacked(argument)]
        passed = dict(zip(parameters, positional, strict=False))
        keywords = {name: value for keyword in call.keywords for name, value in _named(keyword)}
        extra = positional[len(parameters) :]
        named = defaults | passed | keywords
        expected = {*parameters, *keyword_only}
        fits = (
            not passed.keys() & keywords.keys()
            and (not extra or signature.vararg is not None)
            and (expected <= named.keys() if signature.kwarg else expected == named.keys())
        )
        pairs = ", ".join(f"({name!r}, {ast.unparse(named[name])})" for name in sorted(named))
        return f"[{fits}, [{pairs}], [{', '.join(map(ast.unparse, extra))}]]", fits


_task = lru_cache(maxsize=1024)(Task)


def _unpacked(argument: ast.expr) -> list[ast.expr]:
    match argument:
        case ast.Starred(value=ast.List(elts=items) | ast.Tuple(elts=items)):
            return items
    return [argument]


def _named(keyword: ast.keyword) -> list[tuple[str, ast.expr]]:
    match keyword:
        case ast.keyword(arg=None, value=ast.Dict(keys=keys, values=values)):
            written = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
            if len(written) == len(keys):
                return list(zip(written, values, strict=True))
    return [(keyword.arg or "**", keyword.value)]


def calls_of(function: str, expression: str) -> Iterator[ast.Call]:
    """The outermost first."""
    nodes = ast.walk(parse(expression.strip()))
    return (node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == function)


def is_built_in(function: str, readings: tuple[str, ...], inputs: tuple[str, ...]) -> bool:
    """Whether all of this code is our own, and may run on a machine that can't confine it."""
    return (function, readings, inputs) in _built_in()


@cache
def _built_in() -> set[tuple[str, tuple[str, ...], tuple[str, ...]]]:
    problems = tomllib.loads(builtin_path().read_text(encoding="utf-8"))["problem"]
    tasks = [Task.of(ProblemSpec(problem["name"], problem)) for problem in problems]
    return {(task.function, task.readings, task.inputs) for task in tasks}
