"""A version's tools and request options, as the JSON text in which they are stored, shown and compared.

They are text because the order of a schema's properties is the order in which a model writes them, and neither a
digest nor PostgreSQL would keep the order of keys.
"""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from experiments.errors import InputError
from experiments.problems.text import MEGABYTE
from experiments.providers.base import Json, Tool
from experiments.providers.messages import read_tools, write_tool

TOOLS_FILE = "tools.json"
REQUEST_FILE = "request.json"


def tools_text(tools: Iterable[Tool]) -> str:
    return _text([write_tool(tool) for tool in tools])


def options_text(options: object) -> str:
    if not isinstance(options, dict):
        raise InputError('the request options must be one object, such as {"reasoning_effort": "low"}.')
    return _text(dict(sorted(options.items())))


@lru_cache(maxsize=64)
def tools_in(text: str) -> tuple[Tool, ...]:
    return read_tools(_parsed(text)) if text.strip() else ()


def options_in(text: str) -> Json:
    options: Json = _parsed(text) if text.strip() else {}
    return options


def tidy_tools(text: str) -> str:
    """One text for the same tools, in either vendor's spelling and with any layout."""
    return tools_text(tools_in(text))


def tidy_options(text: str) -> str:
    return options_text(options_in(text))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"this is not valid JSON: {error}.") from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply.") from None


def _text(value: object) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False) if value else ""
    except (TypeError, ValueError, RecursionError):
        raise InputError("JSON can't hold one of the values, such as a date or NaN. Put it in quotes.") from None
    if len(text) > MEGABYTE:
        raise InputError("this is larger than the limit of 1 MB.")
    return text
