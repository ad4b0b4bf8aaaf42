"""A prompt where it lives: a whole file, a key of a configuration file, or a Python constant."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from experiments.errors import InputError
from experiments.problems.text import MEGABYTE, located, read_exactly, unix_lines
from experiments.repository import config_keys, constants, format_strings
from experiments.text import UNSTORABLE

BOM = "\ufeff"
KEYED = re.compile(r"(.+?\.\w+):(.+)")
MAX_SOURCE_BYTES = 10 * MEGABYTE


class Format(NamedTuple):
    read: Callable[[str, str], str]  # (file, key) → text
    rewrites: Callable[[str, str, str], Iterable[tuple[int, int, str]]]  # (file, key, text) → (start, end, literal)


FORMATS = {
    ".py": Format(constants.read, constants.rewrites),
    ".json": Format(config_keys.read_json, config_keys.json_rewrites),
    ".toml": Format(config_keys.read_toml, config_keys.toml_rewrites),
    ".yaml": Format(config_keys.read_yaml, config_keys.yaml_rewrites),
    ".yml": Format(config_keys.read_yaml, config_keys.yaml_rewrites),
}
WHOLE_FILE = Format(lambda file, _: file, lambda file, _, text: [(0, len(file), text)])


@dataclass(frozen=True)
class PromptSource:
    path: Path
    key: str = ""
    is_format: bool = False  # It is written for `str.format`, and is read as the template that means the same.

    @classmethod
    def named(cls, place: str, folder: Path) -> "PromptSource":
        """From FILE or FILE:KEY."""
        match = KEYED.fullmatch(place)
        name, key = match.groups() if match else (place, "")
        path = (folder / Path(name).expanduser()).resolve()
        if key and path.suffix.lower() not in FORMATS:
            raise InputError(f"{place} names a key, which only a Python, YAML, JSON or TOML file has.")
        return cls(path, key)

    @property
    def _format(self) -> Format:
        return FORMATS[self.path.suffix.lower()] if self.key else WHOLE_FILE

    def read(self) -> str:
        text = self.text_in(file_text(self.path))
        if UNSTORABLE.search(text):
            raise InputError(f"{self.path}: {self.key} holds a NUL or a character that isn't valid Unicode.")
        return format_strings.as_template(text) if self.is_format else text

    def text_in(self, file: str) -> str:
        with located(str(self.path)):
            try:
                return unix_lines(self._format.read(file.removeprefix(BOM), self.key))
            except RecursionError:
                raise InputError("it is nested too deeply.") from None

    def with_text(self, file: str, text: str) -> str:
        """The file with this prompt, and all else as it was, down to the space that followed the old one.

        A format offers spellings, the one in use first. The first that reads back right is taken.
        """
        old = self.text_in(file)
        try:
            text = format_strings.as_format(text) if self.is_format else text
        except ValueError as error:
            raise InputError(f"{self.path}: the prompt there is written for `str.format`, and {error}.") from None
        text = text.rstrip() + (old[len(old.rstrip()) :] if file else "\n")
        if text == old:
            return file
        body = file.removeprefix(BOM)
        with located(str(self.path)):
            rewrites = list(self._format.rewrites(body, self.key, text))
        for start, end, literal in rewrites:
            newline = _usual_ending(body[start:end]) or _usual_ending(body) or "\n"
            edited = file.removesuffix(body) + body[:start] + unix_lines(literal).replace("\n", newline) + body[end:]
            with suppress(InputError):
                if self.text_in(edited) == text:
                    return edited
        raise InputError(f"{self.path}: the new text can't be written into {self.key} as that is spelled now.")


def _usual_ending(text: str) -> str:
    endings: list[str] = re.findall(r"\r\n?|\n", text)
    return mode(endings or [""])


def file_text(path: Path) -> str:
    """With its byte-order mark and line endings, which an edit must keep."""
    return read_exactly(path, str(path), MAX_SOURCE_BYTES)
