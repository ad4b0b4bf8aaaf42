"""A runner's share of the concurrency and the budget. A call starts only when it has a slot and its worst case."""

import asyncio
from collections import deque
from collections.abc import Callable

from experiments.models.work import Halted
from experiments.runner.messages import NOTHING, Amount, Grant, Needs


class Meter:
    def __init__(self, ask_for_more: Callable[[], None]) -> None:
        self._ask_for_more = ask_for_more
        self.slots = 0
        self._in_flight = 0
        self._unpaid = 0  # Calls in flight that have no reply yet.
        self._held = NOTHING  # Their worst case.
        self._free = NOTHING
        self._typical = NOTHING
        self._waiting: deque[tuple[Amount, asyncio.Future[None]]] = deque()
        self._halted = False

    async def enter(self, worst: Amount) -> None:
        if self._halted:
            raise Halted
        self._typical = worst
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((worst, turn))
        self._admit()
        if self._stuck_on() is not None:
            self._ask_for_more()
        await turn

    def charge(self, worst: Amount, actual: Amount) -> None:
        self._unpaid -= 1
        self._held -= worst
        self._free += worst - actual

    def leave(self) -> None:
        self._in_flight -= 1
        self._admit()
        if self._stuck_on() is not None:
            self._ask_for_more()

    def needs(self) -> Needs:
        """Gives up money that it has no use for, so that other workers can have it."""
        stuck_on = self._stuck_on()
        useful = self._typical * max(0, self.slots - self._unpaid + 1)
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
        in_flight = self._in_flight
        self._admit()
        if self._in_flight > in_flight and self._stuck_on() is not None:
            self._ask_for_more()

    def halt(self) -> None:
        self._halted = True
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
