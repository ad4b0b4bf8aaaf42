"""The one way to start programs that must not outlive this process, however it ends."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import Self

import psutil

# The guard's input is a pipe that we never write to. It closes when we end, even by `kill -9`.
GUARD = "trap '' HUP INT TERM; read _; [ $1 = 0 ] || { kill -s TERM 0; sleep $1; }; kill -s KILL 0"


class ProcessGroup:
    """Start a program with `process_group=group.id`. It needs no code of its own for this, and Ctrl-C passes it by.

    If we die, the group gets SIGTERM and `grace_seconds` to act on it, and is then killed.
    """

    def __init__(self, grace_seconds: int = 0) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", GUARD, "guard", str(grace_seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.id = self._guard.pid

    def kill(self) -> None:
        if self._guard.returncode is None:  # Once the guard is reaped, its number may be someone else's.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.id, signal.SIGKILL)
            self._guard.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def family(pid: int) -> list[psutil.Process]:
    """A process and its descendants. Those that left its group can be found only while it lives."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
