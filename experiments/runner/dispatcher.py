"""A worker's link from the database to its broker. Messages only wake it, so they may be lost or repeated."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from experiments.models import Work
from experiments.runner.database import release_connection
from experiments.runner.leases import environment_digest

logger = logging.getLogger(__name__)

POLL = 0.25
RESEND_AFTER = 2.0
PIECES_AT_ONCE = 16


class Dispatcher:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.capacity: int | None = None
        self._busy: set[int] = set()
        self._sent: dict[int, float] = {}
        self._lock = threading.Lock()

    def run(self, send: Callable[[int], object]) -> None:
        while not self.stop.is_set():
            try:
                for work_id in self.due():
                    self._sent[work_id] = time.monotonic()
                    send(work_id)
                release_connection()
            except Exception as error:  # The database or the broker is away; either comes back.
                logger.warning("Can't dispatch just now: %s", error)
                connection.close()
                self.stop.wait(1)
            self.stop.wait(POLL)

    @contextmanager
    def turn(self, work_id: int) -> Iterator[bool]:
        """False for a duplicate delivery."""
        with self._lock:
            is_new = work_id not in self._busy and not self.stop.is_set()
            if is_new:
                self._busy.add(work_id)
        try:
            yield is_new
        finally:
            if is_new:
                self._busy.discard(work_id)

    @property
    def is_idle(self) -> bool:
        return not self._busy

    def due(self) -> Iterator[int]:
        self._sent = {work_id: at for work_id, at in self._sent.items() if time.monotonic() - at < RESEND_AFTER}
        ready = Q(state=Work.State.RUNNING) | Q(state=Work.State.PAUSED, resume_at__lte=timezone.now())
        for work in Work.objects.filter(ready).exclude(pk__in=[*self._busy, *self._sent]).order_by("id"):
            if len(self._busy) >= PIECES_AT_ONCE:
                return
            if work.environment and work.environment != environment_digest(work):
                continue
            if work.state == Work.State.RUNNING or Work.objects.resume_if_due(work.pk):
                yield work.pk


dispatcher = Dispatcher()
