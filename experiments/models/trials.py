from dataclasses import asdict, fields
from typing import Any, Self

from django.db import models
from django.db.models import Q

from experiments.models.experiments import Experiment, Version
from experiments.models.problems import ProblemRevision
from experiments.models.work import Lease, Work
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.providers.base import Reply, Request, ToolCall
from experiments.providers.messages import write_message, write_tool
from experiments.text import storable


class TrialQuerySet(models.QuerySet["Trial"]):
    def done(self) -> Self:
        return self.filter(state=Trial.State.DONE)

    def outstanding(self) -> Self:
        return self.filter(state__in=[Trial.State.PENDING, Trial.State.LEASED])

    def latest_reply(self, spec: str) -> "StoredReply | None":
        trial = self.filter(resolved_models__has_key=spec).order_by("-id").first()
        return trial.replies.filter(model=trial.resolved_models[spec]).first() if trial else None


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
    outdated = models.BooleanField(default=False)  # Fresh trials didn't bear it out, so it is never reused.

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

    # Only where checks grade an answer. The answer never changes; its grades may.
    answer_digest = models.CharField(max_length=32, blank=True, db_default="", default="")
    graded_by = models.CharField(max_length=32, blank=True, db_default="", default="")  # The grader's identity.
    # As a `label` check read them. The given one is empty where the answer commits to none.
    expected_label = models.TextField(blank=True, db_default="", default="")
    given_label = models.TextField(blank=True, db_default="", default="")
    corrected = models.BooleanField(null=True)  # Whether a person's grade differs. Null if none has been applied.
    regraded_at = models.DateTimeField(null=True)  # When its grades last changed.

    objects = TrialQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["experiment", "fingerprint", "revision", "seed"], name="one_trial_per_seed")
        ]
        indexes = [
            models.Index(fields=["work", "state", "id"]),
            models.Index(fields=["lease"], condition=Q(lease__isnull=False), name="leased_trials"),
            models.Index(fields=["experiment", "revision"], condition=Q(status="PASSED"), name="passed_trials"),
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
    user = models.TextField()  # The user's last message.
    # What else was asked, where there was more: `messages` (all of them), `tools` and `options`.
    request = models.JSONField(null=True)
    text = models.TextField(blank=True)
    reasoning = models.TextField(blank=True, db_default="")
    tool_calls = models.JSONField(null=True)
    model = models.TextField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cost = models.FloatField(null=True)
    finish = models.CharField(max_length=16)
    cache_saving = models.FloatField(db_default=0.0)
    flex_saving = models.FloatField(db_default=0.0)
    seconds = models.FloatField(db_default=0.0)

    class Meta:
        db_table = "experiments_reply"
        verbose_name_plural = "stored replies"
        constraints = [
            models.UniqueConstraint(fields=["trial", "position"], name="one_reply_per_trial_position"),
            models.UniqueConstraint(fields=["campaign", "position"], name="one_reply_per_campaign_position"),
        ]

    def __str__(self) -> str:
        return self.position

    @classmethod
    def of(cls, request: Request, reply: Reply, **place: object) -> Self:
        calls = [asdict(call) for call in reply.tool_calls]
        return cls(**place, **_asked(request), **storable(vars(reply) | {"tool_calls": calls or None}))

    def answers(self, request: Request) -> bool:
        return all(getattr(self, name) == value for name, value in _asked(request).items())

    def as_reply(self) -> Reply:
        stored = {field.name: getattr(self, field.name) for field in fields(Reply)}
        stored["tool_calls"] = tuple(ToolCall(**call) for call in self.tool_calls or ())
        return Reply(**stored)


def _asked(request: Request) -> dict[str, Any]:
    is_plain = (
        len(request.messages) == len(request.leading_system[:1]) + 1 and request.messages[-1].content == request.user
    )
    more = {
        "messages": None if is_plain else [write_message(message) for message in request.messages],
        "tools": [write_tool(tool) for tool in request.tools],
        "options": request.settings | ({"max_tokens": request.chosen_limit} if request.chosen_limit else {}),
    }
    more = {name: value for name, value in more.items() if value}
    asked = {"role": request.role, "system": request.system, "user": request.user, "request": more or None}
    return dict(storable(asked))


class Run(models.Model):
    class Purpose(models.TextChoices):
        BENCHMARK = "benchmark"
        BRIEFING = "briefing"  # What the optimizer reads.
        BASELINE = "baseline"
        CANDIDATE = "candidate"
        LIVE = "live"  # Held-out trials of the live version, where it isn't the parent.
        SWEEP = "sweep"  # One row of a sweep.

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
    # The names of problems that it leaves out, as it does those that a prompt quotes.
    unscored = models.JSONField(null=True)
    trials = models.ManyToManyField(Trial, related_name="runs")
    planned = models.PositiveIntegerField(default=0)
    summary = models.JSONField(null=True)  # See `planning.summary`. Only a finished run has one.
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"run {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/runs/{self.pk}/"
