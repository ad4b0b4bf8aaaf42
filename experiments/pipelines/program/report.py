"""What a command prints on its last line, or a function returns."""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from experiments.errors import InputError
from experiments.providers.base import Json
from experiments.providers.messages import read_tool_call
from experiments.providers.usage import Usage, dollars, read_usage

EXAMPLE = '{"metrics": {"correctness": 1}}'
USAGE_EXAMPLE = '{"model": "gpt-4o-mini", "input_tokens": 120, "output_tokens": 8}'
KEYS = {"output", "metrics", "tool_calls", "usage"}
MAX_METRICS = 100
MAX_FLAGS = 20
MAX_TOKENS = 2**31 - 1
TOKEN_KEYS = (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens"))


class Use(NamedTuple):
    """What the program asked of one model."""

    model: str
    tokens: Usage
    cost: float | None  # The provider's own figure.


@dataclass(frozen=True)
class Spending:
    tokens: int | None
    cost: float | None
    usage: list[Use]
    model: str  # All that it names, in order.


@dataclass(frozen=True)
class ProgramOutput:
    metrics: dict[str, float]
    output: str | None
    tool_calls: list[Json]
    log: str
    session: str
    flags: list[str]


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].rpartition("\r")[2].strip("\ufeff \t")


def as_object(line: str) -> Json | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def last_bill(printed: str) -> Json:
    """The last line that says what was spent. A program that then crashes may print more after it."""
    lines = (as_object(line) for line in reversed(printed.splitlines()) if line.startswith("{"))
    return next((line for line in lines if line and line.keys() & {"cost", "tokens", "usage"}), {})


def read_spending(line: Mapping[str, Any]) -> Spending:
    """Never fails, and is read apart from the rest, since a trial that fails has spent money too."""
    usage = [use for use in _uses(line.get("usage")) if use]
    counted = sum(use.tokens.total for use in usage) if usage else None
    tokens = line["tokens"] if _is_amount(line.get("tokens")) else counted
    cost = line["cost"] if _is_amount(line.get("cost")) else None
    models = {name for name in (line.get("model"), *(use.model for use in usage)) if name and isinstance(name, str)}
    return Spending(None if tokens is None else min(int(tokens), MAX_TOKENS), cost, usage, ", ".join(sorted(models)))


def read_report(line: Mapping[str, Any], *, is_graded: bool) -> ProgramOutput:
    """An InputError's message is the rest of a sentence that begins with the program's name."""
    metrics, output, flags = line.get("metrics"), line.get("output"), line.get("flags") or []
    calls = _tool_calls(line.get("tool_calls") or [])
    if is_graded and output is None and not calls:
        raise InputError('gave no "output" for the checks to grade.')
    if is_graded and metrics is None:
        metrics = {}
    if not isinstance(metrics, dict) or len(metrics) > MAX_METRICS:
        hint = " To have its output graded, add a `check` to the experiment file." if output is not None else ""
        raise InputError(f'gave a result that needs "metrics" with up to {MAX_METRICS} numbers, as in {EXAMPLE}.{hint}')
    for name, value in metrics.items():
        if value is not None and not _is_finite(value):
            raise InputError(f"gave {json.dumps(value)} for the metric {name!r}, which is not a finite number.")
    for key in ("tokens", "cost"):
        if line.get(key) is not None and not _is_amount(line[key]):
            raise InputError(f"gave {json.dumps(line[key])} for {key!r}, which is not a number of 0 or more.")
    if None in _uses(line.get("usage")):
        raise InputError(f"gave a 'usage' that is not like {USAGE_EXAMPLE}, or a list of those.")
    if not isinstance(flags, list) or not all(isinstance(flag, str) for flag in flags):
        raise InputError("gave 'flags' that are not a list of strings.")
    return ProgramOutput(
        metrics={name: float(value) for name, value in metrics.items() if value is not None},
        output=None if output is None and not calls else _text(output),
        tool_calls=calls,
        log=_text(line.get("log") or None, indent=1),
        session=str(line.get("session") or ""),
        flags=flags[:MAX_FLAGS],
    )


def _uses(usage: object) -> Iterator[Use | None]:
    """None stands for an entry that can't be read."""
    for entry in usage if isinstance(usage, list) else [usage] if usage else []:
        entry = entry if isinstance(entry, dict) else {"model": False}
        counts = [entry.get(name, entry.get(other)) for name, other in TOKEN_KEYS]
        model = "" if entry.get("model") is None else entry["model"]
        if isinstance(model, str) and all(map(_is_amount, counts)):
            yield Use(model, read_usage(entry), dollars(entry.get("cost")))
        else:
            yield None


def _tool_calls(calls: object) -> list[Json]:
    try:
        read = [read_tool_call(call) for call in (calls if isinstance(calls, list) else [calls])]
    except InputError:
        raise InputError("""gave 'tool_calls' that are not a list of {"name": …, "arguments": {…}}.""") from None
    return [{"name": call.name, "arguments": call.arguments} for call in read]


def _text(value: object, indent: int | None = None) -> str:
    return (
        value
        if isinstance(value, str)
        else ""
        if value is None
        else json.dumps(value, ensure_ascii=False, indent=indent)
    )


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def _is_amount(value: Any) -> bool:
    return _is_finite(value) and not isinstance(value, bool) and value >= 0
