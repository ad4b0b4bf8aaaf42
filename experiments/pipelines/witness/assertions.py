"""Reads witnesses from test code: one call of the function, and a result that doesn't depend on any implementation."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from experiments.pipelines.witness.trace import Ignored

MAX_EXPRESSION = 2_000
DEFAULT_TOLERANCE = 1e-6  # That of pytest.approx.
RAISES = ("raises", "assertRaises")
CONSTANT_ASSERTIONS = {"assertTrue": True, "assertFalse": False, "assertIsNone": None}


@dataclass(frozen=True)
class Witness:
    call: str
    expected: str  # An expression, or the name of an exception.
    raises: bool = False
    tolerance: float = 0.0

    def __str__(self) -> str:
        if self.raises:
            return f"with pytest.raises({self.expected}): {self.call}"
        return f"assert {self.call} == {self.expected}"


def names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def callee(node: ast.expr) -> str:
    return last_name(node.func) if isinstance(node, ast.Call) else ""


class _Inliner(ast.NodeTransformer):
    def __init__(self, values: dict[str, str]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        known = isinstance(node.ctx, ast.Load) and node.id in self.values
        return ast.parse(self.values[node.id], mode="eval").body if known else node


class WitnessReader:
    """Takes statements in order, following variables such as `xs = [1, 2]` and `result = f(xs)`."""

    def __init__(self, function: str, imported: dict[str, str]) -> None:
        self.function = function
        self.imported = imported
        self.variables = dict(imported)
        self.witnesses: list[Witness] = []
        self.ignored: list[Ignored] = []

    def read(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.Assert(test=test):
                    self._assertion(self._inline(test))
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if name != self.function:
                    self._bind(name, value)
                case ast.With(items=[ast.withitem(context_expr=ast.Call(args=[error, *_]) as guard)]) if (
                    callee(guard) in RAISES
                ):
                    index = next((i for i, line in enumerate(node.body) if self.function in names(line)), 0)
                    self.read(node.body[:index])
                    self._raising(node.body[index], error)
                case ast.Expr(value=ast.Call(args=[error, target, *arguments]) as call) if callee(call) in RAISES:
                    self._raising(ast.Expr(ast.Call(target, arguments, call.keywords)), error)
                case ast.Try(body=[first, *_], handlers=[ast.ExceptHandler(type=ast.expr() as error), *_]):
                    if isinstance(first, ast.Assert):
                        self.read(node.body)
                    else:
                        self._raising(first, error)
                case ast.Expr(value=ast.Call(args=[left, right, *_]) as call) if callee(call).endswith("Equal") and (
                    "Not" not in callee(call)
                ):
                    self._assertion(self._inline(ast.Compare(left, [ast.Eq()], [right])))
                case ast.Expr(value=ast.Call(args=[left, *_]) as call) if callee(call) in CONSTANT_ASSERTIONS:
                    constant = ast.Constant(CONSTANT_ASSERTIONS[callee(call)])
                    self._assertion(self._inline(ast.Compare(left, [ast.Eq()], [constant])))
                case ast.FunctionDef() | ast.ClassDef() | ast.If():
                    self.read(node.body)
                case ast.Expr(value=value) if callee(value) == "print":
                    pass
                case _:
                    if any(isinstance(child, ast.Assert) for child in ast.walk(node)):
                        self._ignore(node, "A witness stands by itself, outside any loop.")
                    self.forget(names(node))  # The statement may have changed them.

    def forget(self, variables: set[str]) -> None:
        for name in variables - self.imported.keys():
            self.variables.pop(name, None)

    def _inline(self, node: ast.expr) -> ast.expr:
        inlined: ast.expr = _Inliner(self.variables).visit(node) if self.variables else node
        return inlined

    def _bind(self, name: str, value: ast.expr) -> None:
        self.variables[name] = ast.unparse(self._inline(value))
        if len(self.variables[name]) > MAX_EXPRESSION:
            del self.variables[name]

    def _raising(self, statement: ast.stmt, error: ast.expr) -> None:
        if isinstance(statement, ast.Expr | ast.Assign):
            name = last_name(error)  # Empty for a choice of several, which any exception then meets.
            self._add(self._inline(statement.value), ast.Name(name or "Exception"), statement, raises=True)

    def _assertion(self, test: ast.expr) -> None:
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
            for part in test.values:
                self._assertion(part)
            return
        left, right = _sides(test)
        if not (isinstance(left, ast.Call) and _is_name(left.func, self.function)) and self.function not in names(left):
            left, right = right, left
        self._add(left, right, test)

    def _add(self, call: ast.expr, expected: ast.expr, source: ast.AST, raises: bool = False) -> None:
        match call:
            case ast.Call(func=ast.Name(id="list"), args=[inner]):
                call = inner  # Generators are compared by their items anyway.
        stated = expected
        if isinstance(expected, ast.Call) and callee(expected) == "approx" and expected.args:
            expected = expected.args[0]
        if not (isinstance(call, ast.Call) and _is_name(call.func, self.function)):
            self._ignore(source, f"It doesn't state the result of one call of {self.function}.")
            return
        values = [node for part in [*_arguments(call), *([] if raises else [expected])] for node in ast.walk(part)]
        tolerance = 0.0 if raises else _tolerance(source, [stated, *values])
        if any(_is_name(node, self.function) for node in values):
            self._ignore(source, f"Its arguments and its result may not depend on {self.function}.")
        elif any(isinstance(node, ast.Constant) and node.value is ... for node in values):
            self._ignore(source, "It has ... in place of a value.")
        elif len(str(witness := Witness(ast.unparse(call), ast.unparse(expected), raises, tolerance))) > MAX_EXPRESSION:
            self._ignore(source, f"It is longer than {MAX_EXPRESSION:,} characters.")
        else:
            self.witnesses.append(witness)

    def _ignore(self, source: ast.AST, reason: str) -> None:
        self.ignored.append({"source": ast.unparse(source)[:200], "reason": reason})


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _arguments(call: ast.Call) -> Iterator[ast.expr]:
    yield from call.args
    yield from (keyword.value for keyword in call.keywords)


def _sides(test: ast.expr) -> tuple[ast.expr, ast.expr]:
    """The two things that an assertion says are equal."""
    match test:
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="abs"), args=[ast.BinOp(left=left, op=ast.Sub(), right=right)]),
            ops=[ast.Lt() | ast.LtE()],
        ):
            return left, right
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="round"), args=[left, ast.Constant(int())]),
            ops=[ast.Eq()],
            comparators=[right],
        ):
            return left, right
        case ast.Compare(left=left, ops=[ast.Eq() | ast.Is()], comparators=[right]):
            return left, right
        case ast.Call(args=[left, right]) if callee(test) == "isclose":
            return left, right
        case ast.Call(args=[ast.Call() as left]) if callee(test) == "isnan":
            return left, ast.Call(ast.Name("float"), [ast.Constant("nan")], [])
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operand, ast.Constant(False)
    return test, ast.Constant(True)


def _tolerance(test: ast.AST, parts: Sequence[ast.AST]) -> float:
    match test:
        case ast.Compare(ops=[ast.Lt() | ast.LtE()], comparators=[ast.Constant(float(bound))]):
            return bound
        case ast.Compare(left=ast.Call(func=ast.Name(id="round"), args=[_, ast.Constant(int(digits))])):
            return 0.5 * 0.1 ** min(digits, 20)
    for node in (test, *parts):
        if isinstance(node, ast.Call) and callee(node) in ("approx", "isclose"):
            stated = [keyword.value for keyword in node.keywords] + (node.args[1:] if callee(node) == "approx" else [])
            bounds = [each.value for each in stated if isinstance(each, ast.Constant) and isinstance(each.value, float)]
            return max([DEFAULT_TOLERANCE, *bounds])
    return 0.0
