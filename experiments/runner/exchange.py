"""A runner's one transaction: commit what happened, renew the lease, and claim more trials."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, cast

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from experiments.models import Lease, StoredReply, Trace, Trial, Version, Work
from experiments.models.bulk import CompiledQuery, insert_rows, update_row
from experiments.models.work import PauseReason
from experiments.pipelines.base import RUNTIME_ERROR, GradeColumns
from experiments.pipelines.prompts import Setup
from experiments.planning.roster import setup_digest
from experiments.problems.problem import ProblemSpec, Split
from experiments.runner import limits
from experiments.runner.limits import NOTHING, Amount, Needs
from experiments.text import storable_json

LOSSES_BEFORE_ISOLATION = 3
# While the first trials all fail, so many more are tried from all over the plan, in case they were the odd ones.
SECOND_OPINIONS = 8
RECENT_TRIALS = 5000
SCATTERED = F("id") * 2654435761 % 2**32


@dataclass(frozen=True, slots=True)
class Claim:
    id: int
    seed: int
    problem: ProblemSpec
    problem_digest: str
    setup: Setup
    setup_digest: str
    replies: dict[str, StoredReply]


@dataclass(frozen=True, slots=True)
class TrialResult:
    trial_id: int
    status: str
    metrics: dict[str, float] = field(default_factory=dict)
    trace: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    diagnoses: list[dict[str, str]] = field(default_factory=list)
    resolved_models: dict[str, str] = field(default_factory=dict)
    addresses: dict[str, str] = field(default_factory=dict)
    tokens: int = 0
    cost: float | None = 0.0
    grade_columns: GradeColumns = field(default_factory=GradeColumns)


@dataclass(frozen=True, slots=True)
class ProgramBill:
    """What one run of the user's program said that it had spent."""

    cost: float | None = None
    tokens: int = 0
    ran_to_its_end: bool = False


@dataclass
class Outbox:
    """What has happened since the last commit."""

    replies: list[StoredReply] = field(default_factory=list)
    results: list[TrialResult] = field(default_factory=list)
    program_bills: list[ProgramBill] = field(default_factory=list)
    spent: Amount = NOTHING
    uncertain: Amount = NOTHING  # The worst case of calls that brought no reply, and may have been billed.
    tokens: int = 0
    cache_saving: float = 0.0
    flex_saving: float = 0.0
    successes: int = 0
    rate_limited: bool = False
    pause: PauseReason | None = None


@dataclass(frozen=True)
class Grant:
    running: bool
    slots: int = 0
    money: Amount = NOTHING
    dearest_trial: float = 0.0
    may_be_paid: bool = False
    claims: list[Claim] = field(default_factory=list)
    suspect: int | None = None  # A trial to retry in isolation.
    plan: bool = False  # No trial is left to run, and it falls to this runner to say what comes next.


STOP = Grant(running=False)


class Exchange:
    """Runs on the database's thread."""

    def __init__(self, lease: Lease, runs_users_program: bool, only_trial: int | None) -> None:
        self.lease, self.runs_users_program, self.only_trial = lease, runs_users_program, only_trial
        self._pending = Trial.objects.filter(work=lease.work_id, state=Trial.State.PENDING)
        self._versions: dict[int, Version] = {}
        self._setups: dict[tuple[int, str], tuple[Setup, str]] = {}
        self._next = lru_cache(maxsize=256)(lambda count: CompiledQuery(self._claimable.order_by("id")[:count]))
        self._order: list[int] = []  # Trials that were pending, the next one last.

    @cached_property
    def _leases(self) -> CompiledQuery[Lease]:
        return CompiledQuery(limits.all_leases())

    @cached_property
    def _any_pending(self) -> CompiledQuery[Trial]:
        return CompiledQuery(self._pending.order_by().values_list("id")[:1])

    @cached_property
    def _dearest_earlier(self) -> float:
        """The experiment's latest trials may have met a kind of case that this work has yet to."""
        trials = Trial.objects.filter(experiment=self.lease.work.experiment_id, cost__gt=0).order_by("-id")
        return max(filter(None, trials.values_list("cost", flat=True)[:RECENT_TRIALS]), default=0.0)

    @transaction.atomic
    def make(self, beat: int, outbox: Outbox, needs: Needs) -> Grant:
        """Safe to repeat with the same `beat`, for when a connection broke and the commit's fate is unknown."""
        work = self.lease.lock_work()
        leases = self._leases.instances()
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
            renewed = {
                "beat": beat,
                "planning": grant.plan or (lease.planning and not needs.can_plan),
                "slots": max(grant.slots, needs.slots_held),
                "slots_wanted": lease.slots_wanted if grant.running else 0,
                "reserved_cost": held.cost,
                "reserved_tokens": held.tokens,
                "waiting_for": needs.waiting_for,
            }
            update_row(lease, renewed)
        update_row(work, {name: value for name, value in vars(work).items() if before[name] != value})
        return grant

    def _grant(self, work: Work, lease: Lease, others: list[Lease], needs: Needs) -> Grant:
        pending = self._pending
        outstanding = work.trials_outstanding
        allowed = limits.trials_allowed(work, runs_users_program=self.runs_users_program)
        if pause := limits.limit_reached(work, needs, allowed):
            work.pause_for(pause)
            limits.remember_call(work, needs)
            return STOP
        if self.only_trial is not None and not (needs.trials_held or pending.filter(pk=self.only_trial).exists()):
            return STOP

        if work.has_only_crashes:
            first_claims = 1 if self.runs_users_program else 2 * work.concurrency
            chances = max(0, first_claims + SECOND_OPINIONS - work.trials_done)
            allowed = chances if allowed is None else min(allowed, chances)
        claimable = outstanding
        if allowed is not None and allowed < outstanding:
            leased = Trial.objects.filter(work=work, state=Trial.State.LEASED).count()
            claimable = allowed - leased
            outstanding = max(allowed, leased)

        others_plan = any(other.planning for other in others if other.work_id == work.pk)
        has_use = (
            (needs.trials_held or (claimable > 0 and self._any_pending.rows())) if outstanding else not others_plan
        )
        lease.slots_wanted = needs.slots_wanted if has_use else 0
        earlier = self._dearest_earlier if work.dearest_trial is not None else 0.0
        most = limits.calls_at_once(work, runs_users_program=self.runs_users_program, dearest_earlier=earlier)
        slots = limits.grant_slots(work, most, lease, others)
        money = limits.grant_money(work, others, needs)
        grant = Grant(True, slots, money, work.dearest_trial or 0.0, limits.may_be_paid(work))
        if not outstanding:
            return replace(grant, plan=needs.can_plan and not others_plan)

        active = needs.trials_held - min(needs.trials_failing, SECOND_OPINIONS)
        room = min(claimable, slots * needs.trials_per_slot - active) if slots and needs.trials_per_slot else 0
        # Calls wait for this transaction, so spare trials are claimed seldom and in bulk.
        if room <= 0 or (active > slots and 2 * room < slots and room < claimable and not needs.trials_failing):
            return grant
        if self.only_trial is not None:
            return replace(grant, claims=self._claim(self._by_id.rows(self.only_trial)))
        claims = self._claim(self._scattered(room) if _wants_a_fair_sample(work, needs) else self._next(room).rows())
        if claims or needs.trials_held:
            return replace(grant, claims=claims)
        return replace(grant, suspect=pending.values_list("id", flat=True).first())

    @cached_property
    def _claimable(self) -> QuerySet[Trial, Any]:
        trials = self._pending if self.only_trial else self._pending.filter(workers_lost__lt=LOSSES_BEFORE_ISOLATION)
        trials = trials.annotate(has_replies=Exists(StoredReply.objects.filter(trial=OuterRef("pk"))))
        problem = ("revision__problem__name", "revision__data", "revision__category", "revision__split")
        return trials.values_list("id", "seed", "version_id", "revision__digest", *problem, "has_replies")

    @cached_property
    def _by_id(self) -> CompiledQuery[Trial]:
        return CompiledQuery(self._claimable.filter(pk=1))

    def _scattered(self, count: int) -> list[Any]:
        """The order is worked out once, since that reads every pending trial."""
        rows: list[Any] = []
        while not rows:
            if not self._order:
                self._order = list(self._claimable.order_by(SCATTERED.desc()).values_list("id", flat=True))
            if not self._order:
                break
            while self._order and len(rows) < count:
                rows += self._by_id.rows(self._order.pop())
        return rows

    def _claim(self, rows: list[Any]) -> list[Claim]:
        with connection.cursor() as cursor:
            cursor.executemany(
                f"UPDATE {Trial._meta.db_table} SET state = %s, lease_id = %s WHERE id = %s",
                [(Trial.State.LEASED.value, self.lease.pk, row[0]) for row in rows],
            )
        replies: dict[int | None, dict[str, StoredReply]] = defaultdict(dict)
        if begun := [row[0] for row in rows if row[-1]]:
            for reply in StoredReply.objects.filter(trial__in=begun):
                replies[reply.trial_id][reply.position] = reply
        claims = []
        for pk, seed, version_id, digest, name, data, category, split, _ in rows:
            spec = ProblemSpec(name, data, category, cast(Split, split))
            claims.append(Claim(pk, seed, spec, digest, *self._setup(version_id, category), replies[pk]))
        return claims

    def _setup(self, version_id: int, category: str) -> tuple[Setup, str]:
        if (version_id, category) not in self._setups:
            if version_id not in self._versions:
                self._versions[version_id] = Version.objects.get(pk=version_id)
            setup = self._versions[version_id].spec.for_category(category)
            self._setups[version_id, category] = setup, setup_digest(setup)
        return self._setups[version_id, category]


def _wants_a_fair_sample(work: Work, needs: Needs) -> bool:
    """Files are often sorted, so the first trials can't stand for the rest, in their faults or in their cost."""
    has_met_faults = work.trials_crashed or needs.trials_failing or work.uncertain_calls_cost
    return bool(has_met_faults and work.trials_done == work.trials_crashed) or limits.may_be_paid(work)


def _record(work: Work, lease: Lease | None, outbox: Outbox) -> None:
    """What was paid for is kept and counted even if the lease has passed on; results are not."""
    _store_replies(outbox.replies, overwrite=lease is not None)
    work.cost += outbox.spent.cost
    work.unpriced_tokens += outbox.spent.tokens
    work.tokens += outbox.tokens
    work.cache_saving += outbox.cache_saving
    work.flex_saving += outbox.flex_saving
    for bill in outbox.program_bills:
        work.count_program_run(bill.cost, bill.tokens, ran_to_its_end=bill.ran_to_its_end)
    if lease is None:
        return  # Whoever took the lease back counted all that it had reserved as uncertain.
    work.uncertain_calls_cost += outbox.uncertain.cost
    work.uncertain_tokens += outbox.uncertain.tokens
    results = outbox.results
    if results and work.trials_cancelled:  # Nothing else takes a trial from a lease that still stands.
        still_ours = set(Trial.objects.filter(lease=lease).values_list("id", flat=True))
        results = [result for result in results if result.trial_id in still_ours]
    store_results(work, results)
    limits.adjust_throttle(work, outbox.successes, rate_limited=outbox.rate_limited)
    if outbox.successes:
        work.outages_in_a_row = 0
    if outbox.pause:
        work.pause_for(outbox.pause)


def _store_replies(replies: Sequence[StoredReply], *, overwrite: bool) -> None:
    """Only the trial's present holder overwrites: its trace will rest on the reply that it got."""
    if not replies:
        return
    # `bulk_create` costs more than the call that brought the reply.
    columns = [column for column in StoredReply._meta.fields if not column.primary_key]
    names = [connection.ops.quote_name(column.attname) for column in columns]
    insert = f"INSERT INTO {StoredReply._meta.db_table} ({', '.join(names)}) VALUES ({', '.join(['%s'] * len(names))})"
    action = f"UPDATE SET {', '.join(f'{name} = EXCLUDED.{name}' for name in names)}" if overwrite else "NOTHING"
    for owner in ("trial_id", "campaign_id"):
        if rows := [[_plain(vars(reply)[c.attname]) for c in columns] for reply in replies if vars(reply)[owner]]:
            with connection.cursor() as cursor:
                cursor.executemany(f"{insert} ON CONFLICT ({owner}, position) DO {action}", rows)


def _plain(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else value


def store_results(work: Work, results: Sequence[TrialResult]) -> None:
    """The caller holds the work's lock, and has checked that these trials are still its own."""
    if not results:
        return
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    # `bulk_update` builds a CASE for each column and row, which costs more than the rest of a trial.
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {Trial._meta.db_table} SET state = 'done', lease_id = NULL, status = %s, metrics = %s, "
            "error = %s, diagnoses = %s, resolved_models = %s, addresses = %s, tokens = %s, cost = %s, "
            f"finished_at = %s, {', '.join(f'{name} = %s' for name in GradeColumns._fields)} WHERE id = %s",
            [
                (
                    result.status,
                    json.dumps(result.metrics),
                    result.error,
                    json.dumps(result.diagnoses),
                    json.dumps(result.resolved_models),
                    json.dumps(result.addresses),
                    result.tokens,
                    result.cost,
                    now,
                    *result.grade_columns,
                    result.trial_id,
                )
                for result in results
            ],
        )
    insert_rows(Trace(), ["trial_id", "data"], ((result.trial_id, storable_json(result.trace)) for result in results))
    work.trials_done += len(results)
    work.trials_crashed += sum(result.status == RUNTIME_ERROR for result in results)
