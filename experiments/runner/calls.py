"""Everything that costs money goes through here: metered, retried through passing outages, and kept."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import TypeVar

from experiments.models import Work
from experiments.models.work import Halted, PauseReason
from experiments.providers.base import Origin, Outage, Reply, Request
from experiments.providers.prices import Billing
from experiments.providers.provider import Provider
from experiments.providers.registry import address_of, open_provider
from experiments.providers.usage import most_tokens
from experiments.runner.link import Link
from experiments.runner.messages import NOTHING, Amount

T = TypeVar("T")

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 8.0
LONGEST_DELAY = 60.0  # A longer Retry-After pauses the work, which tells the person why nothing moves.
ATTEMPTS_WHILE_NOTHING_WORKS = 6


def outage_pause(outage: Outage) -> PauseReason:
    return PauseReason(Work.Pause.OUTAGE, str(outage), outage.kind not in ("key", "model"), outage.retry_at)


class Calls:
    def __init__(self, link: Link, dearest: float | None, billing: Billing) -> None:
        self._link, self._billing = link, billing
        self._providers: dict[str, Provider] = {}
        self.addresses: dict[str, str] = {}
        self._successes = 0
        self._slowed_at = 0.0
        self.dearest = dearest  # Stands in for the worst case where a cost is known only afterwards.

    def provider(self, spec: str) -> Provider:
        if spec not in self._providers:
            self._providers[spec] = open_provider(spec, self._billing)
            self.addresses[spec] = address_of(spec)
        return self._providers[spec]

    async def ask(self, provider: Provider, request: Request, origin: Origin, keep: Callable[[Reply], None]) -> Reply:
        worst_cost = provider.worst_cost(request)
        worst = Amount(self.dearest or 0.0, most_tokens(request).total) if worst_cost is None else Amount(worst_cost)

        def settle(reply: Reply) -> Amount:
            keep(reply)
            self.note_cost(reply.cost)
            self._link.outbox.tokens += reply.tokens
            return Amount(tokens=reply.tokens) if reply.cost is None else Amount(reply.cost)

        return await self.pay(worst, lambda: provider.complete(request, origin), settle)

    async def pay(self, worst: Amount, attempt: Callable[[], Awaitable[T]], settle: Callable[[T], Amount]) -> T:
        """`settle` puts what was bought in the outbox and says what it cost."""
        link = self._link
        await link.meter.enter(worst)
        try:
            actual = NOTHING
            try:
                bought = await self._through_outages(attempt)
                actual = settle(bought)
            finally:
                link.meter.charge(worst, actual)
            link.outbox.spent += actual
            # The slot is held until the commit, so a crash can lose no more calls than the concurrency.
            await link.commit()
            return bought
        finally:
            link.meter.leave()

    def note_cost(self, cost: float | None) -> None:
        self.dearest = max(self.dearest or 0.0, cost or 0.0)

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()

    async def _through_outages(self, attempt: Callable[[], Awaitable[T]]) -> T:
        hopeless, successes_seen = 0, self._successes
        for failures in count():
            if self._link.halted.is_set():
                break
            started = time.monotonic()
            try:
                bought = await attempt()
            except Outage as outage:
                hopeless = hopeless + 1 if self._successes == successes_seen else 1
                successes_seen = self._successes
                await self._wait_out(outage, failures, started, give_up=hopeless >= ATTEMPTS_WHILE_NOTHING_WORKS)
            else:
                self._successes += 1
                self._link.outbox.successes += 1
                return bought
        raise Halted

    async def _wait_out(self, outage: Outage, failures: int, started: float, *, give_up: bool) -> None:
        # Calls that left before the last slowdown say nothing about the new rate.
        if outage.kind == "rate-limit" and started > self._slowed_at:
            self._slowed_at = time.monotonic()
            self._link.outbox.rate_limited = True
            self._link.has_news.set()
        asked = outage.retry_at - time.time() if outage.retry_at else 0.0
        if give_up or not outage.is_passing or asked > LONGEST_DELAY:
            self._link.halt(outage_pause(outage))
        backoff = min(FIRST_BACKOFF * 2 ** min(failures, 10), LONGEST_BACKOFF) * random.uniform(0.75, 1.25)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._link.halted.wait(), max(backoff, asked))
