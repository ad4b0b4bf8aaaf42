"""The web process. Its arguments are its name, for `ps`, then the host and the port."""

import gc
import logging
import signal
import socket
import sys
from typing import Any

from waitress.server import create_server

from kibitzer_site import bootstrap
from kibitzer_site.serving.listening import family_of

THREADS = 8
CONNECTIONS = 1000


def serve(host: str, port: int) -> None:
    handler = _application()
    from experiments.problems.files import MAX_BYTES

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request waits for a thread.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # waitress then lets the requests in hand finish.
    create_server(
        handler,
        sockets=[socket.create_server((host, port), family=family_of(host))],
        threads=THREADS,
        connection_limit=CONNECTIONS,
        asyncore_use_poll=True,
        max_request_body_size=MAX_BYTES + 1,
        clear_untrusted_proxy_headers=False,  # The settings say whether X-Forwarded-Proto counts.
    ).run()


def _application() -> Any:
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


if __name__ == "__main__":
    _, host, port = sys.argv[1:]
    serve(host, int(port))
