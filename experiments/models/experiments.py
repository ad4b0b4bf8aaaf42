from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from django.db import models

from experiments.metric import Metric
from experiments.models.append_only import AppendOnly
from experiments.models.problems import ProblemSet
from experiments.models.review import Decision
from experiments.pipelines.prompts import VersionSpec

if TYPE_CHECKING:
    from experiments.pipelines.base import Pipeline


def as_metrics(weights: Mapping[str, Mapping[str, float]]) -> dict[str, Metric]:
    """Heaviest first, since PostgreSQL doesn't keep the order of JSON keys."""
    return {
        name: Metric(**weights[name]) for name in sorted(weights, key=lambda name: (-weights[name]["weight"], name))
    }


class Experiment(models.Model):
    name = models.SlugField(max_length=100, unique=True)
    pipeline_kind = models.CharField(max_length=16)
    settings = models.JSONField(default=dict)
    problem_set = models.ForeignKey(ProblemSet, models.PROTECT, related_name="experiments")
    weights = models.JSONField()  # metric name → weight, low, high
    tolerated_breaks = models.PositiveIntegerField(default=0)
    optimizer_model = models.CharField(max_length=200)
    live = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    # Counts changes to the weights, the settings and the user's program: each makes earlier verdicts stale.
    edition = models.PositiveIntegerField(default=0)
    program = models.CharField(max_length=64, blank=True)  # The identity of the user's program, when last seen.
    source_file = models.TextField(blank=True)
    loaded = models.JSONField(default=dict)  # path → digest, of the user's files as last read
    loaded_models = models.JSONField(default=dict)  # role → the model that the file named then
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/experiments/{self.name}/"

    @property
    def metrics(self) -> dict[str, Metric]:
        return as_metrics(self.weights)

    @property
    def live_version(self) -> "Version":
        assert self.live is not None  # Null only while the experiment is being made.
        return self.live

    @property
    def runs_users_program(self) -> bool:
        """The pipeline calls no model through us, so its cost is known only when a trial reports it."""
        return not self.pipeline.roles

    @cached_property
    def pipeline(self) -> "Pipeline":
        from experiments.pipelines.registry import build_pipeline

        return build_pipeline(self.pipeline_kind, self.settings)


class Version(AppendOnly):
    """The same content is the same version, however it came about."""

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    content = models.JSONField()
    digest = models.CharField(max_length=32)
    simulated = models.BooleanField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["experiment", "number"], name="one_version_per_number"),
            models.UniqueConstraint(fields=["experiment", "digest"], name="one_version_per_content"),
        ]

    def __str__(self) -> str:
        return f"v{self.number}"

    @property
    def spec(self) -> VersionSpec:
        return VersionSpec(**self.content)


class Activation(AppendOnly):
    """A version went live: at the start, by an approval or by a rollback."""

    experiment = models.ForeignKey(Experiment, models.PROTECT, related_name="activations")
    version = models.ForeignKey(Version, models.PROTECT, related_name="activations")
    decision = models.OneToOneField(Decision, models.PROTECT, null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.version} went live"
