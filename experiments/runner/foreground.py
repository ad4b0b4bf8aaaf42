"""Doing a piece of work in this process, beside any workers that join in."""

import threading

from experiments.models import Work
from experiments.runner.database import release_connection
from experiments.runner.runner import work_on


def finish(work: Work, *, wait: bool = False, stop: threading.Event | None = None) -> Work:
    """Until it is over or paused, or `stop` is set. With `wait`, an outage that will pass is slept through."""
    stop = stop or threading.Event()
    while True:
        work.refresh_from_db()
        if stop.is_set():
            return work
        if work.state == Work.State.RUNNING:
            work_on(work.pk, stop)
        elif not (wait and work.resume_at):
            return work
        elif not Work.objects.resume_if_due(work.pk):
            release_connection()
            stop.wait(0.5)
