from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from django.db import models

from experiments.metric import Metric
from experiments.models.append_only import AppendOnly
from experiments.models.problems import ProblemSet
from experiments.models.review import Decision, ReviewItem
from experiments.models.seen import check_seen
from experiments.pipelines.prompts import VersionSpec
from experiments.problems.problem import ProblemSpec
from experiments.providers.prices import Billing, Price

if TYPE_CHECKING:
    from experiments.models.iterations import Iteration
    from experiments.pipelines.base import Pipeline

REGRADED = "Grades under its verdict have changed. Recompute the verdict on its page, which costs nothing."


def as_metrics(weights: Mapping[str, Mapping[str, Any]]) -> dict[str, Metric]:
    """Heaviest first, since PostgreSQL doesn't keep the order of JSON keys."""
    return {
        name: Metric(**weights[name]) for name in sorted(weights, key=lambda name: (-weights[name]["weight"], name))
    }


class ExperimentQuerySet(models.QuerySet["Experiment"]):
    def lock(self, experiment_id: int) -> "Experiment":
        experiment = self.select_for_update(no_key=True).get(pk=experiment_id)
        check_seen(Experiment, ReviewItem)
        return experiment


class Experiment(models.Model):
    name = models.SlugField(max_length=100, unique=True)
    pipeline_kind = models.CharField(max_length=16)
    settings = models.JSONField(default=dict)
    problem_set = models.ForeignKey(ProblemSet, models.PROTECT, related_name="experiments")
    weights = models.JSONField()  # metric name → weight, low, high
    tolerated_breaks = models.PositiveIntegerField(null=True)  # Null sets no limit of its own.
    optimizer_model = models.CharField(max_length=200)
    prices = models.JSONField(default=dict)  # model spec → the fields of a `Price`
    flex = models.BooleanField(default=False)
    live = models.ForeignKey("Version", models.PROTECT, null=True, related_name="+")
    # Counts changes to the weights, the settings and the user's program: each makes earlier verdicts stale.
    edition = models.PositiveIntegerField(default=0)
    program = models.CharField(max_length=64, blank=True)  # As last seen: its identity, a colon, checks' code.
    source_file = models.TextField(blank=True)
    loaded = models.JSONField(default=dict)  # path → digest, of the user's files as last read
    places = models.JSONField(default=dict)  # Where its prompts are in the user's repository: see `Layout.places`.
    loaded_models = models.JSONField(default=dict)  # role → the model that the file named then
    archived = models.BooleanField(default=False, db_default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ExperimentQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/experiments/{self.name}/"

    def seen_state(self) -> dict[str, Any]:
        return {
            f"The live version is now {self.live}.": self.live_id,
            "The scoring, the checks, the settings or the program have changed.": self.edition,
            "The prices or the flex tier have changed.": [self.prices, self.flex],
            f"The experiment has been {'archived' if self.archived else 'restored'}.": self.archived,
            f"The experiment is now called {self.name}.": self.name,
        }

    @property
    def metrics(self) -> dict[str, Metric]:
        return as_metrics(self.weights)

    @property
    def billing(self) -> Billing:
        return Billing({spec: Price(**price) for spec, price in self.prices.items()}, self.flex)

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

    def study_cases(self) -> None:
        """Call before grading: some checks read a case by what the other cases show."""
        if self.pipeline.grader.reads_whole_column:
            rows = self.problem_set.current_revisions().values_list("problem__name", "data", "category")
            self.pipeline.grader.study([ProblemSpec(*row) for row in rows])

    # Whoever calls the methods below holds the lock.

    def revise(self, **values: object) -> bool:
        """Change what verdicts rest on, if it differs."""
        changed = {name: value for name, value in values.items() if getattr(self, name) != value}
        if changed:
            vars(self).update(changed, edition=self.edition + 1)
            vars(self).pop("pipeline", None)
            self.save(update_fields=[*changed, "edition"])
            self.refresh_staleness()
        return bool(changed)

    def note_program(self) -> bool:
        """A verdict is about one state of the user's program, and of their checks. True if the program changed."""
        identity, seen = self.pipeline.identity() if self.runs_users_program else "", self.program
        self.revise(program=f"{identity}:{self.pipeline.grader.code_digest()[:16]}".removesuffix(":"))
        return not seen.startswith(identity)

    def go_live(self, version: "Version", decision: Decision | None = None) -> None:
        self.live = version
        self.save(update_fields=["live"])
        Activation.objects.create(experiment=self, version=version, decision=decision)

    def refresh_staleness(self) -> None:
        """Call after any change to the live version, the problems, the weights, the grades or the decisions."""
        stored = Experiment.objects.select_related("problem_set", "live").get(pk=self.pk)
        awaiting, stale = ReviewItem.State.AWAITING, ReviewItem.State.STALE
        standing: set[int | None] = set()
        changed: dict[str, list[int]] = {}
        for iteration in (
            self.iterations.filter(item__state__in=[awaiting, stale])
            .select_related("item", "measurement")
            .defer("measurement__report")
            .order_by("id")
        ):
            assert iteration.item is not None
            note = stored._why_stale(iteration, standing)
            if not note:
                standing.add(iteration.pk)
            if note != iteration.item.note:
                changed.setdefault(note, []).append(iteration.item.pk)
        for note, item_ids in changed.items():
            ReviewItem.objects.filter(pk__in=item_ids).update(note=note, state=stale if note else awaiting)

    def _why_stale(self, iteration: "Iteration", standing: set[int | None]) -> str:
        if iteration.problems_edition != self.problem_set.edition:
            return "The problems have changed since it was measured."
        if iteration.experiment_edition != self.edition:
            return "The weights, the pipeline's settings or its program have changed since it was measured."
        if iteration.measurement and iteration.measurement.regraded_trials().exists():
            return REGRADED
        if iteration.parent_id != self.live_id and iteration.base_id not in standing:
            return f"Its parent is neither the live version, {self.live}, nor waiting to follow it."
        return ""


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
