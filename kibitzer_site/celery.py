"""What `celery -A kibitzer_site worker` loads. `kibitzer worker` runs the same app."""

import os
import signal
import threading
from typing import Any

from celery import bootsteps, signals

from kibitzer_site import bootstrap, put_users_folders_last

put_users_folders_last()  # Celery has just put the working folder first again.
bootstrap.setup()

from experiments.runner import webhook  # noqa: E402
from experiments.runner.broker import celery_app  # noqa: E402
from experiments.runner.dispatcher import dispatcher  # noqa: E402


class Sweep(bootsteps.StartStopStep):
    def start(self, worker: Any) -> None:
        threading.Thread(target=dispatcher.sweep_until_stopped, args=[worker.concurrency], daemon=True).start()
        webhook.watch(dispatcher.stop)

    def close(self, worker: Any) -> None:
        """Called before Celery waits for its tasks, which would otherwise run to the end of their work."""
        dispatcher.stop.set()


# Celery can't end a thread, so its own cold shutdown would wait for the tasks. Ours leaves their leases to expire.
@signals.worker_ready.connect
def _let_sigquit_end_the_process(**_: Any) -> None:
    signal.signal(signal.SIGQUIT, lambda *_: os._exit(1))


@signals.worker_shutting_down.connect
def _start_no_more_calls(**_: Any) -> None:
    dispatcher.stop.set()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


app = celery_app()
app.steps["worker"].add(Sweep)
app.set_default()
