"""A worker's side of the queue: it joins in the work that it is invited to, and sweeps for invitations gone missing."""

import logging
import math
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from experiments.models import Lease, Work
from experiments.runner import broker
from experiments.runner.database import release_connection
from experiments.runner.leases import environment_digest
from experiments.runner.runner import work_on

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
EMBEDDED_SWEEP_SECONDS = 0.25  # Without a shared queue, the sweep is how a worker hears of new work.
RESEND_AFTER = 2.0


class Dispatcher:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.capacity: int | None = None
        self.grace = math.inf  # How long calls in flight get once `stop` is set. Each has its own timeout.
        self._busy: set[int] = set()
        self._sent: dict[int, float] = {}
        self._lock = threading.Lock()

    def join(self, work_id: int) -> None:
        work = Work.objects.filter(pk=work_id, state=Work.State.RUNNING).first()
        if work is None or not _suits_this_process(work):
            return
        with self.turn(work_id) as is_new:
            if is_new:
                # The invitation goes from worker to worker, until it reaches one that has already joined.
                self._send(work_id)
                work_on(work_id, self.stop, self.capacity, grace=self.grace)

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

    def sweep_until_stopped(self, pieces_at_once: int) -> None:
        interval = SWEEP_SECONDS if broker.is_shared() else EMBEDDED_SWEEP_SECONDS
        while not self.stop.is_set():
            try:
                if len(self._busy) < pieces_at_once:
                    for work_id in self.due():
                        # Those who have joined are on the same queue, and each may take a copy before we do.
                        self._send(work_id, copies=1 + Lease.objects.filter(work=work_id).count())
                release_connection()
            except Exception as error:  # The database is away, and will come back.
                logger.warning("Can't look for work just now: %s", error)
                connection.close()
                self.stop.wait(1)
            # Workers that swept in step could take each other's messages for ever.
            self.stop.wait(interval * random.uniform(0.5, 1.5))

    def due(self) -> Iterator[int]:
        """The work that this worker could take part in and doesn't. Work whose outage is over is resumed."""
        ready = Q(state=Work.State.RUNNING) | Q(state=Work.State.PAUSED, resume_at__lte=timezone.now())
        for work in Work.objects.filter(ready).exclude(pk__in=[*self._busy]).order_by("id"):
            if _suits_this_process(work) and (work.state == Work.State.RUNNING or Work.objects.resume_if_due(work.pk)):
                yield work.pk

    def _send(self, work_id: int, copies: int = 1) -> None:
        """Not twice in a short time, or work that fails at once would go round without a rest."""
        with self._lock:
            now = time.monotonic()
            self._sent = {sent: at for sent, at in self._sent.items() if now - at < RESEND_AFTER}
            if work_id in self._sent:
                return
            self._sent[work_id] = now
        broker.publish(work_id, copies)


def _suits_this_process(work: Work) -> bool:
    """A command's work stays with the keys and addresses that it was started with."""
    return not work.environment or work.environment == environment_digest(work)


dispatcher = Dispatcher()
