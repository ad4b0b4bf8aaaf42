"""When the evidence is enough, and what it then asks for."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, partial
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from coach.models import Principle, Project, Recommendation
from coach.ratchet.approval import KIND
from coach.ratchet.rates import Rate
from coach.ratchet.tallies import follow_rate, frequency
from coach.rules import RULES
from coach.toolbox import by_capability, project_tools
from experiments.models import ReviewItem

Finding = Recommendation.Finding
# Each share must be cleared by the whole 95% interval, not merely by the estimate.
FREQUENT_SESSIONS, FREQUENT_ABOVE = 5, 0.15
ANSWERED_SUGGESTIONS, FOLLOWED_ABOVE, IGNORED_BELOW = 10, 0.6, 0.35
PRIORITY = 20
BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


class News(NamedTuple):
    """A rule has fired, or it has shown whether a firing was followed."""

    family: str
    rule: str
    settled: bool


def reconsider(project: Project, news: Iterable[News]) -> None:
    for family, rule, settled in sorted(news) if project.is_real else ():
        since = _open_findings(project, family, rule)
        findings = [Finding.FOLLOWED, Finding.IGNORED] if settled else [Finding.FREQUENT]
        rate_since = cache(partial(follow_rate if settled else _frequency_since, project, family, rule))
        for finding in findings:
            if finding in since and _is_enough(finding, rate := rate_since(since[finding])):
                _recommend(project, family, rule, finding, rate, since[finding])


def present_rate(recommendation: Recommendation) -> Rate:
    """Evidence goes on coming in while a recommendation waits. After that, this is the rate that it was made on."""
    if recommendation.item.state != ReviewItem.State.AWAITING:
        return Rate(recommendation.hits, recommendation.total)
    rate = _frequency_since if recommendation.finding == Finding.FREQUENT else follow_rate
    return rate(recommendation.project, recommendation.family, recommendation.rule, recommendation.evidence_since)


def _frequency_since(project: Project, family: str, rule: str, since: datetime) -> Rate:
    return frequency(project.sessions.filter(started_at__gt=since), family, rule)


def _is_enough(finding: Finding, rate: Rate) -> bool:
    low, high = rate.interval
    if finding == Finding.FREQUENT:
        return rate.hits >= FREQUENT_SESSIONS and low >= FREQUENT_ABOVE
    is_clear = low >= FOLLOWED_ABOVE if finding == Finding.FOLLOWED else high <= IGNORED_BELOW
    return rate.total >= ANSWERED_SUGGESTIONS and is_clear


def _open_findings(project: Project, family: str, rule: str) -> dict[str, datetime]:
    """The findings that aren't in the queue, and from when evidence counts: a person is not asked twice on the same."""
    since = dict.fromkeys(Finding.values, BEGINNING)
    earlier = project.recommendations.filter(family=family, rule=rule).order_by("id")
    waiting = set()
    for finding, state, made, decided in earlier.values_list(
        "finding", "item__state", "item__created_at", "item__decision__created_at"
    ):
        since[finding] = decided or made
        if state == ReviewItem.State.AWAITING:
            waiting.add(finding)
    return {finding: at for finding, at in since.items() if finding not in waiting}


@transaction.atomic
def _recommend(project: Project, family: str, rule: str, finding: Finding, rate: Rate, since: datetime) -> None:
    project = Project.objects.locked(project.pk)
    change = _change(project, family, rule, finding)
    if (
        not change
        or project.recommendations.filter(family=family, rule=rule, item__state="awaiting", **change).exists()
    ):
        return
    who = "other models" if family == "other" else family.capitalize()
    if "line" in change:
        title = f"Add to the principle for {who}: {RULES[rule].title}"
    else:
        title = f"Change the rule from {change['old_mode']} to {change['new_mode']} for {who}: {RULES[rule].title}"
    if finding == Finding.FREQUENT:
        summary = f"The pattern showed in {rate.hits} of {rate.total} recent sessions with {who}."
    else:
        summary = f"The suggestion was followed {rate.hits} of {rate.total} times that it was spoken to {who}."
    item = ReviewItem.objects.create(kind=KIND, subject=str(project), title=title, summary=summary, priority=PRIORITY)
    recommendation = project.recommendations.create(
        item=item,
        family=family,
        rule=rule,
        finding=finding,
        hits=rate.hits,
        total=rate.total,
        evidence_since=since,
        **change,
    )
    item.url = recommendation.get_absolute_url()
    item.save(update_fields=["url"])


def _change(project: Project, family: str, name: str, finding: Finding) -> dict[str, str]:
    rule, mode = RULES[name], project.settings_for(family)[name].mode
    if finding == Finding.IGNORED:
        return {"old_mode": mode, "new_mode": "observe"} if mode == "suggest" else {}
    if finding == Finding.FOLLOWED and mode == "suggest" and "redirect" in rule.modes:
        return {"old_mode": mode, "new_mode": "redirect"}
    line = rule.principle
    if finding == Finding.FOLLOWED:
        line = rule.default_line(by_capability(project, project_tools(project, "claude-code", timezone.now())))
    at_the_gate = project.recommendations.filter(
        family=family, line=line, iteration__item__state__in=["measuring", "awaiting"]
    )
    return {} if line in Principle.of(project, family).text or at_the_gate.exists() else {"line": line}
