"""The checks on JSON in an answer, and on a model's calls of tools."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from experiments.checks.base import PASS, Check, CheckKeys, Context, Grade, Uncommitted, passes_if
from experiments.checks.stance import DOUBT, OR
from experiments.checks.statements import CITATION, unretracted
from experiments.errors import InputError
from experiments.problems.rows import as_text
from experiments.providers.base import ToolCall
from experiments.providers.messages import TOOL_NAME, read_tool_call

if TYPE_CHECKING:
    from jsonschema_rs import Validator

MAX_FALSE_STARTS = 50
MAX_DIFFERENCES = 5
ABSENT = object()
NO_JSON = "The answer holds no valid JSON."
FENCE = re.compile(r"```(?:json\w*)?[ \t]*\r?\n(.*?)(?:```|\Z)|```\w+\n.*?```", re.DOTALL | re.I)
OPENING = re.compile(r"\{|\[(?! \] )")  # Not the box of a to-do list.
# What stands between two values that are both offered as the answer.
BETWEEN_OFFERS = re.compile(
    rf"(?:\A(?! ?\Z)|(?:{OR}|\b(?:{DOUBT}|alternative(?:ly)?|option \w))\b[^.\n]{{0,40}})[\s,*`]*(?:json\s*)?\Z", re.I
)
BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*"|[\[\]{}]')
CALL_KEYS = {"name", "arguments", "input", "function", "type", "id", "call_id"}
TOOL_CALL_EXAMPLE = '{"name": "refund", "arguments": {"order": 7}}'


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


DECODER = json.JSONDecoder(parse_constant=_refuse)


class Piece(NamedTuple):
    value: Any
    start: int
    end: int
    is_aside: bool  # It is empty, or may be a citation.


class Json(Check):
    meaning = "the JSON in it equals the expected JSON"
    behaviour = 2

    def quote(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=False)[1:-1]

    def read(self, value: object) -> Any:
        if not isinstance(value, str):
            return value
        if (parsed := _parsed(value)) is ABSENT:
            raise InputError(f"{value[:60]!r} is not valid JSON.")
        return parsed

    def compare(self, context: Context) -> Grade:
        given = json_in(context.answer.text, type(context.wanted))
        if _same(given, context.wanted):
            return PASS
        return Grade(0.0, f"The answer's JSON differs from the expected. {_differences(given, context.wanted)}".strip())


class JsonFields(Json):
    meaning = "the JSON in it has every expected field; each right field earns its share"

    def read(self, value: object) -> Any:
        if not isinstance(fields := super().read(value), dict) or not fields:
            raise InputError(f'{as_text(value)[:60]!r} is not a JSON object with fields, such as {{"city": "Oslo"}}.')
        return fields

    def compare(self, context: Context) -> Grade:
        given = json_in(context.answer.text, dict)
        fields = list(_fields(given, context.wanted))
        right = sum(_same(found, wanted) for _, found, wanted in fields)
        if right == len(fields):
            return PASS
        return Grade(
            right / len(fields), f"Right fields: {right} of {len(fields)}. {_differences(given, context.wanted)}"
        )


class JsonSchema(Json):
    meaning = "the JSON in it fits the given JSON Schema"
    reads_expected = False

    def read(self, value: object) -> tuple["Validator", type]:
        return _validator(as_text(value))

    def compare(self, context: Context) -> Grade:
        validator, kind = context.wanted
        given = json_in(context.answer.text, kind)
        try:
            error = next(iter(validator.iter_errors(given)), None)
        except ValueError:  # Nested too deeply, or half of a surrogate pair.
            return Grade(0.0, NO_JSON)
        if error is None:
            return PASS
        place = ".".join(map(str, error.instance_path))
        return Grade(0.0, f"The answer's JSON doesn't fit the schema{place and ' at '}{place}: {error.message[:200]}.")


class ToolCallKeys(CheckKeys):
    extra_arguments: bool = False


class ToolCalls(Json):
    meaning = "it calls the expected tools with the expected arguments, and no others"
    keys_type = ToolCallKeys
    keys: ToolCallKeys

    def read(self, value: object) -> list[ToolCall]:
        """A call's `arguments` is None where any will do."""
        if isinstance(value, str) and TOOL_NAME.fullmatch(value.strip()):
            return [ToolCall(value.strip(), None)]
        calls = []
        for item in items if isinstance(items := super().read(value), list) else [items]:
            try:
                call = read_tool_call({"name": item} if isinstance(item, str) else item)
            except InputError:
                call = None
            keys = set(item) if isinstance(item, dict) else set()
            if not call or not isinstance(call.arguments, dict) or keys - CALL_KEYS:
                raise InputError(f"{as_text(item)[:60]!r} is not a tool call, such as {TOOL_CALL_EXAMPLE}.")
            calls.append(call if keys & {"arguments", "input", "function"} else ToolCall(call.name, None))
        return sorted(calls, key=lambda call: -1 if call.arguments is None else len(call.arguments), reverse=True)

    def compare(self, context: Context) -> Grade:
        made = list(context.answer.tool_calls)
        for wanted in context.wanted:
            named = [call for call in made if call["name"] == wanted.name]
            if not named:
                instead = f" It calls {', '.join(call['name'] for call in made)}." if made else ""
                return Grade(0.0, f"The answer doesn't call {wanted.name}.{instead}")
            if not (match := next((call for call in named if self._fits(call["arguments"], wanted.arguments)), None)):
                differences = _differences(named[0]["arguments"], wanted.arguments)
                return Grade(0.0, f"The answer calls {wanted.name} with other arguments. {differences}".strip())
            made.remove(match)
        return passes_if(not made, f"A call of {', '.join(call['name'] for call in made)} was not expected.")

    def _fits(self, given: object, wanted: Mapping[str, Any] | None) -> bool:
        if wanted is not None and self.keys.extra_arguments and isinstance(given, dict):
            given = {name: value for name, value in given.items() if name in wanted}
        return wanted is None or _same(given, wanted)


def json_in(text: str, kind: type) -> Any:
    """The answer's JSON. Raises Uncommitted if it has none, or offers another beside it."""
    if (whole := _parsed(text)) is not ABSENT:
        return whole
    text = unretracted(text, partial(_starts_again, text))
    given = _likeliest(text, kind)
    offered = [piece for piece in _embedded(text) if type(piece.value) is type(given)]
    for left, right in pairwise(offered):
        is_rival = _same(given, left.value) != _same(given, right.value)
        if is_rival and BETWEEN_OFFERS.search(text[left.end : right.start]):
            raise Uncommitted("The answer doesn't settle on one JSON value.")
    return given


def _likeliest(text: str, kind: type) -> Any:
    """Of several it is the last, preferring one of that kind and in a fence."""
    blocks = FENCE.findall(text)
    fenced = [value for block in blocks if (value := _parsed(block)) is not ABSENT]
    if not fenced and (attempts := [block for block in blocks if OPENING.match(block.lstrip())]):
        text = attempts[-1]  # An example in the prose doesn't stand in for a broken answer.
    if suited := [value for value in fenced if isinstance(value, kind)]:
        return suited[-1]
    ranked = [((isinstance(piece.value, kind), not piece.is_aside), piece.value) for piece in _embedded(text)]
    ranked += [((False, True), value) for value in fenced]
    if not ranked:
        raise Uncommitted(NO_JSON)
    return max(reversed(ranked), key=lambda pair: pair[0])[1]


def _starts_again(text: str, position: int) -> bool:
    """Whether that place is in the prose, with more JSON after it."""
    before = text[:position]
    is_in_prose = before.count("{") + before.count("[") == before.count("}") + before.count("]")
    return is_in_prose and bool(OPENING.search(CITATION.sub("", text[position:])))


def _embedded(text: str) -> Iterator[Piece]:
    """Whole objects and lists in prose, never a piece of one that is broken or cut off."""
    position = false_starts = 0
    while (opening := OPENING.search(text, position)) and false_starts < MAX_FALSE_STARTS:
        try:
            value, position = DECODER.raw_decode(text, opening.start())
            yield Piece(value, opening.start(), position, not value or bool(CITATION.match(text, opening.start())))
        except (ValueError, RecursionError) as error:
            false_starts += 1
            position = _closing(text, opening.start()) or max(getattr(error, "pos", len(text)), opening.end())


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for match in BRACKET.finditer(text, start, start + 100_000):
        depth += (match[0] in "[{") - (match[0] in "]}")
        if not depth:
            return match.end()
    return None


def _parsed(text: str) -> Any:
    try:
        return DECODER.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return ABSENT


def _same(a: object, b: object) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and a == b


def _fields(given: object, wanted: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object, object]]:
    """Each expected field at any depth: its path, what the answer has there, and what it should have."""
    for name, value in wanted.items():
        found = given.get(name, ABSENT) if isinstance(given, dict) else ABSENT
        if isinstance(value, dict) and value:
            yield from _fields(found, value, f"{prefix}{name}.")
        else:
            yield prefix + name, found, value


def _differences(given: object, wanted: object) -> str:
    if not (isinstance(given, dict) and isinstance(wanted, dict)):
        return ""
    notes = [
        f"{path} is missing." if found is ABSENT else f"{path} is {json.dumps(found, ensure_ascii=False):.60}."
        for path, found, value in _fields(given, wanted)
        if not _same(found, value)
    ]
    return " ".join(
        (notes or [f"{name:.60} was not expected." for name in given if name not in wanted])[:MAX_DIFFERENCES]
    )


@lru_cache(maxsize=256)
def _validator(text: str) -> tuple["Validator", type]:
    import jsonschema_rs

    if not isinstance(schema := _parsed(text), dict):
        raise InputError(f'{text[:60]!r} is not a JSON Schema, such as {{"type": "object"}}.')
    try:
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InputError(f"the JSON Schema can't be used: {str(error).splitlines()[0][:200]}.") from None
    return validator, list if schema.get("type") == "array" else dict
