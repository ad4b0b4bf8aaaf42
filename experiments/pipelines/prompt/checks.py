"""The checks that need no model. Each gives the reason why an answer fails, or "" if it passes."""

import json
import re
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal

from experiments.errors import InputError
from experiments.pipelines.prompt.numbers import expected_number, last_number
from experiments.pipelines.prompt.patterns import compile_pattern, found
from experiments.problems.text import unix_lines

TOLERANCE = Decimal("1e-9")
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


@dataclass(frozen=True)
class Check:
    meaning: str
    fault: Callable[[str, str], Awaitable[str]]  # Takes the answer, then the expected text.
    read: Callable[[str], object] = str  # Raises InputError for an expected text that the check can't use.


async def _exact(answer: str, expected: str) -> str:
    return "" if _plain(answer) == _plain(expected) else "The answer is not exactly the expected text."


async def _contains(answer: str, expected: str) -> str:
    text, wanted = (" ".join(_plain(side).translate(STRAIGHT_QUOTES).casefold().split()) for side in (answer, expected))
    start = text.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        # 4 is not in 42, nor in 4.5.
        runs_in = wanted[:1].isdigit() and re.search(r"\d[.,]?$", text[max(start - 2, 0) : start])
        runs_on = wanted[-1:].isdigit() and re.match(r"[.,]?\d", text[end : end + 2])
        if not runs_in and not runs_on:
            return ""
        start = text.find(wanted, start + 1)
    return "The answer doesn't contain the expected text."


async def _number(answer: str, expected: str) -> str:
    given, wanted = last_number(answer), expected_number(expected)
    if given is None:
        return "The answer has no number."
    allowed = 0 if wanted == wanted.to_integral_value() else abs(wanted) * TOLERANCE
    return "" if abs(given - wanted) <= allowed else f"The last number in the answer is {given!s:.60}."


async def _regex(answer: str, expected: str) -> str:
    return "" if await found(expected, answer.strip()) else "The pattern matches nowhere in the answer."


async def _json(answer: str, expected: str) -> str:
    wanted = _read_json(expected)
    starts = [start for start in (answer.find("{"), answer.find("[")) if start >= 0]
    outermost = answer[min(starts) : max(answer.rfind("}"), answer.rfind("]")) + 1] if starts else ""
    fenced = re.findall(r"```\w*\n(.*?)(?:```|\Z)", answer, re.DOTALL)
    for text in (answer, *reversed(fenced), outermost):
        try:
            given = _read_json(text)
        except InputError:
            continue
        return "" if _same_json(given, wanted) else "The answer's JSON differs from the expected."
    return "The answer holds no valid JSON."


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", unix_lines(text).strip())


def _read_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{text[:60]!r} is not valid JSON.") from None


def _same_json(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same_json, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and a == b


DIRECT_CHECKS = {
    "exact": Check("the whole answer is the expected text, apart from space around it", _exact),
    "contains": Check("the answer contains the expected text, in any case", _contains),
    "number": Check("the last number in the answer is the expected number", _number, expected_number),
    "regex": Check("the expected regular expression matches somewhere in the answer", _regex, compile_pattern),
    "json": Check("the JSON in the answer equals the expected JSON", _json, _read_json),
}
CHECKS = (*DIRECT_CHECKS, "judge")
