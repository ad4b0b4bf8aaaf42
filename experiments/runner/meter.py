"""What a runner's trials have in common: its share of the limits, what it has yet to commit, and the order to stop."""

import asyncio
from collections import deque

from experiments.models.work import Halted, PauseReason
from experiments.runner.exchange import Grant, Outbox
from experiments.runner.limits import NOTHING, Amount, Needs


class Meter:
    """A call starts only when it has a slot and its worst case, which the lease has reserved in the database."""

    def __init__(self) -> None:
        self.outbox = Outbox()
        self.has_news = asyncio.Event()
        self.halted = asyncio.Event()
        self.slots = 0
        self._committed = asyncio.Event()
        self._in_flight = 0
        self._unpaid = 0  # Calls in flight that have no reply yet.
        self._held = NOTHING  # Their worst case.
        self._free = NOTHING
        self._typical = NOTHING
        self._waiting: deque[tuple[Amount, asyncio.Future[None]]] = deque()

    async def enter(self, worst: Amount) -> None:
        """Follow it with `charge` and `leave`."""
        if self.halted.is_set():
            raise Halted
        self._typical = worst
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((worst, turn))
        self._admit()
        await turn

    def charge(self, worst: Amount, used: Amount) -> None:
        self._unpaid -= 1
        self._held = self._held - worst if self._unpaid else NOTHING
        self._free += worst - used

    def leave(self) -> None:
        self._in_flight -= 1
        self._admit()

    def narrow(self) -> None:
        """One call at a time, until the next grant has taken the news into account."""
        self.slots = min(self.slots, 1)
        self.has_news.set()

    async def commit(self) -> None:
        """Wait until all that is in the outbox is in the database. Many trials share one transaction."""
        self.has_news.set()
        await self._committed.wait()

    def collect(self) -> tuple[Outbox, asyncio.Event]:
        """Empty the outbox. Set the event once its contents are committed."""
        collected = self.outbox, self._committed
        self.outbox, self._committed = Outbox(), asyncio.Event()
        self.has_news.clear()
        return collected

    def needs(self) -> Needs:
        """Gives up money that it has no use for, so that other workers can have it."""
        stuck_on = self._stuck_on()
        calls_to_come = 0 if self.halted.is_set() or not self.slots else max(0, self.slots - self._unpaid + 1)
        useful = self._typical * calls_to_come
        self._free = NOTHING if stuck_on else self._free.at_most(useful).at_least(NOTHING)
        return Needs(
            holding=self._held + self._free,
            more=useful - self._free,
            stuck_on=stuck_on,
            calls_in_flight=self._in_flight,
            slots_held=max(self.slots, self._in_flight),
        )

    def receive(self, grant: Grant) -> None:
        self.slots = grant.slots
        self._free += grant.money
        if self._in_flight < self.slots and self._stuck_on() is None:  # Or it would ask again without a rest.
            self._admit()

    def halt(self, reason: PauseReason | None = None) -> None:
        """Start no more calls. Those in flight are paid for, so they finish and are kept."""
        if self.halted.is_set():
            return
        self.outbox.pause = reason
        self.halted.set()
        self.has_news.set()
        while self._waiting:
            _, turn = self._waiting.popleft()
            if not turn.done():
                turn.set_exception(Halted())

    def _stuck_on(self) -> Amount | None:
        if self._waiting and not self._free.covers(self._waiting[0][0]):
            return self._waiting[0][0]
        return None

    def _admit(self) -> None:
        while self._waiting and self._in_flight < self.slots and self._stuck_on() is None:
            worst, turn = self._waiting.popleft()
            if not turn.done():
                self._in_flight += 1
                self._unpaid += 1
                self._held += worst
                self._free -= worst
                turn.set_result(None)
        if self._stuck_on() is not None:
            self.has_news.set()
