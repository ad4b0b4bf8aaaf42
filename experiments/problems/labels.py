import re
import unicodedata

from experiments.errors import InputError

MAX_NAME = 200
MAX_CATEGORY = 100


def read_label(what: str, value: object, limit: int) -> str:
    """A name or category as one short line, since it goes into tables, terminals and file names."""
    if isinstance(value, list | dict):
        raise InputError(f"the {what} must be text or a number.")
    text = "" if value is None else " ".join(unicodedata.normalize("NFC", str(value)).split())
    if len(text) > limit:
        raise InputError(f"the {what} is longer than {limit} characters.")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise InputError(f"the {what} {text!r} holds a control character.")
    return text
