from typing import Self

from django.db import models

from coach.models.projects import Project
from coach.rules import RULES


class SessionQuerySet(models.QuerySet["Session"]):
    def listed(self, project: int | None = None) -> Self:
        """Newest first, and without subagents."""
        rows = self.filter(agent="").defer("state").order_by("-started_at", "-id")
        return rows.filter(project=project) if project else rows


class Session(models.Model):
    """One agent's work. A subagent has a row of its own, under the same key."""

    key = models.CharField(max_length=200)
    agent = models.CharField(max_length=200, blank=True)
    agent_type = models.CharField(max_length=200, blank=True)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="subagents")
    forked_from = models.CharField(max_length=200, blank=True, db_index=True)  # A key, where the transcript names one.
    # The key of the first among a session and its forks. They and their subagents are one session to the ratchet.
    origin = models.CharField(max_length=200, db_index=True)
    trusted = models.BooleanField(default=True)  # False where whoever reported it has no say in the project.
    project = models.ForeignKey(Project, models.CASCADE, related_name="sessions", db_index=False)
    client = models.CharField(max_length=200)
    live = models.BooleanField(default=False)  # It has reported by itself, as opposed to being imported.
    model = models.CharField(max_length=200, blank=True)  # The latest.
    calls = models.JSONField(default=dict)  # family → count
    failed_edits = models.PositiveIntegerField(default=0)
    state = models.JSONField(default=dict)  # The engine's.
    started_at = models.DateTimeField()
    last_at = models.DateTimeField()

    objects = SessionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "agent"], name="one_session_per_agent")]
        indexes = [models.Index(fields=["project", "started_at"]), models.Index(fields=["agent", "started_at"])]

    def __str__(self) -> str:
        return f"{self.agent_type or 'subagent'} {self.agent[:8]}" if self.agent else self.key[:8]

    def get_absolute_url(self) -> str:
        return f"/coach/timeline/{self.pk}/"

    @property
    def call_count(self) -> int:
        return sum(self.calls.values())

    def add_calls(self, family: str, calls: int, failed_edits: int) -> None:
        """Either number may be negative, for calls that turn out to be another session's."""
        self.failed_edits = max(self.failed_edits + failed_edits, 0)
        if calls < 0 and self.calls.get(family, 0) < -calls:  # They are of a turn whose family is not known.
            family = max(self.calls, key=self.calls.__getitem__, default=family)
        counts = self.calls | {family: self.calls.get(family, 0) + calls}
        self.calls = {name: count for name, count in counts.items() if count > 0}


class Turn(models.Model):
    """A turn's calls, as `Call.stored` gives them. A row without calls marks a prompt."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="turns", db_index=False)
    key = models.CharField(max_length=200)
    calls = models.JSONField()
    family = models.CharField(max_length=8, blank=True)  # That the session counts its calls under; blank if not known.
    at = models.DateTimeField()
    tokens = models.BigIntegerField(null=True)  # Null until the whole turn has been read from a transcript.
    dollars = models.FloatField(null=True)  # Null also without a count of tokens, or a price.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key"], name="one_turn_per_key")]
        indexes = [models.Index(fields=["session", "at", "id"]), models.Index(fields=["key", "at"])]

    def __str__(self) -> str:
        return self.key


class SuggestionQuerySet(models.QuerySet["Suggestion"]):
    def listed(self, **filters: object) -> Self:
        """Newest first. Filters that are None or blank are left out."""
        given = {key: value for key, value in filters.items() if value not in (None, "")}
        return self.filter(**given).order_by("-at", "-id")


class Suggestion(models.Model):
    """One firing of a rule."""

    class Delivery(models.TextChoices):
        SPOKEN = "spoken"
        WITHHELD = "withheld"
        OBSERVED = "observed"

    class Reason(models.TextChoices):
        DRAWN = "drawn", "by lot"
        REDIRECTED = "redirected", "the call was blocked"
        MODE = "mode", "the rule only observes"
        BACKED_OFF = "backed-off", "backing off, after being ignored"
        PAST = "past", "found in a transcript"

    session = models.ForeignKey(Session, models.CASCADE, related_name="suggestions", db_index=False)
    project = models.ForeignKey(Project, models.CASCADE, related_name="suggestions", db_index=False)
    event = models.CharField(max_length=200)  # The id of the turn or the call.
    call = models.CharField(max_length=200)  # The id of the call that completed the pattern.
    imported = models.BooleanField(default=False)  # Found in a transcript, and not while the agent worked.
    rule = models.CharField(max_length=32)
    family = models.CharField(max_length=8)
    text = models.TextField()
    delivery = models.CharField(max_length=8, choices=Delivery)
    reason = models.CharField(max_length=12, choices=Reason, blank=True)
    followed = models.BooleanField(null=True)  # Null until it shows, which it may never do.
    at = models.DateTimeField()

    objects = SuggestionQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["at", "id"]),
            models.Index(fields=["session", "rule", "event"]),
            # These two hold all that the tallies need, for one project and for all.
            models.Index(fields=["project", "rule", "family", "at", "delivery", "reason", "followed"]),
            models.Index(fields=["reason", "delivery", "followed", "rule", "family", "project"]),
        ]

    def __str__(self) -> str:
        return self.text

    def get_absolute_url(self) -> str:
        return f"/coach/timeline/{self.session_id}/?suggestion={self.pk}#suggestion-{self.pk}"

    @property
    def title(self) -> str:
        return RULES[self.rule].title


class EpisodeTurn(models.Model):
    """A turn that was spent in the pattern which a suggestion is about."""

    suggestion = models.ForeignKey(Suggestion, models.CASCADE, related_name="episode")
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="+", db_index=False)
    rule = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["turn", "rule"], name="one_episode_per_turn_and_rule")]

    def __str__(self) -> str:
        return f"{self.turn} in {self.rule}"


class SourceQuerySet(models.QuerySet["Source"]):
    def projects_by_stamp(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for stamp, project in self.values_list("stamp", "project"):
            found.setdefault(stamp, set()).update([project] if project else [])
        return found

    def add(self, projects_by_stamp: dict[str, set[int]]) -> None:
        self.bulk_create(
            Source(stamp=stamp, project_id=project)
            for stamp, projects in projects_by_stamp.items()
            for project in projects or [None]
        )


class Source(models.Model):
    """A folder that was imported whole, or a transcript as it was when it was imported."""

    stamp = models.CharField(max_length=32)  # A digest of its path, and of a file's size and time.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="+")  # Of a transcript.

    objects = SourceQuerySet.as_manager()

    def __str__(self) -> str:
        return self.stamp
