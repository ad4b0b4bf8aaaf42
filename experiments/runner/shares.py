"""How the limits of a piece of work are divided between the processes that work on it."""

import math
from collections.abc import Sequence

from django.db import connection
from django.db.models import F

from experiments.models import Lease, Work
from experiments.models.work import PauseReason
from experiments.runner.messages import NOTHING, Amount, Needs, Outbox

SLOTS_LOCK = 0x4B49_4249


def all_leases() -> list[Lease]:
    return list(Lease.objects.annotate(limit=F("work__concurrency")))


def adjust_throttle(work: Work, outbox: Outbox) -> None:
    """Halve on a rate limit; win back one slot for each full round of successes."""
    if outbox.rate_limited:
        work.throttle = max(work.throttle / 2, 1 / work.concurrency)
    else:
        work.throttle = min(1.0, work.throttle + outbox.successes / (work.throttle * work.concurrency**2))


def grant_slots(work: Work, lease: Lease, others: Sequence[Lease], wanted: int) -> int:
    slots = _slots(work, lease, others, wanted)
    if slots > lease.slots:
        lock_slots()
        return _slots(work, lease, [other for other in all_leases() if other != lease], wanted)
    return slots


def _slots(work: Work, lease: Lease, others: Sequence[Lease], wanted: int) -> int:
    same_work = [other for other in others if other.work_id == work.pk]
    slots = _fair_share(max(1, round(work.concurrency * work.throttle)), wanted, lease, same_work)
    for provider in lease.providers:
        same_provider = [other for other in others if provider in other.providers]
        limit = max([work.concurrency, *(vars(other)["limit"] for other in same_provider)])
        slots = min(slots, _fair_share(limit, wanted, lease, same_provider))
    return slots


def _fair_share(limit: int, wanted: int, lease: Lease, others: Sequence[Lease]) -> int:
    """Equal shares, the modest served first so that what they leave is used; never more than is free now."""
    queue = sorted([(wanted, lease.pk), *((other.slots_wanted, other.pk) for other in others)])
    left = limit
    for place, (want, holder) in enumerate(queue):
        share = min(want, math.ceil(left / (len(queue) - place)))
        if holder == lease.pk:
            break
        left -= share
    return max(0, min(share, limit - sum(other.slots for other in others)))


def _unspent(work: Work) -> Amount:
    return Amount(work.budget - work.cost, work.max_tokens - work.unpriced_tokens).at_least(NOTHING)


def grant_money(work: Work, others: Sequence[Lease], needs: Needs) -> Amount:
    rivals = [other for other in others if other.work_id == work.pk]
    reserved = sum((Amount(other.reserved_cost, other.reserved_tokens) for other in rivals), needs.holding)
    free = (_unspent(work) - reserved).at_least(NOTHING)
    need = needs.stuck_on or NOTHING
    if not free.covers(need):
        return NOTHING
    return needs.more.at_most(free * (1 / (len(rivals) + 1))).at_least(need)


def limit_reached(work: Work, needs: Needs) -> PauseReason | None:
    """A call is made only if its worst case fits, so a limit is reached a little before it is spent."""
    if needs.stuck_on is None or needs.calls_in_flight:
        return None
    unspent = _unspent(work)
    if not unspent.covers(Amount(cost=needs.stuck_on.cost)):
        return PauseReason(
            Work.Pause.LIMIT,
            f"${work.cost:,.4f} of the ${work.budget:,g} budget is spent, and the next call could cost "
            f"${needs.stuck_on.cost:,.4f}. Raise the budget to go on.",
        )
    if not unspent.covers(needs.stuck_on):
        return PauseReason(
            Work.Pause.LIMIT,
            f"The model's price is unknown, and {work.unpriced_tokens:,} of the {work.max_tokens:,} tokens allowed "
            "are spent. Raise the token limit to go on.",
        )
    return None


def lock_slots() -> None:
    """Slots are shared between pieces of work, so no one row guards them. SQLite has one writer anyway."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [SLOTS_LOCK])
