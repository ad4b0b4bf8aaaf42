"""A runner's one transaction: commit what happened, renew the lease, and take more to do."""

from dataclasses import dataclass, replace

from django.db import transaction

from experiments.models import Lease, Trial, Work
from experiments.runner import claims, shares
from experiments.runner.messages import Grant, Needs, Outbox

STOP = Grant(running=False)


@dataclass(frozen=True)
class Ledger:
    lease: Lease
    runs_users_program: bool
    only_trial: int | None

    @transaction.atomic
    def exchange(self, beat: int, outbox: Outbox, needs: Needs) -> Grant:
        """Safe to repeat with the same `beat`, for when a connection broke and the commit's fate is unknown."""
        work = self.lease.lock_work()
        leases = shares.all_leases()
        lease = next((lease for lease in leases if lease.pk == self.lease.pk), None)
        if lease is not None and lease.beat >= beat:
            return STOP
        before = dict(vars(work))
        _record(work, lease, outbox)
        grant = STOP
        if lease is not None:
            if work.state == Work.State.RUNNING:
                grant = self._grant(work, lease, [other for other in leases if other is not lease], needs)
            held = needs.holding + grant.money
            Lease.objects.filter(pk=lease.pk).update(
                beat=beat,
                planning=grant.plan or (lease.planning and not needs.can_plan),
                slots=max(grant.slots, needs.slots_held),
                slots_wanted=lease.slots_wanted if grant.running else 0,
                reserved_cost=held.cost,
                reserved_tokens=held.tokens,
            )
        work.save(update_fields=[name for name, value in vars(work).items() if before[name] != value])
        return grant

    def _grant(self, work: Work, lease: Lease, others: list[Lease], needs: Needs) -> Grant:
        trials = Trial.objects.filter(work=work)
        pending = trials.filter(state=Trial.State.PENDING)
        outstanding = work.trials_outstanding
        allowed = claims.trials_allowed(work, runs_users_program=self.runs_users_program)
        pause = shares.limit_reached(work, needs)
        if allowed is not None and allowed <= 0 < outstanding:
            pause = claims.trial_limit_pause(work)
        if pause:
            work.pause_for(pause)
            return STOP

        claimable = outstanding
        if allowed is not None and allowed < outstanding:
            claimable = allowed - trials.filter(state=Trial.State.LEASED).count()
        if self.only_trial is not None and not (needs.trials_held or pending.filter(pk=self.only_trial).exists()):
            return STOP
        others_plan = any(other.planning for other in others if other.work_id == work.pk)
        has_use = (needs.trials_held or (claimable > 0 and pending.exists())) if outstanding else not others_plan
        lease.slots_wanted = needs.slots_wanted if has_use else 0
        slots = shares.grant_slots(work, lease, others, lease.slots_wanted)
        room = min(claimable, slots * needs.trials_per_slot - needs.trials_held)

        grant = Grant(running=True, slots=slots, money=shares.grant_money(work, others, needs))
        if not outstanding:
            return replace(grant, plan=needs.can_plan and not others_plan)
        # Calls wait for this transaction, so spare trials are claimed seldom and in bulk.
        if room <= 0 or (needs.trials_held > slots and 2 * room < slots and room < claimable):
            return grant
        if self.only_trial is not None:
            return replace(grant, claims=claims.claim(pending.filter(pk=self.only_trial), lease, 1))
        claimed = claims.claim(pending.filter(workers_lost__lt=claims.LOSSES_BEFORE_RETRY_ALONE), lease, room)
        if claimed or needs.trials_held:
            return replace(grant, claims=claimed)
        return replace(grant, suspect=pending.values_list("id", flat=True).first())


def _record(work: Work, lease: Lease | None, outbox: Outbox) -> None:
    """What was paid for is kept and counted even if the lease has passed on; results are not."""
    claims.store_replies(outbox.replies, overwrite=lease is not None)
    work.cost += outbox.spent.cost
    work.tokens += outbox.tokens
    work.unpriced_tokens += outbox.spent.tokens
    work.unpriced_trials += outbox.unpriced_trials
    if lease is None:
        return
    results = outbox.results
    if results and work.trials_cancelled:  # Nothing else takes a trial from a lease that still stands.
        still_ours = set(Trial.objects.filter(lease=lease).values_list("id", flat=True))
        results = [result for result in results if result.trial_id in still_ours]
    claims.store_results(work, results)
    shares.adjust_throttle(work, outbox)
    if outbox.successes:
        work.outages_in_a_row = 0
    if outbox.pause:
        work.pause_for(outbox.pause)
