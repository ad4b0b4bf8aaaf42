"""How the limits of a piece of work are divided between the processes that work on it, and when one is reached."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from django.db import connection
from django.db.models import F, QuerySet

from experiments.digest import digest
from experiments.models import Lease, Work
from experiments.models.work import DEFAULT_UNPRICED_TRIALS, PauseReason

ROUNDING = 1e-9
SLOTS_LOCK = 0x4B49_4249
COSTS_SEEN_PER_SLOT = 3
# A trial that is dearer than all before it may cost this much. Slots that the budget doesn't cover at that price open
# so slowly that a kind of trial that hasn't been seen yet is unlikely to be in two of them.
DEAR_SURPRISE = 3.0
COSTS_SEEN_PER_UNCOVERED_SLOT = 20


@dataclass(frozen=True, slots=True)
class Amount:
    """Dollars, and tokens whose price is unknown. Each has its own limit."""

    cost: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.cost + other.cost, self.tokens + other.tokens)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.cost - other.cost, self.tokens - other.tokens)

    def __mul__(self, factor: float) -> "Amount":
        return Amount(self.cost * factor, int(self.tokens * factor))

    def covers(self, other: "Amount") -> bool:
        return self.cost + ROUNDING >= other.cost and self.tokens >= other.tokens

    def at_most(self, other: "Amount") -> "Amount":
        return Amount(min(self.cost, other.cost), min(self.tokens, other.tokens))

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(max(self.cost, other.cost), max(self.tokens, other.tokens))


NOTHING = Amount()


@dataclass(frozen=True)
class Needs:
    """What a runner holds of the limits, and what more it could use."""

    holding: Amount = NOTHING
    more: Amount = NOTHING
    stuck_on: Amount | None = None  # The next call, if it waits for money.
    calls_in_flight: int = 0
    slots_held: int = 0
    slots_wanted: int = 0
    trials_held: int = 0
    trials_failing: int = 0  # Their calls are being retried.
    trials_per_slot: int = 0
    can_plan: bool = False
    waiting_for: str = ""


def all_leases() -> QuerySet[Lease]:
    return Lease.objects.annotate(limit=F("work__concurrency"))


def adjust_throttle(work: Work, successes: int, *, rate_limited: bool) -> None:
    """Halve on a rate limit; win back one slot for each full round of successes."""
    if rate_limited:
        work.throttle = max(work.throttle / 2, 1 / work.concurrency)
    else:
        work.throttle = min(1.0, work.throttle + successes / (work.throttle * work.concurrency**2))


def calls_at_once(work: Work, *, runs_users_program: bool, dearest_earlier: float = 0.0) -> int:
    """A program's cost is known only afterwards, so its trials start one at a time and widen as costs are seen."""
    most = max(1, round(work.concurrency * work.throttle))
    if not runs_users_program:
        return most
    if not may_be_paid(work):
        return max(1, min(most, work.costs_seen))
    unspent, seen = _unspent(work).cost, work.costs_seen
    if dearest := max(work.dearest_trial or 0.0, dearest_earlier):
        most = int(min(most, unspent / (2 * dearest)))  # Each could cost twice that before it counts as a surprise.
    trusted = 1 + max(unspent // DEAR_SURPRISE, seen // COSTS_SEEN_PER_UNCOVERED_SLOT)
    return max(1, int(min(most, trusted, 1 + seen // COSTS_SEEN_PER_SLOT)))


def may_be_paid(work: Work) -> bool:
    """Of the user's program. One that has been free so far is doubted only by someone who names a budget."""
    return bool(work.dearest_trial or (work.dearest_trial == 0 and "budget" in work.limits_given))


def grant_slots(work: Work, most: int, lease: Lease, others: Sequence[Lease]) -> int:
    slots = _slots(work, most, lease, others)
    if slots <= lease.slots or connection.vendor != "postgresql":
        return slots
    # Slots are shared between pieces of work, so no one row guards them. SQLite has one writer anyway.
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [SLOTS_LOCK])
    return _slots(work, most, lease, [other for other in all_leases() if other != lease])


def _slots(work: Work, most: int, lease: Lease, others: Sequence[Lease]) -> int:
    slots = _fair_share(most, lease, [other for other in others if other.work_id == work.pk])
    for provider in lease.providers:
        same_provider = [other for other in others if provider in other.providers]
        limit = max([work.concurrency, *(vars(other)["limit"] for other in same_provider)])
        slots = min(slots, _fair_share(limit, lease, same_provider))
    return slots


def _fair_share(limit: int, lease: Lease, others: Sequence[Lease]) -> int:
    """Equal shares, the modest served first so that what they leave is used; never more than is free now."""
    queue = sorted((each.slots_wanted, each.pk) for each in (lease, *others))
    left = limit
    for place, (want, holder) in enumerate(queue):
        share = min(want, math.ceil(left / (len(queue) - place)))
        if holder == lease.pk:
            break
        left -= share
    return max(0, min(share, limit - sum(other.slots for other in others)))


def _unspent(work: Work) -> Amount:
    spent = Amount(work.committed_cost, work.unpriced_tokens + work.uncertain_tokens)
    return (Amount(work.budget, work.max_tokens) - spent).at_least(NOTHING)


def grant_money(work: Work, others: Sequence[Lease], needs: Needs) -> Amount:
    rivals = [other for other in others if other.work_id == work.pk]
    reserved = sum((Amount(other.reserved_cost, other.reserved_tokens) for other in rivals), needs.holding)
    free = (_unspent(work) - reserved).at_least(NOTHING)
    need = needs.stuck_on or NOTHING
    if not free.covers(need):
        return NOTHING
    return needs.more.at_most(free * (1 / (len(rivals) + 1))).at_least(need)


def trials_allowed(work: Work, *, runs_users_program: bool) -> int | None:
    """How many more trials may finish before the work pauses, where that is limited."""
    if work.max_trials is not None:
        return work.max_trials - work.trials_done
    return DEFAULT_UNPRICED_TRIALS - work.unpriced_trials if runs_users_program and not work.dearest_trial else None


def limit_reached(work: Work, needs: Needs, allowed: int | None) -> PauseReason | None:
    message = _money_is_short(work, needs)
    if work.trials_outstanding:
        message = _cost_is_hidden(work) or _trials_are_used_up(work, allowed) or message
    return PauseReason(Work.Pause.LIMIT, message) if message else None


def remember_call(work: Work, needs: Needs) -> None:
    work.unaffordable_call = asdict(needs.stuck_on) | {"prices": _prices(work)} if needs.stuck_on else None


def still_at_limit(work: Work) -> str:
    """Why the work would pause again before it did anything, or nothing."""
    last = work.unaffordable_call
    if last and last["prices"] == _prices(work):
        next_call = Amount(last["cost"], last["tokens"])
    else:  # The least that one could cost.
        next_call = Amount(2 * ROUNDING * bool(work.committed_cost), bool(work.unpriced_tokens))
    allowed = trials_allowed(work, runs_users_program=work.experiment.runs_users_program)
    pause = limit_reached(work, Needs(stuck_on=next_call), allowed)
    return pause.message if pause else ""


def _prices(work: Work) -> str:
    return digest([work.experiment.prices, work.experiment.flex])


def _trials_are_used_up(work: Work, allowed: int | None) -> str:
    if allowed is None or allowed > 0:
        return ""
    if work.max_trials is not None:
        return f"The limit of {work.max_trials:,} trials is reached. Raise the trial limit to go on."
    return (
        f"The program reports no cost, and has been run {work.unpriced_trials:,} times. Raise the trial limit to go "
        "on. To avoid this pause in future, have it report `usage`, or write `cost = 0` in the experiment file if it "
        "is free."
    )


def _cost_is_hidden(work: Work) -> str:
    """For what only the first trial can show. `services.limits` refuses the rest before the work starts."""
    if "budget" not in work.limits_given:
        return ""
    cannot = f"The ${work.budget:,g} budget can't be kept, because"
    if work.unpriced_tokens and "max_tokens" not in work.limits_given:
        return (
            f"{cannot} the price of the model that answered is unknown. Give it under [prices] in the experiment "
            "file and start again, or set a token limit to go on."
        )
    if work.costs_seen and work.dearest_trial is None and work.unpriced_trials and work.max_trials is None:
        return (
            f"{cannot} the program reports no cost. Have it report `usage` or `cost`, or state its dollars a trial in "
            "the experiment file (`cost = 0` if it is free). Or set a trial limit to go on."
        )
    return ""


def _money_is_short(work: Work, needs: Needs) -> str:
    """A call is made only if its worst case fits, so a limit is reached a little before it is spent."""
    if needs.stuck_on is None or needs.calls_in_flight:
        return ""
    unspent = _unspent(work)
    if not unspent.covers(Amount(cost=needs.stuck_on.cost)):
        uncertain = f", up to ${work.uncertain_cost:,.4f} more may have been billed" if work.uncertain_cost else ""
        then = f", and the next call could cost ${needs.stuck_on.cost:,.4f}" if unspent.cost else ""
        return (
            f"${work.cost:,.4f} of the ${work.budget:,g} budget is spent{uncertain}{then}. Raise the budget to go on."
        )
    if not unspent.covers(needs.stuck_on):
        uncertain = f" Up to {work.uncertain_tokens:,} more may have been billed." if work.uncertain_tokens else ""
        return (
            f"The model's price is unknown, and {work.unpriced_tokens:,} of the {work.max_tokens:,} tokens allowed "
            f"are spent.{uncertain} Raise the token limit to go on."
        )
    return ""
