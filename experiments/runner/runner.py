"""One process's part in one piece of work: it runs trials on an event loop until the work ends or pauses."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from itertools import count

from django.db import InterfaceError, OperationalError

from experiments.errors import InputError
from experiments.models import Run, Work
from experiments.models.work import Halted, PauseReason
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.runner.alone import retry_alone
from experiments.runner.bench import Bench, Prepared, Setups
from experiments.runner.calls import Calls
from experiments.runner.database import DatabaseThread, is_disk_full, release_connection
from experiments.runner.leases import REAP_INTERVAL, Reaper, take_lease
from experiments.runner.ledger import Ledger
from experiments.runner.link import Link
from experiments.runner.messages import Grant, Needs, Outbox
from experiments.runner.planner import plan_next

logger = logging.getLogger(__name__)

HEARTBEAT = 0.25
GRACE = 2.0  # How long calls in flight get to finish when the process is told to stop.
DATABASE_PATIENCE = 120.0


def work_on(work_id: int, stop: threading.Event, capacity: int | None = None, only_trial: int | None = None) -> None:
    """Returns when the work is no longer running, `stop` is set or the lease is lost. Safe to call again."""
    work = Work.objects.select_related("experiment").get(pk=work_id)
    if work.state == Work.State.RUNNING:
        asyncio.run(Runner(work, stop, capacity or work.concurrency, only_trial).run())


def _dearest_trial(work: Work) -> float | None:
    latest = work.trials.done().filter(runs__state=Run.State.OPEN).exclude(status=RUNTIME_ERROR).order_by("-id")
    return max((cost or 0.0 for cost in latest.values_list("cost", flat=True)[:50]), default=None)


class Runner:
    def __init__(self, work: Work, stop: threading.Event, capacity: int, only_trial: int | None) -> None:
        self._work, self._stop, self._capacity = work, stop, capacity
        runs_users_program = work.experiment.runs_users_program
        self._link = Link()
        self._calls = Calls(self._link, _dearest_trial(work) if runs_users_program else 0.0, work.experiment.billing)
        self._bench = Bench(work, self._link, self._calls)
        self._setups = Setups()
        self._ledger = Ledger(take_lease(work), runs_users_program, only_trial)
        self._reaper = Reaper(self._ledger.lease)
        self._reaped_at = -REAP_INTERVAL
        self._database = DatabaseThread()
        self._trials: set[asyncio.Task[None]] = set()
        self._planning: set[asyncio.Task[None]] = set()
        self._alone: set[asyncio.Task[None]] = set()
        self._stopped_at: float | None = None
        release_connection()

    async def run(self) -> None:
        try:
            self._check_program()
            await self._exchange_until_halted()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._calls.close()
            try:
                await self._database.run(self._ledger.lease.release)
            finally:
                self._database.close()

    def _check_program(self) -> None:
        try:
            self._bench.check_program()
        except Exception as error:  # Unless it pauses, a worker would take this work up again for ever.
            self._link.halt(_pause_for(error))

    @property
    def _tasks(self) -> set[asyncio.Task[None]]:
        return self._trials | self._planning | self._alone

    async def _exchange_until_halted(self) -> None:
        link = self._link
        for beat in count(1):
            self._heed_stop()
            is_last = link.halted.is_set() and not self._tasks
            outbox, committed = link.collect()
            grant, prepared = await self._exchange(beat, outbox, self._needs())
            committed.set()
            if is_last:
                return
            self._take_up(grant, prepared)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT):
                    await link.has_news.wait()
            await asyncio.sleep(0)  # Lets the trials that this commit has freed put their results in the next.

    def _heed_stop(self) -> None:
        if self._stop.is_set():
            self._link.halt()
            self._stopped_at = self._stopped_at or time.monotonic()
            if time.monotonic() - self._stopped_at > GRACE:
                for task in self._tasks:
                    task.cancel()

    def _needs(self) -> Needs:
        halted = self._link.halted.is_set()
        # Until one trial has shown what a program costs, no budget can cover a second.
        slots = 1 if self._calls.dearest is None else self._capacity
        return replace(
            self._link.meter.needs(),
            slots_wanted=0 if self._alone else slots,
            trials_held=len(self._trials),
            # Spare trials wait at the meter, so that a slot is never idle while the next is fetched.
            trials_per_slot=0 if halted else 1 if self._ledger.runs_users_program else 2,
            can_plan=not (halted or self._planning or self._ledger.only_trial),
        )

    async def _exchange(self, beat: int, outbox: Outbox, needs: Needs) -> tuple[Grant, list[Prepared]]:
        """The outbox holds what was paid for, so it is offered again until the database is back."""
        deadline = time.monotonic() + DATABASE_PATIENCE
        while True:
            try:
                return await self._database.run(self._transact, beat, outbox, needs)
            except (OperationalError, InterfaceError) as error:
                if time.monotonic() > deadline or self._stop.is_set() or is_disk_full(error):
                    raise
                logger.warning("Waiting for the database: %s", error)
                await asyncio.sleep(0.5)

    def _transact(self, beat: int, outbox: Outbox, needs: Needs) -> tuple[Grant, list[Prepared]]:
        if time.monotonic() - self._reaped_at >= REAP_INTERVAL:
            self._reaped_at = time.monotonic()
            self._reaper.look()
        grant = self._ledger.exchange(beat, outbox, needs)
        return grant, [self._setups.prepare(claim) for claim in grant.claims]

    def _take_up(self, grant: Grant, prepared: list[Prepared]) -> None:
        link = self._link
        if not grant.running:
            link.halt()
        link.meter.receive(grant)
        if link.halted.is_set():
            return
        for trial in prepared:
            self._start(self._trials, self._bench.run(trial))
        if grant.plan:
            self._start(self._planning, plan_next(self._ledger.lease, link, self._calls))
        elif grant.suspect and not self._alone:
            self._start(self._alone, retry_alone(self._work.pk, grant.suspect, link, self._database))

    def _start(self, group: set[asyncio.Task[None]], job: Coroutine[None, None, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            group.discard(task)
            # While spare trials keep the slots busy, a result can wait for the next reply's commit.
            if len(self._trials) <= self._link.meter.slots:
                self._link.has_news.set()
            error = None if task.cancelled() else task.exception()
            if error is not None:
                self._link.halt(_pause_for(error))

        task = asyncio.create_task(job)
        group.add(task)
        task.add_done_callback(ended)


def _pause_for(error: BaseException) -> PauseReason | None:
    """None where starting the runner again will do."""
    if isinstance(error, Halted | OperationalError | InterfaceError) and not is_disk_full(error):
        return None
    if not isinstance(error, InputError):
        logger.error("Work paused by an unexpected error", exc_info=error)
    return PauseReason(Work.Pause.FAULT, str(error) or type(error).__name__)
