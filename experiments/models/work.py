"""A piece of work and the leases on it. Locks are taken in this order: work, problem set, experiment, review item."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self

from django.conf import settings
from django.db import connection, models, transaction
from django.db.models import F
from django.utils import timezone

from experiments.models.bulk import CompiledQuery
from experiments.models.experiments import Experiment
from experiments.models.problems import ProblemSet
from experiments.models.seen import check_seen
from experiments.text import storable

DEFAULT_BUDGET = 10.0
DEFAULT_MAX_TOKENS = 2_000_000
DEFAULT_UNPRICED_TRIALS = 200
FIRST_WAIT = 5
LONGEST_WAIT = 600
LONGEST_RESET = timedelta(days=32)


class Halted(Exception):
    """The work is paused, cancelled or no longer ours. The trial goes back to pending with its replies."""


@dataclass(frozen=True)
class PauseReason:
    cause: "Work.Pause"
    message: str
    ends_by_itself: bool = False
    until: float | None = None


class WorkQuerySet(models.QuerySet["Work"]):
    def unfinished(self) -> Self:
        return self.filter(state__in=[Work.State.RUNNING, Work.State.PAUSED])

    def lock(self, work_id: int) -> "Work":
        """Every change to a piece of work, its trials or its leases holds this lock."""
        work = self.select_for_update(no_key=True).get(pk=work_id)
        check_seen(Work)
        return work

    def resume_if_due(self, work_id: int) -> bool:
        due = self.filter(pk=work_id, state=Work.State.PAUSED, resume_at__lte=timezone.now())
        return bool(due.update(state=Work.State.RUNNING, pause="", message="", resume_at=None))


class Work(models.Model):
    """What one command or button started, under one set of limits: a run, an iteration or a campaign."""

    class Kind(models.TextChoices):
        RUN = "run"
        PROPOSE = "propose"
        COMPARE = "compare"
        CAMPAIGN = "campaign"
        REGRADE = "regrade"
        SWEEP = "sweep"

    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        FINISHED = "finished"
        CANCELLED = "cancelled"

    class Pause(models.TextChoices):
        OUTAGE = "outage"
        LIMIT = "limit"
        PERSON = "person"
        CHANGED = "changed"  # The pipeline's code is no longer what the trials were planned for.
        FAULT = "fault"  # Kibitzer's own.

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="work")
    kind = models.CharField(max_length=16, choices=Kind)
    options = models.JSONField(default=dict)  # A run's `seeds`; a campaign's `steps` and `model`.
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING, db_index=True)
    pause = models.CharField(max_length=16, choices=Pause, blank=True)
    message = models.TextField(blank=True)  # Why it is paused, or why a campaign ended.
    unaffordable_call = models.JSONField(null=True)  # What it last paused before: `cost`, `tokens`, at which `prices`.
    resume_at = models.DateTimeField(null=True)
    outages_in_a_row = models.PositiveIntegerField(default=0)

    model_specs = models.JSONField(default=list)
    identity = models.CharField(max_length=64)  # The pipeline's, when the trials were planned.
    weights = models.JSONField()  # The experiment's, when the work began.
    experiment_edition = models.PositiveIntegerField(default=0)
    # Set by a command, so that a worker with other addresses or keys leaves the work alone.
    environment = models.CharField(max_length=32, blank=True)
    awaited = models.BooleanField(default=False)  # A command started it, and none has yet reported its end.

    budget = models.FloatField(default=DEFAULT_BUDGET)
    max_tokens = models.BigIntegerField(default=DEFAULT_MAX_TOKENS)  # Of calls whose price is unknown.
    max_trials = models.PositiveIntegerField(null=True)
    limits_given = models.JSONField(default=list)  # The names of those that a person set.
    concurrency = models.PositiveIntegerField()
    throttle = models.FloatField(default=1.0)  # The share of `concurrency` that rate limits leave us.

    estimates = models.JSONField(default=dict)  # What a trial was expected to cost, by the digest of its version.
    cost = models.FloatField(default=0.0)
    cache_saving = models.FloatField(default=0.0)
    flex_saving = models.FloatField(default=0.0)
    tokens = models.BigIntegerField(default=0)
    unpriced_tokens = models.BigIntegerField(default=0)
    # The worst case of calls that brought no reply, and may have been billed all the same.
    uncertain_calls_cost = models.FloatField(default=0.0)
    uncertain_tokens = models.BigIntegerField(default=0)  # The same, where the price is unknown.
    unpriced_trials = models.PositiveIntegerField(default=0)  # Runs of the user's program that reported nothing.
    dearest_trial = models.FloatField(null=True)  # The highest cost that it has reported.
    costs_seen = models.PositiveIntegerField(default=0)  # Its runs since one cost over twice as much as any before.
    trials_planned = models.PositiveIntegerField(default=0)
    trials_done = models.PositiveIntegerField(default=0)
    trials_crashed = models.PositiveIntegerField(default=0)  # A part of those done.
    trials_cancelled = models.PositiveIntegerField(default=0)
    answers_regraded = models.PositiveIntegerField(db_default=0, default=0)
    grades_changed = models.PositiveIntegerField(db_default=0, default=0)  # Of those answers.
    steps_done = models.PositiveIntegerField(default=0)
    steps_without_gain = models.PositiveIntegerField(default=0)
    batch = models.PositiveIntegerField(default=0)

    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    objects = WorkQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/work/{self.pk}/"

    @property
    def is_over(self) -> bool:
        return self.state in (self.State.FINISHED, self.State.CANCELLED)

    @property
    def trials_outstanding(self) -> int:
        return self.trials_planned - self.trials_done - self.trials_cancelled

    @property
    def cost_is_known(self) -> bool:
        return not (self.unpriced_tokens or (self.unpriced_trials and self.dearest_trial is None))

    @property
    def uncertain_cost(self) -> float:
        """What may have been billed beyond `cost`. It counts against the budget."""
        return self.uncertain_calls_cost + self.unpriced_trials * (self.dearest_trial or 0.0)

    @property
    def committed_cost(self) -> float:
        return self.cost + self.uncertain_cost

    @property
    def has_only_crashes(self) -> bool:
        return 0 < self.trials_crashed == self.trials_done

    def count_program_run(self, cost: float | None, tokens: int, *, ran_to_its_end: bool) -> None:
        """The caller holds the lock, and saves."""
        self.tokens += tokens
        if cost is None:
            self.unpriced_tokens += tokens
            self.unpriced_trials += not tokens
        elif cost or ran_to_its_end:  # A crash that spent nothing doesn't show what a trial costs.
            self.cost += cost
            if cost > 2 * (self.dearest_trial or 0.0):
                self.costs_seen = 0
            self.dearest_trial = max(cost, self.dearest_trial or 0.0)
        self.costs_seen += bool(cost or ran_to_its_end)

    def seen_state(self) -> dict[str, object]:
        limits = [self.budget, self.max_trials, self.max_tokens]
        return {f"The work is now {self.state}.": self.state, "Its limits have changed.": limits}

    def take_back(self, lease_id: int, *, lost: bool = False) -> None:
        """The lease's trials go back to pending. The caller holds the lock. `lost` says that the holder died.

        A runner that ends in good order has nothing reserved. Any other may have spent all that it had.
        """
        if lease := self.leases.filter(pk=lease_id).first():
            lease.trials.update(state="pending", lease=None, workers_lost=F("workers_lost") + int(lost))
            self.uncertain_calls_cost += lease.reserved_cost
            self.uncertain_tokens += lease.reserved_tokens
            self.save(update_fields=["uncertain_calls_cost", "uncertain_tokens"])
            lease.delete()

    def pause_for(self, reason: PauseReason) -> None:
        """The first cause stands. The caller holds the lock, and saves."""
        if self.state != self.State.RUNNING:
            return
        self.state, self.pause, self.message = self.State.PAUSED, reason.cause, storable(reason.message)
        self.resume_at = None
        if reason.ends_by_itself:
            now = timezone.now()
            if reason.until is not None and now.timestamp() < reason.until < (now + LONGEST_RESET).timestamp():
                self.resume_at = datetime.fromtimestamp(reason.until, UTC)
            else:
                self.resume_at = now + timedelta(seconds=min(FIRST_WAIT * 2**self.outages_in_a_row, LONGEST_WAIT))
            self.outages_in_a_row += 1

    def cancel_outstanding(self) -> None:
        self.trials_cancelled += self.trials.outstanding().update(state="cancelled", lease=None)
        self.save(update_fields=["trials_cancelled"])

    def end(self, message: str = "", state: "Work.State" = State.FINISHED) -> None:
        self.state, self.message, self.finished_at = state, storable(message), timezone.now()
        self.pause, self.resume_at = "", None
        self.save(update_fields=["state", "message", "finished_at", "pause", "resume_at"])


CHANGED = PauseReason(
    Work.Pause.CHANGED,
    "The program, its settings or the weights have changed since this work began, and old and new results can't be "
    "mixed. Resuming measures afresh.",
)


class Lease(models.Model):
    """One process's hold on some trials of a piece of work, with its share of the limits."""

    work = models.ForeignKey(Work, models.CASCADE, related_name="leases")
    machine = models.CharField(max_length=300)
    pid = models.PositiveIntegerField()
    process_started = models.FloatField()
    beat = models.PositiveIntegerField(default=0)  # Rises while the holder is alive.
    planning = models.BooleanField(default=False)
    providers = models.JSONField(default=list)
    slots = models.PositiveIntegerField(default=0)
    slots_wanted = models.PositiveIntegerField(default=0)
    reserved_cost = models.FloatField(default=0.0)
    reserved_tokens = models.BigIntegerField(default=0)
    waiting_for = models.TextField(blank=True)  # A sentence, once the holder has long had no reply.

    def __str__(self) -> str:
        return f"lease {self.pk}"

    @cached_property
    def _locking(self) -> CompiledQuery[Work]:
        return CompiledQuery(Work.objects.select_for_update(no_key=True).filter(pk=self.work_id))

    def lock_work(self) -> Work:
        """PostgreSQL is told to end the transaction if this process freezes, or the lock would outlast the lease."""
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                timeout = f"{settings.KIBITZER_LEASE_SECONDS}s"
                cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, true)", [timeout])
        return self._locking.instances()[0]

    @contextmanager
    def writing(self) -> Iterator[Work]:
        """Planning reads and thinks without locks. It writes only here, and only if the work is still its to plan."""
        with transaction.atomic():
            work = self.lock_work()
            if work.state != Work.State.RUNNING or not Lease.objects.filter(pk=self.pk).exists():
                raise Halted
            ProblemSet.objects.select_for_update(no_key=True, of=["self"]).get(experiments=work.experiment_id)
            work.experiment = Experiment.objects.lock(work.experiment_id)
            yield work

    @transaction.atomic
    def release(self, *, lost: bool = False) -> None:
        self.lock_work().take_back(self.pk, lost=lost)
