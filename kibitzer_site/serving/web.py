"""The web process."""

import gc
import sys
from typing import Any

from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from granian.server import MPServer

from kibitzer_site import bootstrap

THREADS = 8


class SingleProcess(MPServer):
    """We have a supervisor. granian's own would cost two more processes and 40 MB.

    It has no option for this, so pyproject.toml holds it to the minor release whose internals these are.
    """

    def _spawn_workers(self, spawn_target: Any, target_loader: Any) -> None:
        self._spawn_worker(0, spawn_target, target_loader).inner.run()
        sys.exit()


def serve(host: str, port: int) -> None:
    SingleProcess(
        f"{__name__}:application",
        factory=True,
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        blocking_threads=THREADS,
        log_level=LogLevels.critical,
    ).serve()


def application() -> Any:
    gc.disable()  # Start-up makes many objects and no garbage.
    from django.core.handlers.wsgi import WSGIHandler
    from django.db import Error
    from django.urls import reverse

    try:
        bootstrap.setup()
    except Error as error:
        sys.exit(f"The site can't use the database: {error}")
    reverse("healthz")  # Loads every view now, not during somebody's request.
    handler = WSGIHandler()
    gc.freeze()
    gc.enable()
    return handler
