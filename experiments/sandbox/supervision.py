"""Sees a job through, with a new child whenever one is lost or spent."""

import marshal
import signal
import socket
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass

from .errors import SandboxError, SandboxUnavailable
from .forkserver import ForkServer, ServerLost
from .inside import child
from .inside.limits import MAX_BYTES, MEMORY_BYTES
from .results import GARBLED, Failure, Result, read_result

LOOK_SECONDS = 0.05
STARVED_SECONDS = 120


@dataclass
class Job:
    source: str
    calls: Sequence[str]
    trusted: bool
    cpu_seconds: float
    seed: int = 0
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
        exit_code = server.exit_code()
        if not attempt.started:
            raise ServerLost("a child died before it was given its job")
        if failure is None and exit_code == -signal.SIGKILL and killed_at != len(results):
            # Someone else killed it, perhaps the kernel when short of memory. Only twice running is it the code's doing.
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
        calls = list(job.calls[len(results) :])
        self._start(marshal.dumps((job.source, calls, job.cpu_seconds, job.seed)))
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

    def _start(self, request: bytes) -> None:
        self.channel.settimeout(LOOK_SECONDS)
        if (cause := self._next_line()) and not self.job.trusted:
            raise SandboxUnavailable(cause.decode())
        self.channel.settimeout(STARVED_SECONDS)
        self.channel.sendall(len(request).to_bytes(4) + request)
        self.channel.settimeout(LOOK_SECONDS)
        self.started = True

    def _next_line(self) -> bytes:
        watch = None
        while b"\n" not in self.unread:
            if self.job.cancelled:
                raise CancelledError
            if len(self.unread) > MAX_BYTES + 1:
                raise _Stopped(Failure("too-large", f"more than {MAX_BYTES:,} bytes"))
            watch = watch or _Watch(self.pid, self.job.cpu_seconds)
            try:
                if not (data := self.channel.recv(65536)):
                    raise _Stopped
                self.unread += data
            except TimeoutError:
                pass
            except ConnectionResetError:
                raise _Stopped from None
            watch.look_if_due()
        line, _, self.unread = self.unread.partition(b"\n")
        return line


class _Watch:
    """Catches what the child's own CPU timer can't: sleeping, blocking, and switching the timer off.

    It counts looks, not the clock, so neither a busy machine nor a suspended one is held against the code.
    """

    def __init__(self, pid: int, cpu_seconds: float) -> None:
        self.pid, self.limit = pid, cpu_seconds
        self.looks = self.found_asleep = 0
        self.cpu_at_first_look: float | None = None
        self.last_look = time.monotonic()

    def look_if_due(self) -> None:
        if time.monotonic() - self.last_look < LOOK_SECONDS:
            return
        import psutil  # Most jobs end before the first look.

        self.last_look = time.monotonic()
        self.looks += 1
        try:
            process = psutil.Process(self.pid)
            cpu, state, memory = sum(process.cpu_times()[:2]), process.status(), process.memory_info().rss
        except psutil.NoSuchProcess:
            return
        if self.cpu_at_first_look is None:
            self.cpu_at_first_look = cpu
        self.found_asleep += state == psutil.STATUS_SLEEPING
        if memory > MEMORY_BYTES:
            raise _Stopped(Failure("memory"))
        if max(cpu - self.cpu_at_first_look, self.found_asleep * LOOK_SECONDS) > self.limit:
            raise _Stopped(Failure("timeout"))
        if self.looks * LOOK_SECONDS > STARVED_SECONDS:
            raise SandboxError(f"The machine is too busy: the sandbox got almost no CPU time in {STARVED_SECONDS} s.")
