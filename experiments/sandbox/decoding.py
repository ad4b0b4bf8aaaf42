"""Reads an encoded value, which may be forged, into a tree.

Nothing is hashed and no class is looked up, so the work is bounded by the length of the text.
"""

import json
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from .inside.encoding import TooLarge
from .inside.limits import MAX_DECIMAL_DIGITS, MAX_DEPTH, MAX_FRACTION_BITS, MAX_INTEGER_BITS

BRANCHES = frozenset({"list", "tuple", "deque", "set", "dict", "pair", "complex", "object"})
SHORT = 200  # Each result is read several times, and most are as short as this.


class Node(NamedTuple):
    """Any two nodes can be ordered, which gives sets and dicts one order to be compared in."""

    kind: str
    content: Any
    spelling: str = ""


def decode(encoded: str) -> Node:
    """Raises TooLarge, or ValueError if this isn't what `encode` writes. Others may get the same tree."""
    return _decode(encoded) if len(encoded) <= SHORT else _decode.__wrapped__(encoded)


@lru_cache(maxsize=2048)
def _decode(encoded: str) -> Node:
    try:
        return _node(json.loads(encoded), 0)
    except (RecursionError, ArithmeticError) as error:
        raise ValueError("not a value") from error


def _node(data: object, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise TooLarge(f"nested more than {MAX_DEPTH} deep")
    match data:
        case int() | float():
            return Node("number", data) if data == data else Node("nan", 0)
        case str():
            return Node("str", data)
        case None:
            return Node("none", 0)
        case ["list" | "tuple" | "deque" as kind, *parts]:
            return Node(kind, [_node(part, depth + 1) for part in parts])
        case ["set", *parts]:
            return Node("set", sorted([_node(part, depth + 1) for part in parts]))
        case ["dict", *parts]:
            nodes = [_node(part, depth + 1) for part in parts]
            return Node("dict", [Node("pair", list(pair)) for pair in zip(nodes[::2], nodes[1::2], strict=True)])
        case ["int", str(digits)]:
            return Node("number", _bounded(int(digits, 16), MAX_INTEGER_BITS))
        case ["fraction", top, bottom]:
            terms = [_bounded(_node(term, depth).content, MAX_FRACTION_BITS) for term in (top, bottom)]
            return Node("number", Fraction(terms[0], terms[1]))
        case ["decimal", str(text)]:
            return _decimal(Decimal(text))
        case ["complex", float(real), float(imaginary)]:
            return Node("complex", [_node(real, depth), _node(imaginary, depth)])
        case ["bytes", str(digits)]:
            return Node("bytes", bytes.fromhex(digits))
        case ["time", str(text)]:
            return Node("time", text)
        case ["object", str(name), state]:
            return Node("object", [Node("str", name), _node(state, depth + 1)])
    raise ValueError("not a value")


def _bounded(number: object, bits: int) -> int:
    if not isinstance(number, int):
        raise ValueError("not an integer")
    if number.bit_length() > bits:
        raise TooLarge(f"a number of more than {bits:,} bits")
    return number


def _decimal(number: Decimal) -> Node:
    if max(len(number.as_tuple().digits), abs(number.adjusted())) > MAX_DECIMAL_DIGITS:
        raise TooLarge(f"a decimal of more than {MAX_DECIMAL_DIGITS:,} digits")
    if number.is_nan():
        return Node("nan", 0)
    return Node("number", Fraction(number) if number.is_finite() else float(number), repr(number))
