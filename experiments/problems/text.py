"""The files that people bring, as text."""

import gzip
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.errors import InputError

MEGABYTE = 1_000_000
MAX_TOML_BYTES = 10 * MEGABYTE


def read_text(path: Path, name: str, limit: int) -> str:
    """Text with LF line ends and no byte-order mark."""
    return unix_lines(read_exactly(path, name, limit).removeprefix("\ufeff"))


def read_exactly(path: Path, name: str, limit: int) -> str:
    """UTF-8 text. `name` is what messages call the file; one that ends in .gz is unpacked."""
    try:
        with gzip.open(path) if name.lower().endswith(".gz") else path.open("rb") as file:
            content = file.read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} can't be read: {getattr(error, 'strerror', None) or error}.") from None
    if len(content) > limit:
        raise InputError(f"{name} is larger than the limit of {limit // MEGABYTE} MB.")
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{name}, line {line}: this is not UTF-8. Save it as UTF-8 (in Excel, "CSV UTF-8").') from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, line {line}: there is a NUL character. Save the file as UTF-8 text.")
    return text


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, name, MAX_TOML_BYTES))
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply.") from None


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where in a file the errors raised inside come from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
