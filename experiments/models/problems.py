from typing import TYPE_CHECKING, cast

from django.db import models
from django.db.models import Q

from experiments.problems.problem import ProblemSpec, Split

if TYPE_CHECKING:
    from django.db.models import QuerySet


class ProblemSet(models.Model):
    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=16, choices=[("functions", "functions"), ("cases", "cases")])
    # Numbers the states of the set, so that work can go on with the problems as they stood when it began.
    # A set that is put back as it was gets its old number again, and with it its verdicts.
    edition = models.PositiveIntegerField(default=0)
    editions = models.JSONField(default=dict)  # A digest of each state → its number
    archived = models.BooleanField(default=False, db_default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def seen_state(self) -> dict[str, object]:
        return {
            "The set's problems have changed.": self.edition,
            f"The set has been {'archived' if self.archived else 'restored'}.": self.archived,
            f"The set is now called {self.name}.": self.name,
        }

    def revisions_at(self, edition: int) -> "QuerySet[ProblemRevision]":
        revisions = ProblemRevision.objects.filter(
            Q(removed_in=None) | Q(removed_in__gt=edition), problem__problem_set=self, added_in__lte=edition
        )
        absent = Absence.objects.filter(removed_in__lte=edition, restored_in__gt=edition).values("revision")
        return revisions.exclude(pk__in=absent).order_by("problem_id")

    def current_revisions(self) -> "QuerySet[ProblemRevision]":
        return self.revisions_at(self.edition)


class Problem(models.Model):
    """Change these through `services.problems`, which keeps revisions and editions in step."""

    problem_set = models.ForeignKey(ProblemSet, models.PROTECT, related_name="problems")
    name = models.CharField(max_length=200)
    revision = models.ForeignKey("ProblemRevision", models.PROTECT, null=True, related_name="+")
    retired = models.BooleanField(default=False)
    critical = models.BooleanField(default=False, help_text="A change that breaks it is never called better.")
    seen_by_optimizer = models.BooleanField(default=False)
    # What an experiment's file last said of it, so that a reload applies only what has changed there.
    digest_in_file = models.CharField(
        max_length=32, blank=True, default="", db_default=""
    )  # Blank if no such file has it.
    critical_in_file = models.BooleanField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem_set", "name"], name="one_problem_per_name")]

    def __str__(self) -> str:
        return self.name

    def seen_state(self) -> dict[str, object]:
        return {
            "The problem has been edited.": self.revision_id,
            f"The problem is {'now' if self.critical else 'no longer'} critical.": self.critical,
            f"The problem has been {'retired' if self.retired else 'restored'}.": self.retired,
        }


class ProblemRevision(models.Model):
    problem = models.ForeignKey(Problem, models.PROTECT, related_name="revisions")
    number = models.PositiveIntegerField()
    category = models.CharField(max_length=200, blank=True)
    split = models.CharField(max_length=8, choices=[("train", "train"), ("held-out", "held-out")])
    data = models.JSONField()
    digest = models.CharField(max_length=32)
    added_in = models.PositiveIntegerField()
    removed_in = models.PositiveIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem", "number"], name="one_revision_per_number")]

    def __str__(self) -> str:
        return f"{self.problem.name}, revision {self.number}"

    @property
    def held_out(self) -> bool:
        return self.split == "held-out"

    def spec(self) -> ProblemSpec:
        return ProblemSpec(self.problem.name, self.data, self.category, cast(Split, self.split), self.problem.critical)


class Absence(models.Model):
    """The editions that lacked a revision before it was restored."""

    revision = models.ForeignKey(ProblemRevision, models.PROTECT, related_name="+")
    removed_in = models.PositiveIntegerField()
    restored_in = models.PositiveIntegerField()

    def __str__(self) -> str:
        return f"from edition {self.removed_in} until {self.restored_in}"
