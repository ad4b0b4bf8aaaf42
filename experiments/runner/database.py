import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import Error, connection

P = ParamSpec("P")
T = TypeVar("T")


class DatabaseThread:
    """Runs queries for an event loop, one call at a time."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def call() -> T:
            try:
                return function(*args, **kwargs)
            except Error:
                connection.close()
                raise
            finally:
                release_connection()

        return await asyncio.get_running_loop().run_in_executor(self._thread, call)

    def close(self) -> None:
        self._thread.submit(lambda: connection.close())
        self._thread.shutdown(wait=False)


def release_connection() -> None:
    """Hand a pooled connection back, so that none is held during a model call or a sleep."""
    if connection.vendor == "postgresql":
        connection.close()


def is_disk_full(error: BaseException) -> bool:
    return any(sign in str(error) for sign in ("disk is full", "disk I/O error", "No space left"))
