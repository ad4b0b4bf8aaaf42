"""Shows the function its prompt files as they are in the version that is being measured. The disk isn't touched."""

from __future__ import annotations

import builtins
import io
import os
import pathlib
import tempfile
from importlib.machinery import SourceFileLoader
from typing import Any


class PromptFiles:
    def __init__(self) -> None:
        self._files: dict[str, dict[str, str]] = {}
        self.read: set[str] = set()  # The process may have kept these, so it can't serve a version with other texts.
        self._open, get_code = builtins.open, SourceFileLoader.get_code

        def code_of(loader: SourceFileLoader, name: str) -> Any:
            source = self._contents(loader.path)
            return get_code(loader, name) if source is None else loader.source_to_code(source, loader.path)

        SourceFileLoader.get_code = code_of  # type: ignore[method-assign, assignment]
        builtins.open = io.open = self.open
        if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps `io.open` there.
            accessor.open = self.open if accessor.open is self._open else accessor.open

    def show(self, files: dict[str, dict[str, str]]) -> None:
        """By real path: each file's `text`, or the `fault` for which the version can't be written into it."""
        self._files = files

    def open(self, file: Any, mode: str = "r", *more: Any, **options: Any) -> Any:
        contents = self._contents(file) if set(mode) <= set("rbt") and not isinstance(file, int) else None
        if contents is not None:
            with tempfile.TemporaryFile() as copy:
                copy.write(contents)
                copy.seek(0)
                file = os.dup(copy.fileno())
        return self._open(file, mode, *more, **options)

    def _contents(self, name: Any) -> bytes | None:
        path = os.path.realpath(os.fsdecode(name))
        if (file := self._files.get(path)) is None:
            return None
        self.read.add(path)
        if "fault" in file:
            raise RuntimeError(file["fault"])
        return file["text"].encode()
