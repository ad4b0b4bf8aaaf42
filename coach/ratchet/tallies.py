"""What the log says: how often each rule fires, whether it is followed, and whether speaking matters."""

from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Count, Exists, F, IntegerField, OuterRef, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from coach.events import FAMILIES
from coach.models import Project, Session, Suggestion
from coach.ratchet.rates import Rate, RateChange, difference
from coach.rules import RULES

RECENT = 100


@dataclass
class RuleTally:
    """One rule on one family of models."""

    rule: str
    family: str
    calls: int
    firings: int = 0
    deliveries: dict[str, int] = field(default_factory=lambda: dict.fromkeys(Suggestion.Delivery.values, 0))
    followed: Rate = field(default_factory=Rate)  # Of those spoken.
    # Only firings that were spoken or withheld by lot are alike in all else.
    drawn_spoken: Rate = field(default_factory=Rate)
    drawn_withheld: Rate = field(default_factory=Rate)

    @property
    def per_100_calls(self) -> float | None:
        return 100 * self.firings / self.calls if self.calls else None

    @property
    def effect(self) -> RateChange | None:
        return difference(self.drawn_spoken, self.drawn_withheld)

    def add(self, delivery: str, reason: str, followed: bool | None, count: int) -> None:
        self.firings += count
        self.deliveries[delivery] += count
        if followed is not None and delivery == "spoken":
            self.followed.add(followed, count)
        if followed is not None and reason == "drawn":
            (self.drawn_spoken if delivery == "spoken" else self.drawn_withheld).add(followed, count)


def tallies(project: Project | None) -> dict[tuple[str, str], RuleTally]:
    """For one project, or pooled over all the real ones."""
    sessions, suggestions = Session.objects.all(), Suggestion.objects.all()
    if project:
        sessions, suggestions = sessions.filter(project=project), suggestions.filter(project=project)
    else:
        others = list(Project.objects.not_evidence().values_list("pk", flat=True))
        sessions, suggestions = sessions.exclude(project__in=others), suggestions.exclude(project__in=others)
    calls = sessions.aggregate(**{family: Sum(Cast(KT(f"calls__{family}"), IntegerField())) for family in FAMILIES})
    table = {(rule, family): RuleTally(rule, family, calls[family] or 0) for rule in RULES for family in FAMILIES}
    groups = suggestions.values_list("reason", "delivery", "followed", "rule", "family").annotate(count=Count("*"))
    for reason, delivery, followed, rule, family, count in groups:
        table[rule, family].add(delivery, reason, followed, count)
    return table


def follow_rate(project: Project, family: str, rule: str, since: datetime) -> Rate:
    spoken = project.suggestions.filter(rule=rule, family=family, at__gt=since, delivery="spoken")
    answered = spoken.exclude(followed=None).exclude(reason="redirected").filter(session__trusted=True)
    outcomes = list(answered.order_by("-at").values_list("followed", flat=True)[:RECENT])
    return Rate(sum(map(bool, outcomes)), len(outcomes))


def latest_sessions(project: Project, family: str, after: datetime | None, until: datetime | None = None) -> list[str]:
    """The origins of the latest sessions begun in this time, in which a model of the family made calls."""
    worked = Session.objects.filter(origin=OuterRef("key"), calls__has_key=family, trusted=True)
    sessions = project.sessions.filter(Exists(worked), agent="", origin=F("key"))
    sessions = sessions.filter(started_at__gt=after) if after else sessions
    sessions = sessions.filter(started_at__lte=until) if until else sessions
    return list(sessions.order_by("-started_at", "key").values_list("key", flat=True)[:RECENT])


def frequency(origins: list[str], family: str, rule: str) -> Rate:
    """In how many of these sessions the pattern showed, be it in a subagent or a fork."""
    fired = Exists(Suggestion.objects.filter(session=OuterRef("pk"), rule=rule, family=family))
    return Rate(Session.objects.filter(fired, origin__in=origins).values("origin").distinct().count(), len(origins))
