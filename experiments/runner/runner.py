"""One process's part in one piece of work: it runs trials on an event loop until the work ends or pauses."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

from django.db import InterfaceError, OperationalError

from experiments.errors import InputError
from experiments.models import StoredReply, Work
from experiments.models.work import Halted, PauseReason
from experiments.providers.base import Origin, Outage
from experiments.runner.calls import Calls, outage_pause
from experiments.runner.database import DatabaseThread, is_disk_full, release_connection
from experiments.runner.exchange import Exchange, Grant, Outbox
from experiments.runner.isolation import retry_in_isolation
from experiments.runner.leases import REAP_INTERVAL, Reaper, take_lease
from experiments.runner.limits import Amount, Needs
from experiments.runner.meter import Meter
from experiments.runner.trial import Asker, Trials

logger = logging.getLogger(__name__)

HEARTBEAT = 0.25
GRACE = 2.0  # How long calls in flight get to finish when the process is told to stop.
DATABASE_PATIENCE = 120.0


def work_on(
    work_id: int,
    stop: threading.Event,
    capacity: int | None = None,
    only_trial: int | None = None,
    grace: float = GRACE,
) -> None:
    """Returns when the work is no longer running, `stop` is set or the lease is lost. Safe to call again."""
    work = Work.objects.select_related("experiment").get(pk=work_id)
    if work.state == Work.State.RUNNING:
        work.experiment.study_cases()
        asyncio.run(Runner(work, stop, capacity or work.concurrency, only_trial, grace).run())


class Runner:
    def __init__(self, work: Work, stop: threading.Event, capacity: int, only_trial: int | None, grace: float) -> None:
        self._work, self._stop, self._capacity, self._grace = work, stop, capacity, grace
        self._meter = Meter()
        self._calls = Calls(self._meter, work.experiment.billing, self._earlier_reply)
        self._trials = Trials(work, self._meter, self._calls)
        self._exchange = Exchange(take_lease(work), work.experiment.runs_users_program, only_trial)
        self._reaper = Reaper(self._exchange.lease)
        self._reaped_at = -REAP_INTERVAL
        self._database = DatabaseThread()
        self._running: set[asyncio.Task[None]] = set()
        self._planning: set[asyncio.Task[None]] = set()
        self._isolated: set[asyncio.Task[None]] = set()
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
                await self._database.run(self._exchange.lease.release)
            finally:
                self._database.close()

    def _check_program(self) -> None:
        try:
            self._trials.check_program()
        except Exception as error:  # Unless it pauses, a worker would take this work up again for ever.
            self._meter.halt(_pause_for(error))

    @property
    def _tasks(self) -> set[asyncio.Task[None]]:
        return self._running | self._planning | self._isolated

    async def _exchange_until_halted(self) -> None:
        meter = self._meter
        for beat in count(1):
            self._heed_stop()
            is_last = meter.halted.is_set() and not self._tasks
            outbox, committed = meter.collect()
            grant = await self._commit(beat, outbox, self._needs())
            committed.set()
            if is_last:
                return
            self._take_up(grant)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT):
                    await meter.has_news.wait()
            await self._calls.wait_for_company()
            await asyncio.sleep(0)  # Lets the trials that this commit has freed put their results in the next.

    def _heed_stop(self) -> None:
        if self._stop.is_set():
            self._meter.halt()
            self._stopped_at = self._stopped_at or time.monotonic()
            if time.monotonic() - self._stopped_at > self._grace:
                for task in self._tasks:
                    task.cancel()

    def _needs(self) -> Needs:
        halted = self._meter.halted.is_set()
        return replace(
            self._meter.needs(),
            slots_wanted=0 if self._isolated else self._capacity,
            trials_held=len(self._running),
            trials_failing=self._calls.failing,
            waiting_for=self._calls.waiting_for(),
            # Spare trials wait at the meter, so that a slot is never idle while the next is fetched.
            trials_per_slot=0 if halted else self._trials.wanted_per_slot,
            can_plan=not (halted or self._planning or self._exchange.only_trial),
        )

    async def _commit(self, beat: int, outbox: Outbox, needs: Needs) -> Grant:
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

    def _transact(self, beat: int, outbox: Outbox, needs: Needs) -> Grant:
        if time.monotonic() - self._reaped_at >= REAP_INTERVAL:
            self._reaped_at = time.monotonic()
            self._reaper.look()
        return self._exchange.make(beat, outbox, needs)

    def _take_up(self, grant: Grant) -> None:
        meter = self._meter
        if not grant.running:
            meter.halt()
        self._calls.note_program_cost(Amount(grant.dearest_trial))
        self._calls.program_may_be_paid = grant.may_be_paid
        meter.receive(grant)
        if meter.halted.is_set():
            return
        for claim in grant.claims:
            self._start(self._running, self._trials.run(claim))
        if grant.plan:
            self._start(self._planning, self._plan_next())
        elif grant.suspect and not self._isolated:
            self._start(self._isolated, retry_in_isolation(self._work.pk, grant.suspect, meter.halted, self._database))

    async def _plan_next(self) -> None:
        """Let `planning` say what comes next, and put its questions to the optimizer or the judge if it has any."""
        from experiments.planning.advance import advance  # The gate's numpy isn't needed before the first call.

        # A thread of its own, so that the lease is renewed however long the gate takes.
        database = DatabaseThread()
        try:
            step: Any = await database.run(advance, self._exchange.lease)
            while step is not None:
                step = await database.run(step.record, await step.consult(self._asker))
                if self._meter.halted.is_set():
                    break
        except Outage as outage:
            self._meter.halt(outage_pause(outage))
        finally:
            database.close()

    def _asker(
        self, specs: Mapping[str, str], origin: Origin, replies: Mapping[str, StoredReply], prefix: str
    ) -> Asker:
        return Asker(self._calls, self._meter, specs, origin, replies, {"campaign_id": self._work.pk}, prefix)

    async def _earlier_reply(self, spec: str) -> StoredReply | None:
        return await self._database.run(self._work.experiment.trials.latest_reply, spec)

    def _start(self, group: set[asyncio.Task[None]], job: Coroutine[None, None, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            group.discard(task)
            # While spare trials keep the slots busy, a result can wait for the next reply's commit.
            if len(self._running) <= self._meter.slots:
                self._meter.has_news.set()
            error = None if task.cancelled() else task.exception()
            if error is not None:
                self._meter.halt(_pause_for(error))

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
