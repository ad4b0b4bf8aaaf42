class InputError(Exception):
    """Something that a person gave us can't be used. The message names the cause and is shown as it is."""


class Conflict(InputError):
    """The request was sound, but things have moved on: someone else decided first, or the evidence is stale."""
