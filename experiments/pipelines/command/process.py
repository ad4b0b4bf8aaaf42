"""Run the user's program so that nothing it starts outlives the trial, or us."""

import asyncio
import errno
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from experiments.providers.base import Outage

KEPT_BYTES = 1_000_000
MAX_OUTPUT_BYTES = 200_000_000
DRAIN_SECONDS = 2.0
# The guard leads the program's process group. Its input closes when we end, however we end.
GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")


@dataclass(frozen=True)
class Ended:
    status: int | None  # None where we ended it; negative for a signal.
    timed_out: bool
    stdout: str
    stderr: str


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.tails = {1: bytearray(), 2: bytearray()}
        self.size = 0
        self.over = asyncio.Event()
        self.closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.tails[fd] += data
        del self.tails[fd][:-KEPT_BYTES]
        self.size += len(data)
        if self.size > MAX_OUTPUT_BYTES:
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_program(command: Sequence[str], folder: Path, stdin: bytes, timeout: float) -> Ended:
    try:
        return await _run_guarded(command, folder, stdin, timeout)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        raise Outage("overload", f"The command can't start: {error.strerror}. Try a lower concurrency.") from error


async def _run_guarded(command: Sequence[str], folder: Path, stdin: bytes, timeout: float) -> Ended:
    environment = os.environ | {"KIBITZER_PYTHON": sys.executable}
    with subprocess.Popen(GUARD, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0) as guard:
        transport, output = await asyncio.get_running_loop().subprocess_exec(
            _Output, *command, cwd=folder, env=environment, process_group=guard.pid
        )
        try:
            pipe = transport.get_pipe_transport(0)
            assert isinstance(pipe, asyncio.WriteTransport)
            pipe.write(stdin)
            pipe.write_eof()
            timed_out = not await _wait(output.over, timeout)
            status = transport.get_returncode()
        finally:
            if transport.get_returncode() is None:
                _kill_family(transport.get_pid())
            os.killpg(guard.pid, signal.SIGKILL)
            try:
                await _wait(output.closed, DRAIN_SECONDS)
            finally:
                transport.close()
    stdout, stderr = (tail.decode(errors="replace") for tail in output.tails.values())
    return Ended(status, timed_out, stdout, stderr)


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _kill_family(pid: int) -> None:
    """Agents often start their tools in process groups of their own."""
    with suppress(psutil.Error):
        program = psutil.Process(pid)
        for process in (program, *program.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()
