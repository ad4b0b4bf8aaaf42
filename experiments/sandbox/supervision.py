"""Sees a job through, with a new child whenever one is lost or spent."""

import marshal
import signal
import socket
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass

from .errors import SandboxUnavailable
from .forkserver import ForkServer, ServerLost
from .inside import child
from .inside.limits import MAX_BYTES
from .results import GARBLED, Failure, Result, read_result
from .watch import LOOK_SECONDS, STARVED_SECONDS, Watch

_CHUNK = 65536


@dataclass
class Job:
    source: str
    calls: Sequence[str]
    trusted: bool
    cpu_seconds: float
    seed: int = 0
    afterwards: Sequence[str] = ()
    cancelled: bool = False


class _Stopped(Exception):
    """The child can't go on. Without a failure, its exit status tells why."""

    def __init__(self, failure: Failure | None = None) -> None:
        self.failure = failure


def run_job(server: ForkServer, job: Job) -> list[Result]:
    results: list[Result] = []
    killed_at = None
    while len(results) < len(job.calls):
        pid, channel = server.take_child()
        with channel:
            attempt = _Attempt(job, pid, channel)
            try:
                attempt.run(results)
                continue
            except _Stopped as stopped:
                failure = stopped.failure
            finally:
                server.end_child()
        if len(results) >= len(job.calls):
            break  # One of the later calls failed, and those are given up.
        exit_code = server.exit_code()
        if not attempt.started:
            raise ServerLost("a child died before it was given its job")
        if failure is None and exit_code == -signal.SIGKILL and killed_at != len(results):
            # Killed from outside, perhaps for the machine's lack of memory. Only twice running is it the code's doing.
            killed_at = len(results)
            continue
        failure = failure or _from_exit_code(exit_code)
        results += [failure] * (1 if attempt.loaded else len(job.calls) - len(results))
    return results


def _from_exit_code(code: int) -> Failure:
    if code == -signal.SIGPROF:
        return Failure("timeout")
    return Failure("crash", f"exit status {code}" if code >= 0 else signal.strsignal(-code) or "")


class _Attempt:
    """As much of a job as one child does."""

    def __init__(self, job: Job, pid: int, channel: socket.socket) -> None:
        self.job, self.pid, self.channel = job, pid, channel
        self.started = self.loaded = False
        self.unread = b""

    def run(self, results: list[Result]) -> None:
        job = self.job
        self.channel.settimeout(LOOK_SECONDS)
        if (cause := self._next_line()) and not job.trusted:
            raise SandboxUnavailable(cause.decode())
        self._make(job.calls[len(results) :], results)
        if job.afterwards and len(results) == len(job.calls):
            self._make(job.afterwards, results)

    def _make(self, calls: Sequence[str], results: list[Result]) -> None:
        self._send(marshal.dumps((self.job.source, list(calls), self.job.cpu_seconds, self.job.seed)))
        if (line := self._next_line()) != child.LOADED:
            reason = read_result(line)
            raise _Stopped(reason if isinstance(reason, Failure) else GARBLED)
        self.loaded = True
        for index in range(len(calls)):
            line = self._next_line()
            if index and line == child.SPENT:
                return
            if (result := read_result(line)) is GARBLED:
                raise _Stopped(GARBLED)
            results.append(result)

    def _send(self, request: bytes) -> None:
        self.channel.settimeout(STARVED_SECONDS)
        try:
            self.channel.sendall(len(request).to_bytes(4) + request)
        except OSError:
            if self.started:  # Then it is the code's doing, not the server's.
                raise _Stopped from None
            raise
        self.channel.settimeout(LOOK_SECONDS)
        self.started = True

    def _next_line(self) -> bytes:
        watch = Watch(self.pid, self.job.cpu_seconds)
        while b"\n" not in self.unread:
            if self.job.cancelled:
                raise CancelledError
            if len(self.unread) > MAX_BYTES + 1:
                raise _Stopped(Failure("too-large", f"more than {MAX_BYTES:,} bytes"))
            failure = watch.look()
            data = self._receive()
            # What the watch saw counts only if the child was still on this line, and wasn't waiting for us to read.
            if failure and len(data) < _CHUNK and b"\n" not in data:
                raise _Stopped(failure)
            self.unread += data
        line, _, self.unread = self.unread.partition(b"\n")
        return line

    def _receive(self) -> bytes:
        try:
            if data := self.channel.recv(_CHUNK):
                return data
        except TimeoutError:
            return b""
        except ConnectionResetError:
            pass
        raise _Stopped
