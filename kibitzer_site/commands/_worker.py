"""A Celery worker with a queue of its own, fed by a dispatcher that reads the database."""

import os
import socket
import threading
import time

from celery.worker import WorkController

from experiments.runner.dispatcher import PIECES_AT_ONCE, dispatcher
from experiments.runner.runner import GRACE
from experiments.tasks import work_on_task
from kibitzer_site.celery import app
from kibitzer_site.commands._output import say
from kibitzer_site.commands._work import stop_on_signals


def run_worker(capacity: int | None) -> None:
    # Every worker takes part in every run, so each must get its own message.
    queue = f"kibitzer.{socket.gethostname()}.{os.getpid()}"
    worker = WorkController(
        app=app,
        hostname=f"worker@{queue}",
        pool_cls="threads",
        concurrency=PIECES_AT_ONCE,
        queues=[queue],
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    dispatcher.capacity = capacity
    app.finalize()
    consuming = threading.Thread(target=worker.start, daemon=True)

    def send(work_id: int) -> None:
        work_on_task.apply_async((work_id,), queue=queue, retry=False)

    with stop_on_signals() as stop:
        consuming.start()
        threading.Thread(target=dispatcher.run, args=[send], daemon=True).start()
        say("The worker is ready.", err=True)
        while consuming.is_alive() and not stop.wait(1):
            pass
        dispatcher.stop.set()
        deadline = time.monotonic() + GRACE + 1.5
        while not dispatcher.is_idle and time.monotonic() < deadline:
            time.sleep(0.05)
    # Celery's own shutdown waits for a broker that may be gone. All that matters is in the database by now.
    os._exit(0 if stop.is_set() else 1)
