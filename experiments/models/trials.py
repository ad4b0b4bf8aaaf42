from typing import Self

from django.db import models
from django.db.models import Q

from experiments.models.experiments import Experiment, Version
from experiments.models.problems import ProblemRevision
from experiments.models.work import Lease, Work
from experiments.pipelines.base import RUNTIME_ERROR


class TrialQuerySet(models.QuerySet["Trial"]):
    def done(self) -> Self:
        return self.filter(state=Trial.State.DONE)

    def outstanding(self) -> Self:
        return self.filter(state__in=[Trial.State.PENDING, Trial.State.LEASED])


class Trial(models.Model):
    class State(models.TextChoices):
        PENDING = "pending"
        LEASED = "leased"
        DONE = "done"
        CANCELLED = "cancelled"

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="trials")
    fingerprint = models.CharField(max_length=32)
    revision = models.ForeignKey(ProblemRevision, models.PROTECT, related_name="trials")
    seed = models.PositiveIntegerField()
    # The version that it was planned for, and the work that pays. Other runs may reuse it.
    version = models.ForeignKey(Version, models.PROTECT, related_name="trials", db_index=False)
    work = models.ForeignKey(Work, models.PROTECT, related_name="trials", db_index=False)
    batch = models.PositiveIntegerField(default=0)

    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    lease = models.ForeignKey(Lease, models.DO_NOTHING, null=True, related_name="trials", db_index=False)
    workers_lost = models.PositiveSmallIntegerField(default=0)
    briefed = models.BooleanField(default=False)  # It informed the optimizer, so it is never a baseline.

    status = models.CharField(max_length=32, blank=True)
    metrics = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    diagnoses = models.JSONField(default=list)  # Each has `kind` and `text`.
    resolved_models = models.JSONField(default=dict)  # model spec → the id that answered
    addresses = models.JSONField(default=dict)  # model spec → a digest of the server that answered
    tokens = models.BigIntegerField(default=0)
    cost = models.FloatField(null=True)  # Null where the price is unknown.
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    objects = TrialQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["experiment", "fingerprint", "revision", "seed"], name="one_trial_per_seed")
        ]
        indexes = [
            models.Index(fields=["work", "state", "id"]),
            models.Index(fields=["lease"], condition=Q(lease__isnull=False), name="leased_trials"),
        ]

    def __str__(self) -> str:
        return f"trial {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/trials/{self.pk}/"

    @property
    def crashed(self) -> bool:
        return self.status == RUNTIME_ERROR


class Trace(models.Model):
    """Apart from its trial, so that lists and scores never load it."""

    trial = models.OneToOneField(Trial, models.PROTECT, primary_key=True, related_name="trace")
    data = models.JSONField()

    def __str__(self) -> str:
        return f"trace {self.pk}"


class StoredReply(models.Model):
    """A model call that was paid for. The optimizer's have a campaign in place of a trial."""

    trial = models.ForeignKey(Trial, models.PROTECT, null=True, related_name="replies", db_index=False)
    campaign = models.ForeignKey(Work, models.PROTECT, null=True, related_name="replies", db_index=False)
    position = models.CharField(max_length=100)
    role = models.CharField(max_length=32)
    system = models.TextField(blank=True)
    user = models.TextField()
    text = models.TextField(blank=True)
    model = models.TextField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cost = models.FloatField(null=True)
    finish = models.CharField(max_length=16)

    class Meta:
        db_table = "experiments_reply"
        verbose_name_plural = "stored replies"
        constraints = [
            models.UniqueConstraint(fields=["trial", "position"], name="one_reply_per_trial_position"),
            models.UniqueConstraint(fields=["campaign", "position"], name="one_reply_per_campaign_position"),
        ]

    def __str__(self) -> str:
        return self.position


class Run(models.Model):
    class Purpose(models.TextChoices):
        BENCHMARK = "benchmark"
        BRIEFING = "briefing"  # What the optimizer reads.
        BASELINE = "baseline"
        CANDIDATE = "candidate"
        LIVE = "live"  # Held-out trials of the live version, where it isn't the parent.

    class State(models.TextChoices):
        OPEN = "open"  # Its work says whether it is running or paused.
        FINISHED = "finished"
        CANCELLED = "cancelled"

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="runs")
    work = models.ForeignKey(Work, models.PROTECT, related_name="runs")
    version = models.ForeignKey(Version, models.PROTECT, related_name="runs")
    iteration = models.ForeignKey("Iteration", models.PROTECT, null=True, related_name="runs")
    purpose = models.CharField(max_length=16, choices=Purpose)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    problems_edition = models.PositiveIntegerField()
    trials = models.ManyToManyField(Trial, related_name="runs")
    planned = models.PositiveIntegerField(default=0)
    summary = models.JSONField(null=True)  # See `planning.summary`. Only a finished run has one.
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"run {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/runs/{self.pk}/"
