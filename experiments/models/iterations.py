from django.conf import settings
from django.db import models

from experiments.metric import Metric
from experiments.models.append_only import AppendOnly
from experiments.models.experiments import Experiment, Version, as_metrics
from experiments.models.problems import ProblemRevision
from experiments.models.review import ReviewItem
from experiments.models.trials import Run, Trial
from experiments.models.work import Work
from experiments.verdicts import Requirement, RunningCost, standing


class Iteration(models.Model):
    """A change from a parent version to a candidate. That of `compare` has no review item and no number."""

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="iterations")
    number = models.PositiveIntegerField(null=True)
    item = models.OneToOneField(ReviewItem, models.PROTECT, null=True, related_name="iteration")
    work = models.ForeignKey(Work, models.PROTECT, related_name="iterations")
    parent = models.ForeignKey(Version, models.PROTECT, related_name="+")
    candidate = models.ForeignKey(Version, models.PROTECT, related_name="proposed_in")
    base = models.ForeignKey("self", models.PROTECT, null=True, related_name="stacked")  # Whose candidate it builds on.
    reapplies = models.ForeignKey("self", models.PROTECT, null=True, related_name="reapplied_as")
    reason = models.TextField(blank=True)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    optimizer_model = models.CharField(max_length=200, blank=True)  # Blank for a person's change.
    edits = models.JSONField(null=True)  # Where a search made it: the edits that lead from parent to candidate.

    # What it is measured against.
    kept_back = models.JSONField(null=True)  # The problems that its search never used. Null means every problem.
    problems_edition = models.PositiveIntegerField()
    experiment_edition = models.PositiveIntegerField()
    weights = models.JSONField()
    # `seeds`, `require` and `margin`, where given. `rechecked` names training problems that a search added to the rest.
    policy = models.JSONField(default=dict)
    scouting = models.ManyToManyField(Trial, related_name="+")  # Trials that may have chosen the change.

    measurement = models.ForeignKey("Measurement", models.PROTECT, null=True, related_name="+")  # The latest.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["experiment", "number"], name="one_iteration_per_number")]

    def __str__(self) -> str:
        return f"iteration {self.number}" if self.number else f"comparison of {self.parent} and {self.candidate}"

    def get_absolute_url(self) -> str:
        return f"/iterations/{self.pk}/"

    @property
    def metrics(self) -> dict[str, Metric]:
        return as_metrics(self.weights)

    @property
    def requirement(self) -> Requirement:
        return Requirement.of(self.policy)

    @property
    def passed(self) -> bool:
        """Whether it meets what was required of it. Unchanged prompts always do."""
        return self.measurement is not None and (
            self.measurement.report["passed"] or self.parent_id == self.candidate_id
        )


class Measurement(AppendOnly):
    iteration = models.ForeignKey(Iteration, models.PROTECT, related_name="measurements")
    verdict = models.CharField(max_length=16)
    sentence = models.TextField()
    report = models.JSONField()  # The gate's, without its rows for single problems.
    # The candidate's M and its change, for charts. Null unless fully measured.
    score = models.FloatField(null=True)
    change = models.FloatField(null=True)
    trials = models.ManyToManyField(Trial, related_name="measurements")
    counted = models.ManyToManyField(Trial, related_name="+")  # Those behind the figures.
    planned_trials = models.PositiveIntegerField()  # On every side, reused ones too.
    new_trials = models.PositiveIntegerField()
    cost = models.FloatField(null=True)  # Of the new trials; null where a price is unknown.
    tokens = models.BigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.sentence

    @property
    def standing(self) -> str:
        return standing(self.verdict, self.report["passed"])

    @property
    def running_cost(self) -> RunningCost:
        return RunningCost.of(self.report)

    def regraded_trials(self) -> "models.QuerySet[Trial]":
        """Those that the verdict rests on, and that have other grades now."""
        return self.trials.filter(regraded_at__gt=self.created_at)

    def counted_ids(self, among: "models.QuerySet[Trial] | None" = None) -> set[int] | None:
        """None where the measurement kept no record of them."""
        if "counted" not in self.report["counts"]["baseline"]:
            return None
        counted = self.counted.all() if among is None else self.counted.filter(pk__in=among)
        return set(counted.values_list("id", flat=True))


class ProblemResult(models.Model):
    """The gate's row for one problem, kept apart so that it can be paged."""

    measurement = models.ForeignKey(Measurement, models.PROTECT, related_name="problems", db_index=False)
    revision = models.ForeignKey(ProblemRevision, models.PROTECT, related_name="results")
    rank = models.PositiveIntegerField()  # Regressions first, then gains, then noise, then the untouched.
    row = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["measurement", "rank"], name="one_result_per_rank")]

    def __str__(self) -> str:
        return str(self.revision)


class CaseIndex(models.Model):
    """How each case went in a finished run or in a verdict, so that a page needn't read every trial."""

    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    measurement = models.OneToOneField(Measurement, models.CASCADE, null=True, related_name="+")
    cases = models.JSONField()  # Each is a `planning.case_index.Case`.

    def __str__(self) -> str:
        return f"{len(self.cases)} cases"


class Search(models.Model):
    """Where a campaign that searches has got to. It changes together with the trials that it plans."""

    campaign = models.OneToOneField(Work, models.PROTECT, primary_key=True, related_name="search")
    parent = models.ForeignKey(Version, models.PROTECT, related_name="+")
    base = models.ForeignKey(Iteration, models.PROTECT, null=True, related_name="+")
    problems_edition = models.PositiveIntegerField()
    experiment_edition = models.PositiveIntegerField()
    kept_back = models.JSONField()  # The names of the problems for the verdict.
    state = models.JSONField()  # An `optimizer.search_state.State`.

    def __str__(self) -> str:
        return f"search {self.pk}"


class InvalidProposal(AppendOnly):
    """A proposal of the optimizer's that broke an invariant, so that no trial was paid for."""

    campaign = models.ForeignKey(Work, models.PROTECT, related_name="invalid_proposals")
    step = models.PositiveIntegerField()
    text = models.TextField()
    repaired = models.BooleanField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "experiments_refusal"

    def __str__(self) -> str:
        return self.text
