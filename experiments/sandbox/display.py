import math
import re
from fractions import Fraction

from .decoding import Node, decode
from .results import Failure, Raised, Result, Value, printable

_FAILURES = {
    "timeout": "ran out of time",
    "memory": "ran out of memory",
    "crash": "crashed",
    "too-large": "returned too much",
    "unsupported": "returned something that can't be compared",
    "load": "doesn't load",
}
# Python refuses to read or write decimal integers much longer than this.
_DECIMAL_BITS = 14_000
_TIME = re.compile(r"datetime\.(date|time|datetime|timedelta)\((\w+=|-?\d+|, |datetime\.timezone\.utc)*+\)", re.ASCII)


def show(result: Result, limit: int = 200) -> str:
    """One printable line of at most `limit` characters."""
    match result:
        case Value():
            text = _Writer().write(decode(result.encoded))
        case Raised():
            text = f"raises {result.name}: {result.message}".removesuffix(": ")
        case Failure():
            text = f"{_FAILURES[result.kind]}: {result.detail}".removesuffix(": ")
    return text if len(text) <= limit else text[: limit - 1] + "…"


def as_expression(result: Result) -> str | None:
    """Python that evaluates to the same value in the sandbox, if there is any."""
    if not isinstance(result, Value):
        return None
    writer = _Writer()
    text = writer.write(decode(result.encoded))
    return text if writer.is_python else None


class _Writer:
    is_python = True

    def write(self, node: Node, hashable: bool = False) -> str:
        match node.kind:
            case "none":
                return "None"
            case "nan":
                return "float('nan')"
            case "number":
                return node.spelling or _number(node.content)
            case "str" | "bytes":
                return repr(node.content)
            case "time":
                self.is_python &= bool(_TIME.fullmatch(node.content))
                return printable(node.content)
            case "pair":
                return f"{self.write(node.content[0], hashable=True)}: {self.write(node.content[1])}"
            case "object":
                self.is_python = False
                return f"<{printable(node.content[0].content)} {self.write(node.content[1])}>"
        parts = [self.write(part, hashable or node.kind == "set") for part in node.content]
        inner = ", ".join(parts)
        match node.kind:
            case "tuple":
                return f"({inner},)" if len(parts) == 1 else f"({inner})"
            case "set" if hashable:
                return f"frozenset([{inner}])"
            case "set":
                return f"{{{inner}}}" if parts else "set()"
            case "complex":
                return f"complex({inner})"
        self.is_python &= not hashable
        return {"list": "[%s]", "dict": "{%s}", "deque": "deque([%s])"}[node.kind] % inner


def _number(number: int | float | Fraction) -> str:
    if isinstance(number, Fraction):
        return f"Fraction({_number(number.numerator)}, {_number(number.denominator)})"
    if isinstance(number, float):
        return f"float('{number}')" if math.isinf(number) else repr(number)
    return hex(number) if number.bit_length() > _DECIMAL_BITS else repr(number)
