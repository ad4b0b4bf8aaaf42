"""Celery's worker, without its banner, and with a shutdown that takes seconds whatever the calls or the broker do."""

import os
import socket
import threading
import time

from celery.worker import WorkController

from experiments.runner.dispatcher import dispatcher
from experiments.runner.runner import GRACE
from kibitzer_site.celery import app
from kibitzer_site.commands._output import say
from kibitzer_site.commands._work import stop_on_signals


def run_worker(capacity: int | None) -> None:
    dispatcher.capacity, dispatcher.grace = capacity, GRACE
    worker = WorkController(
        app=app,
        hostname=f"kibitzer-{os.getpid()}@{socket.gethostname()}",
        ready_callback=lambda consumer: say("The worker is ready.", err=True),
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    app.finalize()
    consuming = threading.Thread(target=worker.start, daemon=True)
    with stop_on_signals() as stop:
        consuming.start()
        while consuming.is_alive() and not stop.wait(1):
            pass
        dispatcher.stop.set()
        deadline = time.monotonic() + GRACE + 1.5
        while not dispatcher.is_idle and time.monotonic() < deadline:
            time.sleep(0.05)
    # Celery's own shutdown waits for a broker that may be gone. All that matters is in the database by now.
    os._exit(0 if stop.is_set() else 1)
