"""The last line that the user's program prints."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from experiments.errors import InputError

EXAMPLE = '{"metrics": {"correctness": 1}}'
MAX_METRICS = 100
MAX_FLAGS = 20
MAX_TOKENS = 2**31 - 1


@dataclass(frozen=True)
class Report:
    metrics: dict[str, float]
    log: str
    session: str
    flags: list[str]


def last_line(text: str) -> str:
    return text.rstrip().rpartition("\n")[2].rpartition("\r")[2].strip("\ufeff \t")


def last_object(stdout: str) -> dict[str, Any] | None:
    try:
        value = json.loads(last_line(stdout))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def spending(line: dict[str, Any] | None) -> tuple[int, float | None]:
    """Tokens and dollars, read apart from the rest, since a trial that fails has spent them too."""
    tokens, cost = (line or {}).get("tokens"), (line or {}).get("cost")
    return min(int(tokens or 0), MAX_TOKENS) if _is_amount(tokens) else 0, cost if _is_amount(cost) else None


def read_report(line: dict[str, Any] | None) -> Report:
    if line is None:
        raise InputError(f"The command's last line of output is not one JSON object such as {EXAMPLE}.")
    metrics, log, flags = line.get("metrics"), line.get("log"), line.get("flags") or []
    if not isinstance(metrics, dict) or len(metrics) > MAX_METRICS:
        raise InputError(f'The command\'s last line needs "metrics" with up to {MAX_METRICS} numbers, as in {EXAMPLE}.')
    for name, value in metrics.items():
        if not _is_finite(value):
            raise InputError(f"The command's metric {name!r} is {json.dumps(value)}, not a finite number.")
    for key in ("tokens", "cost"):
        if line.get(key) is not None and not _is_amount(line[key]):
            raise InputError(f"The command's {key!r} is {json.dumps(line[key])}, not a number of 0 or more.")
    if not isinstance(flags, list) or not all(isinstance(flag, str) for flag in flags):
        raise InputError("The command's 'flags' is not a list of strings.")
    return Report(
        metrics={name: float(value) for name, value in metrics.items()},
        log=log if isinstance(log, str) else json.dumps(log, ensure_ascii=False, indent=1) if log else "",
        session=str(line.get("session") or ""),
        flags=flags[:MAX_FLAGS],
    )


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def _is_amount(value: Any) -> bool:
    return _is_finite(value) and not isinstance(value, bool) and value >= 0
