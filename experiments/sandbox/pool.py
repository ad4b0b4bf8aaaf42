"""A few fork servers, started when needed, and a thread to wait on each."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from .errors import SandboxError
from .forkserver import ForkServer, ServerLost
from .selfcheck import Status, self_check

T = TypeVar("T")
Task = Callable[[ForkServer, Status], T]

SIZE = max(2, min(4, os.cpu_count() or 1))


class Pool:
    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Task[Any], Future[Any]]] = SimpleQueue()
        self._idle: list[tuple[ForkServer, Status]] = []
        self._lock = threading.Lock()
        self._owner: int | None = None

    def submit(self, task: Task[T]) -> Future[T]:
        with self._lock:
            if self._owner != os.getpid():
                self._start()
        future: Future[T] = Future()
        self._tasks.put((task, future))
        return future

    def stop_idle_servers(self) -> None:
        while self._owner == os.getpid() and (idle := self._take_idle()):
            idle[0].stop()

    def _start(self) -> None:
        """Also after a fork, which brings along no threads and must not share its parent's servers."""
        self._owner, self._tasks, self._idle = os.getpid(), SimpleQueue(), []
        atexit.register(self.stop_idle_servers)
        # Not a ThreadPoolExecutor, whose threads would keep a stopping program alive until their jobs end.
        for _ in range(SIZE):
            threading.Thread(target=self._work, name="sandbox", daemon=True).start()

    def _work(self) -> None:
        while True:
            task, future = self._tasks.get()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._perform(task))
                except Exception as error:
                    future.set_exception(error)

    def _take_idle(self) -> tuple[ForkServer, Status] | None:
        with self._lock:
            return self._idle.pop() if self._idle else None

    def _perform(self, task: Task[T]) -> T:
        """On an idle server if there is one, and once more on a new one if that is lost."""
        for idle in (self._take_idle(), None):
            server, status = idle or (None, None)
            try:
                server = server or ForkServer()
                status = status or self_check(server)
                return task(server, status)
            except (ServerLost, OSError) as error:
                cause = (server and server.stop()) or error
                server = None
            finally:
                if server and status:
                    self._idle.append((server, status))
        raise SandboxError(f"The sandbox stopped working: {cause}")
