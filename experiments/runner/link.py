"""What a runner's trials share: the outbox, the meter and the order to stop."""

import asyncio

from experiments.models.work import PauseReason
from experiments.runner.messages import Outbox
from experiments.runner.meter import Meter


class Link:
    def __init__(self) -> None:
        self.outbox = Outbox()
        self.has_news = asyncio.Event()
        self.halted = asyncio.Event()
        self.meter = Meter(self.has_news.set)
        self._committed = asyncio.Event()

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

    def halt(self, pause: PauseReason | None = None) -> None:
        """Start no more calls. Those in flight are paid for, so they finish and are kept."""
        if not self.halted.is_set():
            self.outbox.pause = pause
            self.halted.set()
            self.meter.halt()
            self.has_news.set()
