import difflib
from collections.abc import Collection


class InputError(Exception):
    """Something that a person gave us can't be used. The message names the cause and is shown as it is."""


class Conflict(InputError):
    """The request was sound, but things have moved on: someone else decided first, or the evidence is stale."""


def suggestion(word: str, choices: Collection[str]) -> str:
    """The sentence that follows the refusal of an unknown name."""
    if close := difflib.get_close_matches(word.lower(), list(choices), n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(sorted(choices))}." if choices else "There are none."
