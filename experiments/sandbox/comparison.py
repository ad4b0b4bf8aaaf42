import math
from fractions import Fraction

from .decoding import BRANCHES, Node, decode
from .results import Raised, Result, Value

Number = int | float | Fraction


def same(a: Result, b: Result, *, rel_tol: float = 1e-9, abs_tol: float = 1e-12) -> bool:
    """Whether two calls had the same outcome. A failure matches nothing, not even itself."""
    if isinstance(a, Value) and isinstance(b, Value):
        return a == b or _same_node(decode(a.encoded), decode(b.encoded), rel_tol, abs_tol)
    return isinstance(a, Raised) and isinstance(b, Raised) and a.family is b.family


def _same_node(a: Node, b: Node, rel_tol: float, abs_tol: float) -> bool:
    if {a.kind, b.kind} == {"number", "complex"}:
        a, b = (node if node.kind == "complex" else Node("complex", [node, Node("number", 0)]) for node in (a, b))
    if a.kind != b.kind:
        return False
    if a.kind == "number":
        return _same_number(a.content, b.content, rel_tol, abs_tol)
    if a.kind not in BRANCHES:
        return bool(a.content == b.content)
    if len(a.content) != len(b.content):
        return False
    ordered = (sorted(node.content) if node.kind == "dict" else node.content for node in (a, b))
    return all(_same_node(x, y, rel_tol, abs_tol) for x, y in zip(*ordered, strict=True))


def _same_number(a: Number, b: Number, rel_tol: float, abs_tol: float) -> bool:
    if a == b:
        return True
    if not isinstance(a, float) and not isinstance(b, float):
        return False
    try:
        # A float that has lost an integer's last digits is a wrong answer, not a rounding error.
        if (isinstance(a, int) or isinstance(b, int)) and a % 1 == b % 1 == 0:
            return False
        return math.isclose(a, b, rel_tol=rel_tol, abs_tol=abs_tol)
    except OverflowError:
        return False
