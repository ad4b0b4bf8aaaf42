"""One of the user's Python functions, called in long-lived processes of the user's own interpreter."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from experiments.errors import InputError
from experiments.process_group import kill_all
from experiments.programs.files import state_of
from experiments.programs.overlay import INSIDE, NO_FILES, Overlay, PromptFiles, differing, obstacles
from experiments.programs.process import KEPT_BYTES, OUTAGE_STATUS, Ended, Process, started, wait
from experiments.providers.base import OutageKind

TARGET = re.compile(r"(?:(?P<file>.+\.py)|(?P<module>\w+(?:\.\w+)*)):(?P<name>\w+(?:\.\w+)*)")
MARKER = "kibitzer-answer:"
MAX_RESULT_BYTES = KEPT_BYTES - 1000
LEAST_IMPORT_SECONDS = 60
EXIT_SECONDS = 2.0


@dataclass(frozen=True)
class Called:
    value: Any = None
    error: str = ""  # The rest of a sentence that begins "The function".
    outage: OutageKind | None = None
    offline: bool = False  # Its process has made no connection and started no program, so it has paid no model.
    timed_out: bool = False
    printed: str = ""
    seconds: float = 0.0
    unshown: Mapping[str, str] = field(default_factory=dict)  # Prompt files that its programs saw as on disk, and why.


@dataclass(frozen=True)
class Imports:
    files: Sequence[str]  # The user's own modules, relative to the folder.
    versions: Sequence[str]  # Of Python, and of the installed packages that those modules import.
    states: Mapping[str, object]  # Of the paths that this rests on.


class Function:
    """A process serves one call at a time, and is kept for the next until its event loop ends."""

    def __init__(self, target: str, folder: Path, python: str | None = None, python_path: Sequence[str] = ()) -> None:
        if not (match := TARGET.fullmatch(target)):
            raise InputError(f'A function is named as in "app.bot:answer" or "app/bot.py:answer", not as {target!r}.')
        self.target, self.folder, self._python = target, folder, python
        module, roots = match["module"], [folder, folder / "src"]
        if match["file"]:
            path = Path(os.path.normpath(folder / match["file"]))
            root = next(parent for parent in path.parents if not (parent / "__init__.py").exists())
            module, roots = ".".join(path.relative_to(root).with_suffix("").parts), [root, *roots]
        self._arguments = (module, match["name"], *map(str, roots), *python_path)
        self._idle: list[_Server] = []
        self._calls = self._most_calls = 0  # At once.

    def interpreter(self) -> str:
        """Not resolved through links, since a virtual environment is known by the path of its Python."""
        name = os.path.expanduser(self._python or _virtual_python(self.folder) or "python3")  # noqa: PTH111
        if not (found := shutil.which(self.folder / name if "/" in name else name)):
            raise InputError(f"The Python {name!r} was not found, or may not be run. Name another under `python`.")
        return str(found)

    def imports(self) -> Imports:
        """Raises InputError if the function isn't there. None of its code is run."""
        command = (self.interpreter(), str(INSIDE / "imports.py"), *self._arguments)
        known = _known_imports.get(command)
        if known is None or any(state_of(path) != old for path, old in known.states.items()):
            known = _known_imports[command] = self._find_imports(command)
        return known

    def _find_imports(self, command: Sequence[str]) -> Imports:
        try:
            done = subprocess.run(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=LEAST_IMPORT_SECONDS
            )
            found = json.loads(done.stdout.rstrip().rpartition(b"\n")[2])
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InputError(f"{command[0]} can't be run in {self.folder}: {error}") from None
        except ValueError:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"{command[0]} isn't a working Python of version 3.8 or later. {said}".strip()) from None
        if found["fault"]:
            raise InputError(f"The function {self.target} can't be loaded from {self.folder}: {found['fault']}.")
        files = [os.path.relpath(path, self.folder) for path in found["files"]]
        return Imports(files, found["versions"], {path: state_of(path) for path in found["looked_at"]})

    async def call(
        self,
        arguments: Sequence[object],
        offered: Mapping[str, object],
        timeout: float,
        required: Sequence[str] = (),
        files: PromptFiles = NO_FILES,
    ) -> Called:
        """Of what is `offered`, the function gets what is `required` and what it has a parameter for."""
        self._idle = [server for server in self._idle if not server.is_over]
        paths = differing(files)
        unshown = obstacles(files, paths)
        shown = [path for path in paths if path not in unshown]
        kept = next((server for server in reversed(self._idle) if server.can_serve(files, shown)), None)
        server = kept or _Server(files, shown)
        self._calls += 1
        self._most_calls = max(self._most_calls, self._calls)
        try:
            if kept:
                self._idle.remove(kept)
            else:
                if len(self._idle) > self._most_calls:  # Enough are left for the other side of a comparison.
                    await self._idle.pop(0).stop()
                script = (str(INSIDE / "serve.py"), MARKER, str(MAX_RESULT_BYTES), *self._arguments)
                await server.start((self.interpreter(), "-u", *script), self.folder)
                loaded = await server.ask(files, max(timeout, LEAST_IMPORT_SECONDS))
                if loaded.error:
                    await server.stop()
                    return replace(loaded, error=f"could not be imported: it {loaded.error}")
            called = await server.ask([arguments, offered, required, server.show(files)], timeout)
        except BaseException:
            await server.stop()
            raise
        finally:
            self._calls -= 1
        self._idle.append(server)
        return replace(called, unshown=unshown) if server.starts_programs else called


_known_imports: dict[tuple[str, ...], Imports] = {}
_keepers: set[asyncio.Task[None]] = set()  # An event loop holds its tasks only weakly.


class _Server(Process):
    """Its own reads of prompt files are answered inside it, on any system. The overlay is for what it starts."""

    def __init__(self, files: PromptFiles, shown: Sequence[str]) -> None:
        super().__init__()
        self._running, self._unwanted = asyncio.Event(), asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None
        self._is_busy = True
        self._files, self._files_read = files, list[str]()
        self._overlay = Overlay(files, files.keys() - obstacles(files, files)) if shown else None
        self.starts_programs = False

    def can_serve(self, files: PromptFiles, shown: Sequence[str]) -> bool:
        """It may have kept what it has read, and there is no telling what its programs have."""
        if shown and not (self._overlay and self._overlay.covers(shown)):
            return False
        if self.starts_programs:
            return files == self._files
        return all(files.get(path) == self._files.get(path) for path in self._files_read)

    def show(self, files: PromptFiles) -> PromptFiles | None:
        """Returns them if they are news."""
        if files == self._files:
            return None
        self._files = files
        if self._overlay:
            self._overlay.show(files)
        return files

    async def start(self, command: Sequence[str], folder: Path) -> None:
        overlay = self._overlay
        keeper = self._keeper = asyncio.create_task(self._keep(overlay.around(command) if overlay else command, folder))
        if overlay:
            keeper.add_done_callback(lambda _: overlay.close())
        _keepers.add(keeper)
        keeper.add_done_callback(_keepers.discard)
        keeper.add_done_callback(lambda _: self._running.set())
        await self._running.wait()
        if keeper.done():
            keeper.result()

    async def _keep(self, command: Sequence[str], folder: Path) -> None:
        """The process lasts as long as this task, which the event loop cancels when the work is over."""
        async with started(command, folder, self):
            self._running.set()
            try:
                await self._unwanted.wait()
            finally:
                self.is_over = True
                if not self._is_busy:  # Let it flush its files and run its exit handlers.
                    family = self.family()
                    self.stdin.write_eof()
                    await wait(self.news, EXIT_SECONDS)
                    kill_all(family)

    async def stop(self) -> None:
        self._unwanted.set()
        if self._keeper:
            await asyncio.wait([self._keeper])

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        super().pipe_data_received(fd, data)
        if fd == 1 and data.endswith(b"}\n") and MARKER.encode() in self.stdout:
            self.news.set()

    async def ask(self, request: object, timeout: float) -> Called:
        self._is_busy, began = True, time.monotonic()
        self.stderr.clear()
        self.stdin.write(json.dumps(request).encode() + b"\n")
        timed_out = not await wait(self.news, timeout)
        seconds, status = time.monotonic() - began, self.transport.get_returncode()
        answer: dict[str, Any]
        if timed_out or self.is_over:
            await self.stop()
            failure = Ended(status, timed_out, "", "").failure(timeout)
            answer = {"error": failure, "timed_out": timed_out, "outage": "quota" if status == OUTAGE_STATUS else None}
        else:
            answer = json.loads(self.stdout.rpartition(b"\n" + MARKER.encode())[2])
            self._files_read, self.starts_programs = answer.pop("prompt_files_read"), answer.pop("starts_programs")
            self.stdout.clear()
            self.news.clear()
            self._is_busy, self.printed = False, 0
        return replace(Called(printed=self.stderr.decode(errors="replace"), seconds=seconds), **answer)


def _virtual_python(folder: Path) -> str | None:
    """The folder's virtual environment, or the nearest above it in the same repository."""
    places = [folder, *folder.parents]
    top = next((index for index, place in enumerate(places) if (place / ".git").exists()), 0)
    options = (place / name for place in places[: top + 1] for name in (".venv", "venv", "env"))
    return next((str(option / "bin/python") for option in options if (option / "pyvenv.cfg").exists()), None)
