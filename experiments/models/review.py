from typing import Self

from django.conf import settings
from django.db import models

from experiments.models.append_only import AppendOnly
from experiments.verdicts import standing


class ReviewItemQuerySet(models.QuerySet["ReviewItem"]):
    def listed(self) -> Self:
        return self.exclude(iteration__experiment__archived=True)

    def awaiting_decision(self) -> Self:
        return self.listed().filter(state=ReviewItem.State.AWAITING).order_by("priority", "id")


class ReviewItem(models.Model):
    """Something for a person to approve or reject. It holds all that the queue shows, and needs no experiment."""

    class State(models.TextChoices):
        MEASURING = "measuring"
        AWAITING = "awaiting"
        STALE = "stale"
        CONFLICT = "conflict"
        INCLUDED = "included"  # The live version already has the change.
        REAPPLIED = "reapplied"
        APPROVED = "approved"
        REJECTED = "rejected"

    kind = models.CharField(max_length=32)
    state = models.CharField(max_length=16, choices=State, default=State.AWAITING)
    subject = models.CharField(max_length=200)  # The experiment or project.
    title = models.CharField(max_length=200)
    summary = models.TextField(blank=True)
    verdict = models.CharField(max_length=16, blank=True)  # Blank where nothing was benchmarked.
    passed = models.BooleanField(default=False)  # It was shown to be what was required of it.
    note = models.TextField(blank=True)  # Why it is stale, in conflict or included, or that it was rolled back.
    priority = models.PositiveSmallIntegerField(default=20)  # Lowest first.
    simulated = models.BooleanField(default=False)
    url = models.CharField(max_length=300)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ReviewItemQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state", "priority", "id"])]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return self.url

    def seen_state(self) -> dict[str, object]:
        iteration = getattr(self, "iteration", None)
        return {
            f"It is now marked “{self.shown_state.replace('-', ' ')}”.": self.state,
            "It has a new verdict.": [self.verdict, iteration and iteration.measurement_id],
            "Another version has gone live.": iteration and iteration.experiment.live_id,
        }

    @property
    def shown_state(self) -> str:
        if self.state == self.State.APPROVED and self.note:
            return "rolled-back"
        return "already-live" if self.state == self.State.INCLUDED else self.state

    @property
    def can_be_rejected(self) -> bool:
        return self.state in (self.State.AWAITING, self.State.STALE, self.State.CONFLICT)

    @property
    def standing(self) -> str:
        return standing(self.verdict, self.passed)

    @property
    def approval_needs_reason(self) -> bool:
        return bool(self.verdict) and not self.passed


class Decision(AppendOnly):
    item = models.OneToOneField(ReviewItem, models.PROTECT, related_name="decision")
    approved = models.BooleanField()
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return "approved" if self.approved else "rejected"


class Comment(AppendOnly):
    item = models.ForeignKey(ReviewItem, models.PROTECT, related_name="comments")
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.text
