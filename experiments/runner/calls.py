"""Everything that costs money goes through here: metered, retried through passing outages, and accounted for.

An error seldom says whether it is about one request or about all, so that is decided by whether other calls succeed.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from experiments.models import StoredReply, Work
from experiments.models.work import PauseReason
from experiments.pipelines.base import RUNTIME_ERROR, Attempt, Outcome, ProgramOutage
from experiments.providers.base import NO_ORIGIN, Origin, Outage, Reply, Request, RequestRejected
from experiments.providers.prices import Billing
from experiments.providers.provider import Provider
from experiments.providers.registry import address_of, open_provider
from experiments.providers.usage import most_tokens
from experiments.runner.exchange import ProgramBill
from experiments.runner.limits import NOTHING, Amount
from experiments.runner.meter import Meter

FIRST_BACKOFF = 0.25
LONGEST_BACKOFF = 8.0
LONGEST_DELAY = 60.0  # A longer Retry-After pauses the work, which tells the person why nothing moves.
FAILURES_BEFORE_DOUBT = 3
PROBES = 6
PROBES_FOR_CAPACITY = 60  # Whoever takes the flex tier has agreed to wait.
LEAST_ATTEMPTS = 6
BAD_LUCK = 1e-5  # The chance that we accept of taking random faults for a request's own.
MAYBE_OWN_FAULT = ("overload", "connection", "rejected")
HEAD_START = 20.0  # A prefix is cached once the reply begins, however long the reply then takes.
UNKNOWN_PRICE = "price"
DEAREST_TOKEN = 8  # An output token's price over an input token's, for a model that has no list price.
LONG_WAIT = 30.0
COMPANY_SHARE, LONGEST_FOR_COMPANY = 0.05, 0.01  # Of a run's time, and in seconds.
OVERDUE = 1.25  # Times the longest run of the program so far.


def outage_pause(outage: Outage, note: str = "") -> PauseReason:
    needs_a_person = outage.kind in ("key", "model", "rejected")
    return PauseReason(Work.Pause.OUTAGE, f"{outage}{note}", not needs_a_person, outage.retry_at)


@dataclass(eq=False)
class ModelCall:
    request: Request
    origin: Origin = NO_ORIGIN
    keep: Callable[[Reply], None] = lambda reply: None  # Puts the reply in the outbox.
    sent_at: float = 0.0  # Its first attempt.
    failures: int = 0
    failed_at: float = 0.0
    last_error: str = ""


@dataclass
class Route:
    """The way to one model, and what this runner's calls have shown about it."""

    spec: str
    provider: Provider
    address: str
    unanswered: dict[ModelCall, None] = field(default_factory=dict)  # In the order of their first attempts.
    successes: int = 0
    chance_failures: int = 0  # Of requests that also succeeded.
    failures_in_a_row: int = 0
    probes: int = 0  # Calls that went one at a time, and failed, since the last success.
    up_since: float = 0.0  # When the newest call that succeeded was sent.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    control: Request | None = None  # A request that is known to work.
    control_tokens: int = 0
    firsts: dict[str, asyncio.Event] = field(default_factory=dict)
    token_price: float = 0.0  # The highest that a reply has shown.
    underestimates: int = 0

    @property
    def is_in_doubt(self) -> bool:
        return self.failures_in_a_row >= FAILURES_BEFORE_DOUBT

    def worst(self, request: Request) -> Amount:
        if (cost := self.provider.worst_cost(request)) is not None:
            return Amount(cost)
        most = most_tokens(request)
        return Amount(self.token_price * (most.input_tokens + DEAREST_TOKEN * most.output_tokens), most.total)

    def learn(self, request: Request, reply: Reply) -> None:
        if self.control is None or reply.tokens < self.control_tokens:
            self.control, self.control_tokens = request, reply.tokens
        self.token_price = max(self.token_price, (reply.cost or 0.0) / max(1, reply.tokens))


class Calls:
    def __init__(
        self, meter: Meter, billing: Billing, earlier_reply: Callable[[str], Awaitable[StoredReply | None]]
    ) -> None:
        self._meter, self._billing, self._earlier_reply = meter, billing, earlier_reply
        self._routes: dict[str, Route] = {}
        self._programs: dict[object, tuple[str, float]] = {}  # Those under way: the problem's name, and the start.
        self._dearest_run = NOTHING  # Stands in for a program's worst case.
        self._longest_run = self._last_run = 0.0  # Seconds.
        self._program_ended = asyncio.Event()
        self.program_may_be_paid = False
        self._program_up_since = 0.0  # When the newest run that succeeded was started.
        self._answered_at = self._slowed_at = 0.0
        self.failing = 0  # Calls that have failed and will be tried again.

    def route(self, spec: str) -> Route:
        if spec not in self._routes:
            self._routes[spec] = Route(spec, open_provider(spec, self._billing), address_of(spec))
        return self._routes[spec]

    async def close(self) -> None:
        for route in self._routes.values():
            await route.provider.close()

    def waiting_for(self) -> str:
        """What holds this runner up, once nothing has come back for a long time."""
        now = time.monotonic()
        if now - self._answered_at < LONG_WAIT:
            return ""
        for route in self._routes.values():
            if (call := next(iter(route.unanswered), None)) and now - call.sent_at >= LONG_WAIT:
                place = f" at {route.provider.address}" if route.provider.address else ""
                problem = f" for {call.origin.problem_name}" if call.origin.problem_name else ""
                return (
                    f"Waiting for {route.spec}{place}. The call{problem} has had no reply for "
                    f"{now - call.sent_at:.0f} s, and is tried again after {route.provider.timeout:g} s of silence."
                ) + (f" Its last error was: {call.last_error}" if call.last_error else "")
        for problem, started in self._programs.values():
            if now - started >= LONG_WAIT:
                return f"Waiting for your program, which has been running on {problem} for {now - started:.0f} s."
        return ""

    async def ask(self, route: Route, call: ModelCall) -> Reply:
        """Raises `RequestRejected` if the fault is this request's own, and halts the work if it is the model's."""
        try:
            # A name without a price may be a deployment's, and then its first reply tells the price.
            price = UNKNOWN_PRICE if not route.successes and route.provider.worst_cost(call.request) is None else None
            for purpose in filter(None, [price, route.provider.shared_prefix(call.request)]):
                if reply := await self._if_first(route, purpose, call):
                    return reply
            return await self._through_outages(route, call)
        finally:
            route.unanswered.pop(call, None)
            self.failing -= bool(call.failures)

    async def _if_first(self, route: Route, purpose: str, call: ModelCall) -> Reply | None:
        """One call goes ahead to warm a prefix or learn a price. The rest wait and get None, as it does if it fails."""
        with suppress(TimeoutError):
            while (first := route.firsts.get(purpose)) and not first.is_set():
                await asyncio.wait_for(first.wait(), HEAD_START)
        if purpose in route.firsts:
            return None
        first = route.firsts[purpose] = asyncio.Event()
        reply = None
        try:
            if purpose == UNKNOWN_PRICE:
                await self._recall(route)
            with suppress(Outage):
                reply = await self._attempt(route, call)
            return reply
        finally:
            first.set()
            if reply is None:
                del route.firsts[purpose]

    async def _through_outages(self, route: Route, call: ModelCall) -> Reply:
        successes, chance_failures, strikes = route.successes, route.chance_failures, 0
        while True:
            failed_before = call.failed_at
            try:
                return await self._attempt(route, call)
            except Outage as outage:
                if outage.kind not in MAYBE_OWN_FAULT:
                    continue
                # A strike is a failure although the model has worked since this request last failed.
                strikes += 0 < failed_before < route.up_since
                bad, good = route.chance_failures - chance_failures, route.successes - successes
                is_beyond_luck = (
                    call.failures >= LEAST_ATTEMPTS and ((bad + 1) / (bad + good + 2)) ** strikes < BAD_LUCK
                )
                if is_beyond_luck or (strikes and outage.kind == "rejected"):
                    cause = f"This request failed {call.failures} times while others succeeded. {outage}"
                    raise RequestRejected(cause) from None
            if call.failures >= FAILURES_BEFORE_DOUBT and route.up_since < call.failed_at and not route.probes:
                async with route.turn:
                    await self._send_control(route, call.failed_at)

    async def _attempt(self, route: Route, call: ModelCall) -> Reply:
        """While a model is in doubt its calls go one at a time, because each one that fails may be billed."""
        while True:
            if route.is_in_doubt:
                async with route.turn:
                    if route.is_in_doubt and (reply := await self._probe(route, call)):
                        return reply
            elif reply := await self._send(route, call, unless=lambda: route.is_in_doubt):
                return reply

    async def _probe(self, route: Route, call: ModelCall) -> Reply | None:
        try:
            return await self._send(route, call)
        except Outage as outage:
            # A rejection is free, so every request at hand gets its chance before the work pauses.
            if route.is_in_doubt and (outage.kind != "rejected" or call.failures > 1):
                route.probes += 1
                if outage.kind in MAYBE_OWN_FAULT and route.probes % 2 == 0:
                    await self._send_control(route, call.failed_at)
            if route.probes >= (PROBES_FOR_CAPACITY if outage.kind == "capacity" else PROBES):
                name = call.origin.problem_name
                last = f" (No other call succeeded either. The last was for {name}.)" if name else ""
                self._meter.halt(outage_pause(outage, last if outage.kind in MAYBE_OWN_FAULT else ""))
            raise

    async def _send_control(self, route: Route, since: float) -> None:
        """Repeat a request that has worked, unless another call shows first that the model is up."""
        await self._recall(route)
        if route.control is None or route.up_since > since:
            return
        control = ModelCall(route.control)
        try:
            with suppress(Outage, RequestRejected):
                await self._send(route, control, unless=lambda: route.up_since > since)
        finally:
            route.unanswered.pop(control, None)
            route.chance_failures += control.failures
            self.failing -= control.failures

    async def _recall(self, route: Route) -> None:
        if route.control is None and (row := await self._earlier_reply(route.spec)):
            route.learn(Request.of(row.role, row.system, row.user), row.as_reply())
            route.provider.resolved = row.model

    async def _send(self, route: Route, call: ModelCall, unless: Callable[[], bool] = lambda: False) -> Reply | None:
        """One attempt. None if things changed while it waited for its slot, so that it wasn't made."""
        call.request = request = route.provider.with_room(call.request)
        meter, worst, underestimates = self._meter, route.worst(call.request), route.underestimates
        await meter.enter(worst)
        try:
            is_outdated = route.underestimates != underestimates or route.provider.with_room(request) is not request
            if meter.halted.is_set() or unless() or is_outdated:
                meter.charge(worst, NOTHING)
                return None
            sent_at = time.monotonic()
            call.sent_at, route.unanswered[call] = call.sent_at or sent_at, None
            try:
                reply = await route.provider.complete(call.request, call.origin)
            except BaseException as error:
                lost = worst if getattr(error, "maybe_billed", True) else NOTHING
                meter.charge(worst, lost)
                meter.outbox.uncertain += lost
                if isinstance(error, Outage):
                    await self._back_off(route, call, error, sent_at)
                raise
            self._settle(route, call, reply, worst, sent_at)
            # The slot is held until the commit, so a crash can lose no more calls than the concurrency.
            await meter.commit()
            return reply
        finally:
            meter.leave()

    def _settle(self, route: Route, call: ModelCall, reply: Reply, worst: Amount, sent_at: float) -> None:
        cost = Amount(tokens=reply.tokens) if reply.cost is None else Amount(reply.cost)
        self._meter.charge(worst, cost)
        outbox = self._meter.outbox
        outbox.spent += cost
        outbox.tokens += reply.tokens
        outbox.cache_saving += reply.cache_saving
        outbox.flex_saving += reply.flex_saving
        outbox.successes += 1
        call.keep(reply)
        route.learn(call.request, reply)
        route.underestimates += not worst.covers(cost)
        route.successes += 1
        route.chance_failures += call.failures
        route.failures_in_a_row = route.probes = 0
        route.up_since, self._answered_at = max(route.up_since, sent_at), time.monotonic()

    async def _back_off(self, route: Route, call: ModelCall, outage: Outage, sent_at: float) -> None:
        meter = self._meter
        self.failing += not call.failures
        call.failures, call.failed_at, call.last_error = call.failures + 1, time.monotonic(), str(outage)
        route.failures_in_a_row += 1
        # Calls that left before the last slowdown say nothing about the new rate.
        if outage.kind == "rate-limit" and sent_at > self._slowed_at:
            self._slowed_at, meter.outbox.rate_limited = call.failed_at, True
        meter.has_news.set()
        asked = outage.retry_at - time.time() if outage.retry_at else 0.0
        if asked > LONGEST_DELAY or not (outage.is_passing or outage.kind == "rejected"):
            meter.halt(outage_pause(outage))
        doublings = min(max(min(call.failures - 1, 3), route.probes), 10)
        backoff = min(FIRST_BACKOFF * 2**doublings, LONGEST_BACKOFF) * random.uniform(0.75, 1.25)
        await self._rest(max(backoff, asked))

    async def run_program(self, problem: str, attempt: Attempt) -> Outcome:
        """Raises `RequestRejected` if an outage keeps striking this problem alone."""
        failed_at: list[float] = []
        while True:
            try:
                return await self._run_once(problem, attempt)
            except ProgramOutage as outage:
                failed_at.append(time.monotonic())
                if not outage.is_passing:
                    raise
                if len(failed_at) == LEAST_ATTEMPTS:
                    cause = f"The program failed {LEAST_ATTEMPTS} times on {problem}"
                    if outage.kind in MAYBE_OWN_FAULT and self._program_up_since > failed_at[0]:
                        raise RequestRejected(f"{cause}, while other cases succeeded. {outage}") from None
                    raise Outage(outage.kind, f"{cause}. {outage}") from None
                self._meter.outbox.rate_limited |= outage.kind == "rate-limit" and len(failed_at) == 1
            await self._rest(min(FIRST_BACKOFF * 2 ** len(failed_at), LONGEST_BACKOFF))

    async def _rest(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._meter.halted.wait(), seconds)

    async def _run_once(self, problem: str, attempt: Attempt) -> Outcome:
        """Its bill is committed with the trial's result. Until then the lease's reservation covers it."""
        worst, bill = await self._enter_at_dearest(), ProgramBill()
        started = time.monotonic()
        try:
            with self._running(problem):
                outcome = await attempt()
            bill = ProgramBill(outcome.cost, outcome.tokens, outcome.status != RUNTIME_ERROR)
            self._meter.outbox.successes += 1
            if bill.ran_to_its_end:
                self._program_up_since = max(self._program_up_since, started)
            return outcome
        except ProgramOutage as outage:
            bill = ProgramBill(outage.cost, outage.tokens)
            raise
        finally:
            cost = Amount(worst.cost, bill.tokens) if bill.cost is None else Amount(bill.cost)
            if cost.cost > 2 * self._dearest_run.cost:
                self._meter.narrow()
            self.note_program_cost(cost)
            self._meter.outbox.program_bills.append(bill)
            self._meter.charge(worst, cost)
            self._meter.leave()

    async def _enter_at_dearest(self) -> Amount:
        """A dearer trial may end while this one waits for its slot, and then it waits again for that much money."""
        while True:
            await self._meter.enter(worst := self._dearest_run)
            if worst.covers(self._dearest_run) and not self._has_overdue_run():
                return worst
            self._meter.charge(worst, NOTHING)
            self._meter.leave()
            await self._runs_ending_while(self._has_overdue_run)

    async def wait_for_company(self) -> None:
        """Runs that started together end close together, and one commit can then serve them all."""
        if self._meter.outbox.program_bills:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(COMPANY_SHARE * self._last_run, LONGEST_FOR_COMPANY)):
                    await self._runs_ending_while(lambda: bool(self._programs))

    async def _runs_ending_while(self, condition: Callable[[], bool]) -> None:
        while condition():
            self._program_ended.clear()
            await self._program_ended.wait()

    def _has_overdue_run(self) -> bool:
        """Dear trials tend to be slow. Unless the rest wait for the first one's cost, such trials fill every slot."""
        if not (self.program_may_be_paid and self._programs):
            return False
        _, started = next(iter(self._programs.values()))
        return time.monotonic() - started > OVERDUE * self._longest_run

    def note_program_cost(self, cost: Amount) -> None:
        self._dearest_run = self._dearest_run.at_least(cost)

    @contextmanager
    def _running(self, problem: str) -> Iterator[None]:
        key = object()
        self._programs[key] = problem, time.monotonic()
        try:
            yield
        finally:
            _, started = self._programs.pop(key)
            self._answered_at = time.monotonic()
            self._last_run = self._answered_at - started
            self._longest_run = max(self._longest_run, self._last_run)
            self._program_ended.set()
