"""A prompt that its application fills with Python's `str.format`, to and from a template with our placeholders."""

import re
from string import Formatter

from experiments.problems.placeholders import MARK


def fields(text: str) -> set[str]:
    """None at all unless `str.format` would take the text, and each field is a plain name."""
    try:
        found = [(name, spec, conversion) for _, name, spec, conversion in Formatter().parse(text) if name is not None]
    except ValueError:
        return set()
    is_plain = all(name.isidentifier() and not spec and conversion in (None, "s") for name, spec, conversion in found)
    return {name for name, _, _ in found} if is_plain else set()


def as_template(text: str) -> str:
    """Raises ValueError if `str.format` wouldn't take it."""
    template = plain = ""
    for literal, name, _, _ in Formatter().parse(text):
        plain += literal
        if name is not None:
            template, plain = f"{template}{_kept_as_text(plain)}{{{{{name}}}}}", ""
    return template + _kept_as_text(plain)


def as_format(template: str) -> str:
    """Raises ValueError for a placeholder that `str.format` would take for something else."""
    text, end = "", 0
    for mark in MARK.finditer(template):
        if mark["name"] and not mark["name"].isidentifier():
            raise ValueError(f"{mark[0]} is not a plain name")
        text += _doubled(template[end : mark.start()])
        text += f"{{{mark['name']}}}" if mark["name"] else _doubled(mark["literal"] or mark["raw"])
        end = mark.end()
    return text + _doubled(template[end:])


def _kept_as_text(plain: str) -> str:
    return MARK.sub(lambda mark: re.sub(r"\{[{%]", r"{{ '\g<0>' }}", mark[0]), plain)


def _doubled(plain: str) -> str:
    return plain.replace("{", "{{").replace("}", "}}")
