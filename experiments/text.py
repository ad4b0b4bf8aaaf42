"""Text on its way into the database, which takes neither NUL nor half of a surrogate pair."""

import json
import re
from typing import Any

from experiments.errors import InputError

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """A model's or a program's output with those characters replaced, at any depth."""
    if isinstance(value, str):
        return value if value.isascii() and "\x00" not in value else UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    return value


def storable_json(value: Any) -> str:
    """Searching the text for their escapes is much quicker than walking the value."""
    text = json.dumps(value)
    return json.dumps(storable(value)) if "\\u0000" in text or "\\ud" in text else text


def checked_text(text: str, what: str, limit: int) -> str:
    """A person's text, stripped. It is refused rather than altered."""
    if len(text) > limit:
        raise InputError(f"{what} is longer than {limit:,} characters.")
    if UNSTORABLE.search(text):
        raise InputError(f"{what} holds a NUL or a character that isn't valid Unicode.")
    return text.strip()
