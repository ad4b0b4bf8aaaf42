from django.db import models

from coach.models.projects import Project
from coach.rules import RULES
from experiments.models import Iteration, ReviewItem


class Recommendation(models.Model):
    """What the ratchet asks a person to change: either a line of the principle or a rule's mode."""

    class Finding(models.TextChoices):
        FREQUENT = "frequent"
        FOLLOWED = "followed"
        IGNORED = "ignored"

    item = models.OneToOneField(ReviewItem, models.PROTECT, related_name="recommendation")
    project = models.ForeignKey(Project, models.PROTECT, related_name="recommendations")
    family = models.CharField(max_length=8)
    rule = models.CharField(max_length=32)
    finding = models.CharField(max_length=8, choices=Finding)
    line = models.TextField(blank=True)
    old_mode = models.CharField(max_length=8, blank=True)
    new_mode = models.CharField(max_length=8, blank=True)
    # The evidence: sessions with the pattern, or suggestions followed, out of how many.
    hits = models.PositiveIntegerField()
    total = models.PositiveIntegerField()
    evidence_since = models.DateTimeField()
    # The principle that the line was added to, kept from the moment when it was decided or sent to the gate.
    old_text = models.TextField(null=True)  # noqa: DJ001
    iteration = models.ForeignKey(Iteration, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return self.item.title

    def get_absolute_url(self) -> str:
        return f"/coach/recommendations/{self.pk}/"

    @property
    def rule_title(self) -> str:
        return RULES[self.rule].title
