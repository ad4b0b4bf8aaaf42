import difflib
from collections.abc import Collection


class InputError(Exception):
    """Something that a person gave us can't be used. The message names the cause and is shown as it is."""

    def __init__(self, message: str = "", *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # A form that has a field of this name shows the message there.


class Conflict(InputError):
    """The request was sound, but things have moved on: someone else decided first, or the evidence is stale."""


def suggestion(word: str, choices: Collection[str]) -> str:
    """The sentence that follows the refusal of an unknown name."""
    if close := difflib.get_close_matches(word.lower(), list(choices), n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(sorted(choices))}." if choices else "There are none."
