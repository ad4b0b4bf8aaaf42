"""Running one claimed trial to a result. No way out of here loses it: it ends done, or goes back to pending."""

import math
import time
import traceback
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache, partial

from experiments.checks.judge import JUDGE
from experiments.metric import ALWAYS_RECORDED, Metric
from experiments.models import StoredReply, Work
from experiments.models.experiments import as_metrics
from experiments.models.work import CHANGED, Halted
from experiments.pipelines.base import RUNTIME_ERROR, Attempt, Outcome, TrialInput
from experiments.pipelines.grading import UNGRADED, ungraded
from experiments.pipelines.registry import pipeline_for
from experiments.providers.base import Origin, Outage, Reply, Request, RequestRejected
from experiments.runner.calls import Calls, ModelCall, Route, outage_pause
from experiments.runner.exchange import Claim, TrialResult
from experiments.runner.meter import Meter
from experiments.text import storable

MAX_ERROR = 4000
SPENDING = (*ALWAYS_RECORDED, "mtok")
QUICK_SECONDS = 0.05
QUICK_TRIALS_PER_SLOT = 8
CHECKING_SHARE = 0.01  # Of the time, at most, goes to seeing whether the user's program has changed.


class Asker:
    """The model calls of one trial or optimizer step. A reply that was paid for before a crash is not bought again."""

    def __init__(
        self,
        calls: Calls,
        meter: Meter,
        specs: Mapping[str, str],
        origin: Origin,
        stored: Mapping[str, StoredReply],
        owner: Mapping[str, int],
        prefix: str = "",
    ) -> None:
        self._calls, self._meter, self._specs, self._origin = calls, meter, specs, origin
        self._stored, self._owner, self._prefix = stored, owner, prefix
        self.paid_for: list[Reply] = []
        self.answers: list[
            Reply
        ] = []  # What production would get too: no judge's reply, and none that was asked again.
        self.resolved_models: dict[str, str] = {}
        self.addresses: dict[str, str] = {}

    async def __call__(self, position: str, request: Request) -> Reply:
        route = self._calls.route(self._specs[request.role])
        position, request = self._prefix + position, route.provider.sized(request)
        reply = await self._reply(route, position, request)
        while roomier := route.provider.roomier(request, reply):
            position, request = f"{position}/more-room", roomier
            reply = await self._reply(route, position, request)
        if request.role != JUDGE:
            self.answers.append(reply)
        return reply

    async def _reply(self, route: Route, position: str, request: Request) -> Reply:
        def keep(reply: Reply) -> None:
            self._meter.outbox.replies.append(StoredReply.of(request, reply, position=position, **self._owner))

        row = self._stored.get(position)
        if row is not None and row.answers(request):
            reply = row.as_reply()
        else:
            origin = replace(self._origin, seed=f"{self._origin.seed}/{position}")
            reply = await self._calls.ask(route, ModelCall(request, origin, keep))
            self.addresses[route.spec] = route.address
        self.paid_for.append(reply)
        self.resolved_models[route.spec] = reply.model
        return reply


class Trials:
    def __init__(self, work: Work, meter: Meter, calls: Calls) -> None:
        self._identity = work.identity
        self._pipeline = work.experiment.pipeline
        self._pipeline_for = cache(partial(pipeline_for, usual=self._pipeline))
        self._runs_users_program = work.experiment.runs_users_program
        self._billing = work.experiment.billing
        self._weights = as_metrics(work.weights)
        self._meter, self._calls = meter, calls
        self._next_check = 0.0
        self.wanted_per_slot = 1 if self._runs_users_program else 2

    def check_program(self) -> None:
        if (started := time.monotonic()) < self._next_check:
            return
        if self._pipeline.identity() != self._identity:
            self._meter.halt(CHANGED)
            raise Halted
        self._next_check = started + (time.monotonic() - started) / CHECKING_SHARE

    async def run(self, claim: Claim) -> None:
        problem = claim.problem
        origin = Origin(f"{claim.setup_digest}/{claim.problem_digest}/{claim.seed}", problem.name, problem.data)
        models = {**claim.setup.models, **self._pipeline.grader.models}
        ask = Asker(self._calls, self._meter, models, origin, claim.replies, {"trial_id": claim.id})

        ran: Outcome | None = None

        async def pay(attempt: Attempt) -> Outcome:
            nonlocal ran
            ran = await self._calls.run_program(problem.name, attempt)
            # A claim and a commit cost more than such a trial does, and a crash that loses a few loses no money.
            is_trifling = ran.cost == 0 and (ran.seconds or 0.0) < QUICK_SECONDS and not self._pipeline.grader.judges
            self.wanted_per_slot = QUICK_TRIALS_PER_SLOT if is_trifling else 1
            return ran

        trial = TrialInput(claim.id, problem, claim.seed, claim.setup, ask, pay=pay, billing=self._billing)
        if self._runs_users_program:
            self.check_program()
        try:
            outcome = await self._pipeline_for(claim.setup.checkout).run(trial)
        except (Halted, Outage) as stop:
            if isinstance(stop, Outage):
                self._meter.halt(outage_pause(stop))
            if ran is None:
                return
            outcome = ungraded(ran)
        except RequestRejected as error:
            outcome = Outcome(RUNTIME_ERROR, {}, trial.trace, error=str(error))
        except Exception as error:
            cause = "".join(traceback.format_exception_only(error)).strip()
            outcome = Outcome(RUNTIME_ERROR, {}, trial.trace, error=cause)
        self._meter.outbox.results.append(_result(claim.id, outcome, ask, self._weights))


def _result(trial_id: int, outcome: Outcome, ask: Asker, weights: Mapping[str, Metric]) -> TrialResult:
    metrics = {"latency": (outcome.seconds or 0.0) + sum(reply.seconds for reply in ask.answers)}
    if (full_cost := _total([outcome.cost, *(reply.full_cost for reply in ask.answers)])) is not None:
        metrics["cost"] = full_cost
    metrics = {**metrics, **outcome.metrics}
    error = outcome.error if outcome.status in (RUNTIME_ERROR, UNGRADED) else _unusable(metrics, weights)
    crashed = outcome.status == RUNTIME_ERROR or bool(error)
    return TrialResult(
        trial_id=trial_id,
        status=RUNTIME_ERROR if crashed else outcome.status,
        metrics={} if crashed else storable(metrics),
        trace=outcome.trace,
        error=storable(error or outcome.error)[:MAX_ERROR],
        diagnoses=storable([asdict(diagnosis) for diagnosis in outcome.diagnoses]),
        resolved_models=ask.resolved_models | ({"program": storable(outcome.model)} if outcome.model else {}),
        addresses=ask.addresses,
        tokens=outcome.tokens + sum(reply.tokens for reply in ask.paid_for),
        cost=_total([outcome.cost, *(reply.cost for reply in ask.paid_for)]),
        grade_columns=outcome.grade_columns,
    )


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(cost or 0.0 for cost in costs)


def _unusable(metrics: Mapping[str, float], weights: Mapping[str, Metric]) -> str:
    """A metric that is absent is skipped for this problem, as long as another says how the trial went."""
    weighted = [name for name, metric in weights.items() if metric.is_gated]
    needed = [name for name in weighted if name not in SPENDING] or weighted
    if not any(name in metrics for name in needed):
        return f"The trial reported no metric {' or '.join(map(repr, needed))}, which the score needs."
    if broken := [name for name, value in metrics.items() if not math.isfinite(value)]:
        return f"The metric {', '.join(broken)} isn't a finite number."
    return ""
