"""The web process: granian's small parent, and its forked child that holds Django."""

import gc
import multiprocessing
import sys
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels

from kibitzer_site import bootstrap
from kibitzer_site.serving.child import tie_to

THREADS = 8


def serve(host: str, port: int, lifeline: int) -> None:
    def load(target: str) -> Any:
        tie_to(lifeline)  # Here and not in the parent, which must have no threads when it forks.
        return _application()

    multiprocessing.set_start_method("fork")
    server = Granian(
        "kibitzer",
        address=host,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        blocking_threads=THREADS,
        workers_kill_timeout=1,  # An idle browser tab would hold its connection open.
        log_level=LogLevels.critical,
    )
    server.serve(target_loader=load)


def _application() -> Any:
    from django.core.handlers.wsgi import WSGIHandler
    from django.db import Error
    from django.urls import reverse

    gc.disable()  # Start-up makes many objects and no garbage.
    try:
        bootstrap.setup()
    except Error as error:
        sys.exit(f"The site can't use the database: {error}")
    reverse("healthz")  # Loads every view now, not during somebody's request.
    application = WSGIHandler()
    gc.freeze()
    gc.enable()
    return application
