"""When the evidence is enough, and what it then asks for."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache, partial
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from coach.costs import cost_in
from coach.models import Principle, Project, Recommendation
from coach.ratchet.approval import KIND, last_item
from coach.ratchet.rates import Rate
from coach.ratchet.tallies import follow_rate, frequency, latest_sessions
from coach.rules import RULES
from coach.toolbox import by_capability, project_tools
from experiments.models import Decision, ReviewItem
from experiments.templatetags.kibitzer import money

Finding = Recommendation.Finding
# Each share must be cleared by the whole 95% interval, not merely by the estimate.
FREQUENT_SESSIONS, FREQUENT_ABOVE = 5, 0.15
ANSWERED_SUGGESTIONS, FOLLOWED_ABOVE, IGNORED_BELOW = 10, 0.6, 0.35
PRIORITY = 20
RECOUNTED = "Counted again, those sessions don't show the pattern often enough."
BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)


class News(NamedTuple):
    """A rule has fired, or it has shown whether a firing was followed."""

    family: str
    rule: str
    settled: bool


def reconsider(project: Project, news: Iterable[News]) -> None:
    for family, rule, settled in sorted(news) if project.is_real else ():
        earlier = list(project.recommendations.filter(family=family, rule=rule).select_related("item"))
        rate_since = cache(partial(follow_rate if settled else _frequency_since, project, family, rule))
        for finding in [Finding.FOLLOWED, Finding.IGNORED] if settled else [Finding.FREQUENT]:
            since = _open_since(each for each in earlier if each.finding == finding)
            if since and _is_enough(finding, rate_since(since)):
                _recommend(project, family, rule, finding)


def recount(project: Project) -> None:
    """Withdraw what waits on a count of sessions that no longer holds, now that more is known of those sessions."""
    waiting = project.recommendations.filter(item__state=ReviewItem.State.AWAITING, finding=Finding.FREQUENT)
    for each in waiting.select_related("item"):
        sessions = latest_sessions(project, each.family, each.evidence_since, each.item.created_at)
        if not _is_enough(Finding.FREQUENT, frequency(sessions, each.family, each.rule)):
            item = ReviewItem.objects.filter(pk=each.item_id, state=ReviewItem.State.AWAITING)
            item.update(state=ReviewItem.State.STALE, note=RECOUNTED)


def present_rate(recommendation: Recommendation) -> Rate:
    """Evidence goes on coming in while a recommendation waits. After that, this is the rate that it was made on."""
    if recommendation.item.state != ReviewItem.State.AWAITING:
        return Rate(recommendation.hits, recommendation.total)
    rate = _frequency_since if recommendation.finding == Finding.FREQUENT else follow_rate
    return rate(recommendation.project, recommendation.family, recommendation.rule, recommendation.evidence_since)


def _frequency_since(project: Project, family: str, rule: str, since: datetime) -> Rate:
    return frequency(latest_sessions(project, family, since), family, rule)


def _is_enough(finding: Finding, rate: Rate) -> bool:
    low, high = rate.interval
    if finding == Finding.FREQUENT:
        return rate.hits >= FREQUENT_SESSIONS and low >= FREQUENT_ABOVE
    is_clear = low >= FOLLOWED_ABOVE if finding == Finding.FOLLOWED else high <= IGNORED_BELOW
    return rate.total >= ANSWERED_SUGGESTIONS and is_clear


def _open_since(earlier: Iterable[Recommendation]) -> datetime | None:
    """From when evidence counts, so that a person isn't asked twice on the same. None while one of these is open."""
    since = BEGINNING
    for recommendation in earlier:
        item = last_item(recommendation)
        if decided := Decision.objects.filter(item=item).values_list("created_at", flat=True).first():
            since = max(since, decided)
        elif item.state in (ReviewItem.State.AWAITING, ReviewItem.State.MEASURING):
            return None
        elif item.note != RECOUNTED:
            since = max(since, item.created_at)
    return since


@transaction.atomic
def _recommend(project: Project, family: str, rule: str, finding: Finding) -> None:
    project = Project.objects.locked(project.pk)
    if not (change := _change(project, family, rule, finding)):
        return
    # Another finding may have asked for the same change.
    since = _open_since(project.recommendations.filter(Q(finding=finding) | Q(**change), family=family, rule=rule))
    rate_since = _frequency_since if finding == Finding.FREQUENT else follow_rate
    if not since or not _is_enough(finding, rate := rate_since(project, family, rule, since)):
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
    spent = cost_in(latest_sessions(project, family, since), family, rule)
    if spent.dollars is not None:
        summary += f" The {spent.turns:,} turns spent in the pattern cost {money(spent.dollars)}"
        summary += f", leaving out {spent.unpriced_turns:,} without a price." if spent.unpriced_turns else "."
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
    return {} if line in Principle.of(project, family).text else {"line": line}
