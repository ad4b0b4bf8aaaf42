"""Showing a program its prompt files as they are in the version that is being measured. The disk isn't touched.

A program that read them from the disk would give both sides of a comparison the same ones.
"""

import os
import subprocess
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

INSIDE = Path(__file__).with_name("inside")

# By real path: each file's `text`, or the `fault` for which the version can't be written into it.
PromptFiles = Mapping[str, Mapping[str, str]]
NO_FILES: PromptFiles = {}


def differing(files: PromptFiles) -> list[str]:
    """The paths at which the disk holds something else."""
    return [path for path, file in files.items() if _on_disk(path) != file.get("text")]


def obstacles(files: PromptFiles, paths: Iterable[str]) -> dict[str, str]:
    """Those of the paths that no overlay can show, and why."""
    reasons = {}
    for path in paths:
        if "fault" in files[path]:
            reasons[path] = files[path]["fault"]
        elif not Path(path).is_file():
            reasons[path] = "There is no such file to show it in."
        elif not can_mount():
            reasons[path] = "That takes a mount namespace of Linux, which this machine doesn't allow."
    return reasons


class Overlay:
    """Files of ours that lie over the user's, for one process and all that it starts."""

    def __init__(self, files: PromptFiles, paths: Iterable[str]) -> None:
        self._folder = TemporaryDirectory(prefix="kibitzer-prompts-")
        self._copies = {path: Path(self._folder.name, str(number)) for number, path in enumerate(paths)}
        self._start = Path(self._folder.name, "start")
        self._beneath = {path: _inode(path) for path in self._copies}
        self.show(files)

    def covers(self, paths: Iterable[str]) -> bool:
        """An editor that saves by replacing a file takes our copy off it."""
        return all(path in self._beneath and self._beneath[path] == _inode(path) for path in paths)

    def show(self, files: PromptFiles) -> None:
        for path, copy in self._copies.items():
            text = files.get(path, {}).get("text")
            contents = (_on_disk(path) if text is None else text).encode()
            copy.write_bytes(contents)
            # Python trusts its compiled copy of a module with the same size and second, so the text sets the time.
            os.utime(copy, (moment := 2**30 + zlib.crc32(contents) % 2**29, moment))

    def around(self, command: Sequence[str]) -> list[str]:
        pairs = (str(name) for path, copy in self._copies.items() for name in (copy, path))
        return [sys.executable, "-I", "-S", str(INSIDE / "mount.py"), str(self._start), *pairs, "--", *command]

    def started_at(self) -> float:
        """When the command itself began, or 0. Our own delay would count against one side's latency."""
        return float(_on_disk(str(self._start)) or 0)

    def close(self) -> None:
        self._folder.cleanup()


@cache
def can_mount() -> bool:
    """Containers and some distributions forbid it, so it is tried."""
    if sys.platform != "linux":
        return False
    with closing(Overlay({__file__: {"text": "shown"}}, [__file__])) as overlay:
        return subprocess.run(overlay.around(["/bin/cat", __file__]), capture_output=True).stdout == b"shown"


def _on_disk(path: str) -> str:
    with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read().decode(errors="replace")
    return ""


def _inode(path: str) -> int | None:
    with suppress(OSError):
        return os.stat(path).st_ino  # noqa: PTH116
    return None
