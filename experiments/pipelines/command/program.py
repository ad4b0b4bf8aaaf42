"""Which files make up the user's program, and a digest of them."""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import iglob
from itertools import chain, islice
from pathlib import Path

from experiments.digest import digest
from experiments.errors import InputError

MAX_FILES = 20_000
SOURCE = re.compile(
    r""".+\.(py|pyx|[cm]?[jt]sx?|sh|bash|zsh|rb|go|rs|java|kts?|scala|clj|swift|cs|fs|php|pl|pm|lua|r|jl|exs?|erl|hs|ml
            |dart|zig|nim|c|cc|cpp|h|hpp|sql|j2|jinja2?|ya?ml|ini|cfg)
      | (.*[._-])?(config|settings)([._-].*)?\.(json|toml)
      | requirements.*\.txt | (pyproject|cargo)\.toml | package(-lock)?\.json | (uv|poetry|yarn|cargo|gemfile)\.lock
      | go\.(mod|sum) | pom\.xml | (make|docker|gem|just)file""",
    re.VERBOSE | re.IGNORECASE,
)
WRITTEN = re.compile(r"(.*[._/-])?(logs?|cache)([._-]\w+)?|.*\.(db|sqlite3?|tmp|pid)", re.IGNORECASE)
OUTPUT_OPTION = re.compile(r">>?|-o|--?(\w+-)?(log|cache|out|output)([_-]?(file|path|to))?")
INSTALLED = frozenset({"node_modules", "__pycache__", "site-packages"})
GENERATED = frozenset({"build", "dist", "target", "tmp", "logs"})  # Only at the top: deeper down they may be source.
SETTLED_SECONDS = 2


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    folder: Path
    watch: Sequence[str]
    ignore: Sequence[str]  # Patterns, relative to the folder.

    def digest(self) -> str:
        found = list(islice(chain(self._named(), self._sources(), self._watched()), MAX_FILES + 1))
        if len(found) > MAX_FILES:
            raise InputError(
                f"The program in {self.folder} has more than the limit of {MAX_FILES:,} files. "
                "Give it a folder of its own, or list what isn't a part of it under `ignore`."
            )
        files = {name: _file_digest(self.folder / name) for name in set(found) if not self._is_ignored(name)}
        return digest([[self._portable(part) for part in self.command], files])

    def _portable(self, text: str) -> str:
        return text.replace(f"{self.folder}{os.sep}", "")

    def _named(self) -> Iterator[str]:
        """Files that the command names, also inside a shell line, except those that it evidently writes."""
        previous = ""
        for part in map(self._portable, self.command):
            for word in [part] if os.path.isfile(self.folder / part) else re.findall(r">>?|[^\s=;&|'\"<>]+", part):  # noqa: PTH113
                is_output = OUTPUT_OPTION.fullmatch(previous) or WRITTEN.fullmatch(word)
                if (SOURCE.fullmatch(word) or not is_output) and os.path.isfile(self.folder / word):  # noqa: PTH113
                    yield os.path.normpath(word)
                previous = word

    def _sources(self) -> Iterator[str]:
        for name in self._walk(".", GENERATED):
            base = name.rpartition(os.sep)[2]
            if SOURCE.fullmatch(base) or ("." not in base and os.access(self.folder / name, os.X_OK)):
                yield name

    def _watched(self) -> Iterator[str]:
        for pattern in self.watch:
            for name in iglob(self._portable(pattern), root_dir=self.folder, recursive=True):  # noqa: PTH207
                yield from self._walk(name) if (self.folder / name).is_dir() else [os.path.normpath(name)]

    def _walk(self, start: str, skipped: frozenset[str] = frozenset()) -> Iterator[str]:
        for place, folders, files in os.walk(self.folder / start):
            relative = os.path.relpath(place, self.folder)
            if relative != "." and (self._is_ignored(relative) or {"pyvenv.cfg", "CACHEDIR.TAG"}.intersection(files)):
                folders.clear()
                continue
            left_out = INSTALLED | skipped if relative == "." else INSTALLED
            folders[:] = [name for name in folders if not name.startswith(".") and name not in left_out]
            yield from (os.path.normpath(f"{relative}/{name}") for name in files if not name.startswith("."))

    def _is_ignored(self, name: str) -> bool:
        patterns = map(os.path.normpath, self.ignore)
        return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns)


def _file_digest(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        status = path.stat()
        # A file that has just changed could change again within the same tick of the disk's clock.
        is_settled = time.time() - status.st_ctime > SETTLED_SECONDS
        read = _read_digest if is_settled else _read_digest.__wrapped__
        return read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return ""


@lru_cache(maxsize=MAX_FILES)
def _read_digest(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
