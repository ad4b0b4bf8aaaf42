from typing import Self

from django.db import models

from experiments.models.experiments import Experiment

DEFAULT_BUDGET = 10.0
DEFAULT_MAX_TOKENS = 2_000_000
DEFAULT_UNPRICED_TRIALS = 200


class WorkQuerySet(models.QuerySet["Work"]):
    def unfinished(self) -> Self:
        return self.filter(state__in=[Work.State.RUNNING, Work.State.PAUSED])


class Work(models.Model):
    """What one command or button started, under one set of limits: a run, an iteration or a campaign."""

    class Kind(models.TextChoices):
        RUN = "run"
        PROPOSE = "propose"
        COMPARE = "compare"
        CAMPAIGN = "campaign"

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
    concurrency = models.PositiveIntegerField()
    throttle = models.FloatField(default=1.0)  # The share of `concurrency` that rate limits leave us.

    cost = models.FloatField(default=0.0)
    tokens = models.BigIntegerField(default=0)
    unpriced_tokens = models.BigIntegerField(default=0)
    unpriced_trials = models.PositiveIntegerField(default=0)
    trials_planned = models.PositiveIntegerField(default=0)
    trials_done = models.PositiveIntegerField(default=0)
    trials_cancelled = models.PositiveIntegerField(default=0)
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
        return not (self.unpriced_tokens or self.unpriced_trials)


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

    def __str__(self) -> str:
        return f"lease {self.pk}"
