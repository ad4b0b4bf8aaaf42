"""Run the user's program so that nothing it starts outlives it, or us."""

import asyncio
import errno
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from experiments.process_group import ProcessGroup, family, kill_all
from experiments.providers.base import Outage

KEPT_BYTES = 1_000_000
MAX_OUTPUT_BYTES = 200_000_000
DRAIN_SECONDS = 2.0
OUTAGE_STATUS = 75


@dataclass(frozen=True)
class Ended:
    status: int | None  # None where we ended it; negative for a signal.
    timed_out: bool
    stdout: str
    stderr: str

    def failure(self, timeout: float) -> str:
        """The rest of a sentence that begins with the program's name."""
        if self.timed_out:
            return f"was ended at its timeout of {timeout:g} s"
        if self.status is None:
            return f"was ended after printing more than {MAX_OUTPUT_BYTES // 1_000_000} MB"
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Process(asyncio.SubprocessProtocol):
    """A running program, and the end of what it has printed."""

    transport: asyncio.SubprocessTransport
    stdin: asyncio.WriteTransport

    def __init__(self) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self.printed = 0
        self.is_over = False  # It has exited, or printed too much to go on.
        self.news = asyncio.Event()
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        self.transport, self.stdin = transport, stdin

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        tail = self.stdout if fd == 1 else self.stderr
        tail += data
        del tail[:-KEPT_BYTES]
        self.printed += len(data)
        if self.printed > MAX_OUTPUT_BYTES:
            self.process_exited()

    def process_exited(self) -> None:
        self.is_over = True
        self.news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def family(self) -> list[psutil.Process]:
        """Agents often start their tools in process groups of their own."""
        is_running = hasattr(self, "transport") and self.transport.get_returncode() is None
        return family(self.transport.get_pid()) if is_running else []


@asynccontextmanager
async def started(
    command: Sequence[str], folder: Path, process: Process, python_path: Sequence[str] = ()
) -> AsyncIterator[None]:
    """On leaving, the program and all that it started are ended, and its output is read to the end."""
    environment = os.environ | {"KIBITZER_PYTHON": sys.executable}
    if python_path:
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [*python_path, os.getenv("PYTHONPATH")]))
    try:
        with ProcessGroup() as group:
            starting = asyncio.create_task(
                asyncio.get_running_loop().subprocess_exec(
                    lambda: process, *command, cwd=folder, env=environment, process_group=group.id
                )
            )
            try:
                # If asyncio is cancelled while it starts a program, it waits for all that the program has started.
                await asyncio.shield(starting)
                yield
            finally:
                kill_all(process.family())
                group.kill()
                await asyncio.wait([starting])
                if not starting.cancelled() and not starting.exception():
                    with closing(process.transport):
                        await wait(process.closed, DRAIN_SECONDS)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        raise Outage("overload", f"The program can't start: {error.strerror}. Try a lower concurrency.") from error


async def run_program(
    command: Sequence[str], folder: Path, stdin: bytes, timeout: float, python_path: Sequence[str] = ()
) -> Ended:
    process = Process()
    async with started(command, folder, process, python_path):
        process.stdin.write(stdin)
        process.stdin.write_eof()
        timed_out = not await wait(process.news, timeout)
        status = process.transport.get_returncode()
    return Ended(status, timed_out, process.stdout.decode(errors="replace"), process.stderr.decode(errors="replace"))


async def wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
