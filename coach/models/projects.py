import posixpath
from collections import Counter
from typing import Self

from django.db import models

from coach.rules import RULES
from coach.rules.base import Setting
from experiments.access.models import Token
from experiments.models import Experiment, ReviewItem
from experiments.models.seen import check_seen


class ProjectQuerySet(models.QuerySet["Project"]):
    def locked(self, pk: int) -> "Project":
        # `no_key` lets sessions go on adding rows that point to it.
        project = self.select_for_update(no_key=True).get(pk=pk)
        check_seen(Project, ReviewItem)
        return project

    def not_evidence(self) -> Self:
        return self.exclude(kind=Project.Kind.REAL)


class Project(models.Model):
    """A folder that agents work in."""

    class Kind(models.TextChoices):
        REAL = "real"
        SAMPLE = "sample"
        TRIALS = "trials"  # The sessions of experiments' trials.

    kind = models.CharField(max_length=8, choices=Kind, default=Kind.REAL)
    folder = models.CharField(max_length=500)
    long_name = models.CharField(max_length=500, blank=True)  # Where another project's folder has the same name.
    rule_settings = models.JSONField(default=dict)  # family → rule → mode and thresholds, where not the default
    test_commands = models.JSONField(default=list)
    installed_tools = models.JSONField(default=list)
    seen_tools = models.JSONField(default=dict)  # client → tool → the day it was last used, as an ordinal
    added_tools = models.JSONField(default=list)
    hidden_capabilities = models.JSONField(default=list)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "folder"], name="one_project_per_folder")]

    def __str__(self) -> str:
        return (self.long_name or posixpath.basename(self.folder))[:100] or self.folder or "(no folder)"

    def get_absolute_url(self) -> str:
        return f"/coach/projects/{self.pk}/"

    def seen_state(self) -> dict[str, object]:
        principles = self.principles.order_by("family").values_list("family", "own_text", "experiment", "template")
        return {
            "The rules' modes or thresholds have changed.": self.rule_settings,
            "A principle or its link has changed.": list(principles),
            "The tools have changed.": [self.added_tools, self.hidden_capabilities, self.test_commands],
        }

    @property
    def is_real(self) -> bool:
        return self.kind == self.Kind.REAL

    def settings_for(self, family: str) -> dict[str, Setting]:
        saved = self.rule_settings.get(family, {})
        return {name: rule.setting(family, saved.get(name, {})) for name, rule in RULES.items()}


class TokenTie(models.Model):
    """The one project that a token may report on."""

    token = models.OneToOneField(Token, models.CASCADE, related_name="+")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    trusted = models.BooleanField()  # Its sessions count towards recommendations.

    def __str__(self) -> str:
        return f"{self.token} for {self.project}"


class Principle(models.Model):
    """The standing instruction for one family of models: an experiment's live prompt, if linked, then our lines."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="principles")
    family = models.CharField(max_length=8)
    own_text = models.TextField(blank=True)
    experiment = models.ForeignKey(Experiment, models.PROTECT, null=True, related_name="+")
    template = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "family"], name="one_principle_per_family")]

    def __str__(self) -> str:
        return f"{self.project}'s principle for {self.family}"

    @classmethod
    def of(cls, project: Project, family: str) -> "Principle":
        stored = cls.objects.filter(project=project, family=family).select_related("experiment__live").first()
        return stored or cls(project=project, family=family)

    @property
    def prompt(self) -> str:
        return self.experiment.live_version.spec.templates.get(self.template, "") if self.experiment else ""

    @property
    def text(self) -> str:
        in_prompt = set(filter(None, self.prompt.splitlines()))
        return with_line(self.prompt, "\n".join(line for line in self.own_text.splitlines() if line not in in_prompt))


def long_names(folders: list[str]) -> dict[str, str]:
    """For folders of one name, as much of the end of each path as tells it from the others."""
    endings = {folder: ["/".join(folder.split("/")[-size:]) for size in range(2, 12)] for folder in folders}
    uses = Counter(ending for own in endings.values() for ending in set(own))
    return {folder: next((each for each in own if uses[each] == 1), folder) for folder, own in endings.items()}


def with_line(text: str, line: str) -> str:
    return f"{text.rstrip()}\n{line}".strip()
