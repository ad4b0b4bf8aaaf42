"""Which files and variables make up the user's program, and a digest of them."""

# ruff: noqa: PTH113, PTH116, PTH118, PTH120, PTH207, PTH208
# This runs between trials, over as many as 20,000 files, and pathlib is several times slower than os.path.

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape, iglob
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from experiments.digest import digest
from experiments.errors import InputError
from experiments.programs.environment import Secrets, Variables, deciding_variables, names_in, read_env_file

MAX_FILES = 20_000
MAX_SEARCHED_BYTES = 2_000_000
CODE = re.compile(
    r""".+\.(py|pyx|[cm]?[jt]sx?|sh|bash|zsh|rb|go|rs|java|kts?|scala|clj|swift|cs|fs|php|pl|pm|lua|r|jl|exs?|erl|hs|ml
            |dart|zig|nim|c|cc|cpp|h|hpp) | (make|docker|gem|just)file""",
    re.VERBOSE | re.IGNORECASE,
)
SETTINGS = re.compile(
    r""".+\.(sql|j2|jinja2?|ya?ml|ini|cfg)
      | (.*[._-])?(config|settings)([._-].*)?\.(json|toml)
      | requirements.*\.txt | (pyproject|cargo)\.toml | package(-lock)?\.json | (uv|poetry|yarn|cargo|gemfile)\.lock
      | go\.(mod|sum) | pom\.xml""",
    re.VERBOSE | re.IGNORECASE,
)
ENV_FILE = re.compile(r"\.env(\.(?!example$|sample$|template$|dist$|bak$|swp$)[\w.-]+)?|.+\.env")
WRITTEN = re.compile(r"(.*[._/-])?(logs?|cache)([._-]\w+)?|.*\.(db|sqlite3?|tmp|pid)", re.IGNORECASE)
OUTPUT_OPTION = re.compile(r">>?|-o|--?(\w+-)?(log|cache|out|output)([_-]?(file|path|to))?")
INSTALLED = frozenset({"node_modules", "__pycache__", "site-packages"})
GENERATED = frozenset({"build", "dist", "target", "tmp", "logs"})  # Only at the top: deeper down they may be source.
SETTLED_SECONDS = 2


class Contents(NamedTuple):
    digest: str = ""
    reads: frozenset[str] = frozenset()  # The variables that it names.
    sets: Variables = {}  # Those that it sets, if it is a .env file.


class ProgramFiles:
    """Names are relative to the folder, so that a copy elsewhere is the same program."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.folder = Path(settings["folder"])
        self.watch: Sequence[str] = settings.get("watch", ())
        self._ignore = [os.path.normpath(pattern) for pattern in settings.get("ignore", ())]
        self._not_program = [escape(name) for name in settings.get("not_program", ()) if name != "."]
        self._check_files: Sequence[str] = settings.get("check_files", ())
        self._watch_env: Sequence[str] = settings.get("watch_env", ())
        self._ignore_env: Sequence[str] = settings.get("ignore_env", ())
        self.env_files: list[Variables] | None = None  # As last read.
        self.secrets: Secrets | None = None

    def digest(self, found: Iterable[str], command: Sequence[str] = (), imported: Iterable[str] = ()) -> str:
        """Code that is imported counts even where it also holds a prompt, since the program may read it there."""
        names = list(islice(chain(found, self._watched()), MAX_FILES + 1))
        if len(names) > MAX_FILES:
            raise InputError(
                f"The program in {self.folder} has more than the limit of {MAX_FILES:,} files. "
                "Give it a folder of its own, or list what isn't a part of it under `ignore`."
            )
        counted = {name for name in names if not _matches(name, self._not_program)}
        counted = counted.difference(self._only_for_checks(counted, command)).union(imported)
        counted.update(self._env_files({os.path.dirname(name) for name in counted}))
        environ = tuple(os.environ)
        files = {name: self._read(name, environ) for name in sorted(counted) if not _matches(name, self._ignore)}
        self.env_files = [file.sets for file in files.values() if file.sets]
        self.secrets = Secrets(self.env_files)
        if more := tuple(sorted({name for file in self.env_files for name in file}.difference(environ))):
            files = {name: self._read(name, environ + more) for name in files}
        named = names_in(" ".join(command), environ + more).union(*(file.reads for file in files.values()))
        variables = deciding_variables(self.env_files, named, self._watch_env, self._ignore_env)
        return digest(
            [
                [self._portable(part) for part in command],
                {name: file.digest for name, file in files.items() if file.digest},
                {name: [self._meaning(value) for value in values] for name, values in variables.items()},
            ]
        )

    def named_by(self, command: Sequence[str]) -> Iterator[str]:
        """Files that the command names, also inside a shell line, except those that it evidently writes."""
        previous = ""
        for part in map(self._portable, command):
            for word in [part] if os.path.isfile(self.folder / part) else re.findall(r">>?|[^\s=;&|'\"<>]+", part):
                is_output = OUTPUT_OPTION.fullmatch(previous) or WRITTEN.fullmatch(word)
                if (_is_source(word) or not is_output) and os.path.isfile(self.folder / word):
                    yield os.path.normpath(word)
                previous = word

    def in_folder(self, *, with_code: bool) -> Iterator[str]:
        for name in self._walk(".", GENERATED):
            base = name.rpartition(os.sep)[2]
            if SETTINGS.fullmatch(base) or (
                with_code and (CODE.fullmatch(base) or ("." not in base and os.access(self.folder / name, os.X_OK)))
            ):
                yield name

    def texts(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            if not _matches(name, self._not_program):
                with suppress(OSError), (self.folder / name).open(errors="replace") as file:
                    yield file.read(MAX_SEARCHED_BYTES)

    def _only_for_checks(self, counted: set[str], command: Sequence[str]) -> set[str]:
        """A check's modules are no part of the program, so that it can be mended, unless the program names them too."""
        apart = {name: Path(name.removesuffix("__init__.py")).stem for name in self._check_files}
        words = tuple(apart.values())
        while apart:
            files = (self._read(name, words) for name in counted.difference(apart))
            named = names_in(" ".join(command), words).union(*(file.reads for file in files))
            if named.isdisjoint(apart.values()):
                break
            apart = {name: word for name, word in apart.items() if word not in named}
        return set(apart)

    def _watched(self) -> Iterator[str]:
        for pattern in self.watch:
            for name in iglob(self._portable(pattern), root_dir=self.folder, recursive=True):
                yield from self._walk(name) if (self.folder / name).is_dir() else [os.path.normpath(name)]

    def _env_files(self, places: set[str]) -> Iterator[str]:
        """Those beside the program's files, and the nearest one above, which is where dotenv libraries look."""
        for place in {"", *places}:
            for name in iglob("*env*", root_dir=self.folder / place, include_hidden=True):
                if ENV_FILE.fullmatch(name):
                    yield os.path.join(place, name)
        above = (path for parent in (self.folder, *self.folder.parents) if os.path.isfile(path := parent / ".env"))
        yield from (os.path.relpath(path, self.folder) for path in islice(above, 1))

    def _walk(self, start: str, skipped: frozenset[str] = frozenset()) -> Iterator[str]:
        for place, folders, files in os.walk(self.folder / start):
            relative = os.path.relpath(place, self.folder)
            is_ignored = _matches(relative, [*self._ignore, *self._not_program])
            if relative != "." and (is_ignored or {"pyvenv.cfg", "CACHEDIR.TAG"}.intersection(files)):
                folders.clear()
                continue
            left_out = INSTALLED | skipped if relative == "." else INSTALLED
            folders[:] = [name for name in folders if not name.startswith(".") and name not in left_out]
            yield from (os.path.normpath(f"{relative}/{name}") for name in files if not name.startswith("."))

    def _portable(self, text: str) -> str:
        return text.replace(f"{self.folder}{os.sep}", "")

    def _meaning(self, value: str) -> str:
        """A variable that names a file of settings means what is in the file."""
        return (_is_source(value.rpartition(os.sep)[2]) and self._read(value, ()).digest) or self._portable(value)

    def _read(self, name: str, variables: tuple[str, ...]) -> Contents:
        return _read(os.path.join(self.folder, name), variables)


def state_of(path: str) -> object:
    """Stays the same only while the file's contents do, or the names in the folder."""
    with suppress(OSError):
        return sorted(os.listdir(path))
    return _read(path, ()).digest


def _read(path: str, variables: tuple[str, ...]) -> Contents:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return Contents()
        # A file that has just changed could change again within the same tick of the disk's clock.
        is_settled = time.time() - status.st_ctime > SETTLED_SECONDS
        read = _contents if is_settled else _contents.__wrapped__
        return read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns), variables)
    except OSError:
        return Contents()


@lru_cache(maxsize=2 * MAX_FILES)
def _contents(name: str, stamp: tuple[int, ...], variables: tuple[str, ...]) -> Contents:
    path = Path(name)
    with path.open("rb") as file:
        text = file.read(MAX_SEARCHED_BYTES).decode("utf-8-sig", errors="replace")
        if ENV_FILE.fullmatch(path.name):  # Its values count one by one, so that a comment or a new key doesn't.
            return Contents("", names_in(" ".join(re.findall(r"\$\{?\w+", text)), variables), read_env_file(text))
        file.seek(0)
        can_read_variables = _is_source(path.name) or text.startswith("#!")
        reads = names_in(text, variables) if can_read_variables else frozenset()
        return Contents(hashlib.file_digest(file, "sha256").hexdigest(), reads)


def _is_source(name: str) -> bool:
    return bool(CODE.fullmatch(name) or SETTINGS.fullmatch(name))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns)
