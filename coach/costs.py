"""What the turns spent in each pattern cost. That is not a saving: their work would have cost something anyway."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from heapq import nlargest
from operator import mul
from typing import Any, NamedTuple

from django.db.models import Avg, Count, DateField, Q, QuerySet, Sum
from django.db.models.functions import Cast

from coach.events import Tokens
from coach.models import EpisodeTurn, Project, Session, Suggestion, Turn
from coach.rules import RULES
from experiments.providers.prices import listed_tariff
from experiments.providers.usage import Usage

METHOD = (
    "A turn is one reply of the model that calls tools. It is priced from its transcript's tokens at list prices, "
    "with cached tokens at their own rates. These figures are what the turns spent in a pattern cost, not what you "
    "would save. A turn can be in two patterns."
)
WORST = 3
WEEKS = 8
# A long prompt may be billed at higher rates, which begin at a multiple of this.
RATE_STEP = 4_000


class Sums(NamedTuple):
    """Of one episode."""

    dollars: float
    turns: int
    tokens: int
    priced_turns: int
    suggestion: int


@dataclass
class Spent:
    turns: int = 0
    tokens: int = 0
    dollars: float | None = None  # Of the turns that have a price.
    unpriced_turns: int = 0


@dataclass(kw_only=True)
class EpisodeCost(Spent):
    at: datetime
    url: str


@dataclass(kw_only=True)
class WeekCost(Spent):
    monday: date


@dataclass(kw_only=True)
class RuleCost(Spent):
    rule: str
    title: str
    line: str  # For CLAUDE.md or AGENTS.md.
    episodes: int = 0
    would_speak: int = 0  # Or did.
    worst: list[EpisodeCost] = field(default_factory=list)
    weeks: list[WeekCost] = field(default_factory=list)


@dataclass
class Costs:
    rules: list[RuleCost]  # Those that have fired, the dearest first.
    sessions: int
    dollars: float | None  # Of all turns, in a pattern or not.
    weeks: list[date]  # The latest in which an agent worked.
    caveat: str
    method: str = METHOD


def price_of(model: str, tokens: Tokens) -> float | None:
    """By the providers' price list, which is too slow to ask about each of a month's turns."""
    prompt = sum(tokens) - tokens.output
    rates = _rates(model, RATE_STEP * max(-(-prompt // RATE_STEP), 1)) if any(tokens) else None
    return sum(map(mul, rates, tokens)) if rates else None


@lru_cache(maxsize=4096)
def _rates(model: str, prompt: int) -> tuple[float, ...] | None:
    """Dollars for one token of each kind in `Tokens`, under a prompt of this length."""
    if not (tariff := listed_tariff(model, "")):
        return None
    whole = Usage(prompt, 0)
    written = replace(whole, cache_write_tokens=prompt)
    inputs = [whole, replace(whole, cache_read_tokens=prompt), written, replace(written, cache_write_1h_tokens=prompt)]
    output = tariff.cost(Usage(prompt, prompt)) - tariff.cost(whole)
    return tuple(dollars / prompt for dollars in (*map(tariff.cost, inputs), output))


def cost_in(origins: list[str], family: str, rule: str) -> Spent:
    """Of one pattern in these sessions, with their subagents and forks."""
    sessions = Session.objects.filter(origin__in=origins)
    suggestions = Suggestion.objects.filter(session__in=sessions, family=family, rule=rule)
    return Spent(**_total(list(_measured(suggestions).values())))


def costs_of(projects: Iterable[Project] | None) -> Costs:
    """For these projects, or for all the real ones."""
    chosen = Project.objects.filter(kind=Project.Kind.REAL) if projects is None else projects
    sessions = Session.objects.filter(project__in=chosen)
    # A turn of no tokens is a prompt, or part of a reply that another turn has paid for.
    unpriced = Q(dollars=None) & ~Q(tokens=0) & ~Q(calls=[])
    overall = Turn.objects.filter(session__in=sessions).aggregate(
        paid=Sum("dollars"), usual=Avg("dollars"), lacks=Count("pk", filter=unpriced)
    )
    origins = sessions.aggregate(count=Count("origin", distinct=True))["count"]
    active = sessions.values_list(Cast("last_at", DateField()), flat=True).distinct()
    suggestions = Suggestion.objects.filter(project__in=chosen)
    rules, unmeasured = _by_rule(suggestions, set(map(_monday, active)), overall["usual"] or 0)
    weeks = [week.monday for week in rules[0].weeks] if rules else []
    lacks_prices = bool(overall["lacks"]) or any(rule.unpriced_turns for rule in rules)
    return Costs(rules, origins, overall["paid"], weeks, _caveat(lacks_prices, unmeasured))


def _by_rule(suggestions: QuerySet[Suggestion], active_weeks: set[date], usual: float) -> tuple[list[RuleCost], int]:
    """And the number of firings whose turns are not known. A turn without a price ranks as if it cost the `usual`."""
    measured, unmeasured = _measured(suggestions), 0
    episodes: defaultdict[str, defaultdict[date, list[Sums]]] = defaultdict(lambda: defaultdict(list))
    would_speak = dict.fromkeys(RULES, 0)
    rows = suggestions.values_list("pk", "rule", "delivery", "reason", Cast("at", DateField()))
    for pk, name, delivery, reason, day in rows:
        episodes[name][_monday(day)].append(measured.get(pk) or Sums(0, 0, 0, 0, pk))
        would_speak[name] += delivery == "spoken" or reason == "past"
        unmeasured += pk not in measured and reason != "redirected"
    mondays = sorted(active_weeks.union(*episodes.values()))[-WEEKS:]
    rules = [_rule_cost(name, weeks, mondays, would_speak[name], usual) for name, weeks in episodes.items()]
    rules.sort(key=lambda r: ((r.dollars or 0) + usual * r.unpriced_turns, r.turns, r.episodes), reverse=True)
    return rules, unmeasured


def _rule_cost(
    name: str, weeks: dict[date, list[Sums]], mondays: list[date], would_speak: int, usual: float
) -> RuleCost:
    episodes = [episode for week in weeks.values() for episode in week]
    dearest = nlargest(WORST, episodes, key=lambda e: (e.dollars + usual * (e.turns - e.priced_turns), e))
    worst = {episode.suggestion: _total([episode]) for episode in dearest}
    rows = Suggestion.objects.in_bulk(worst)
    return RuleCost(
        **_total(episodes),
        rule=name,
        title=RULES[name].title,
        line=RULES[name].principle,
        episodes=len(episodes),
        would_speak=would_speak,
        worst=[EpisodeCost(**worst[pk], at=rows[pk].at, url=rows[pk].get_absolute_url()) for pk in worst if pk in rows],
        weeks=[WeekCost(**_total(weeks.get(monday, [])), monday=monday) for monday in mondays],
    )


def _caveat(lacks_prices: bool, unmeasured: int) -> str:
    sentences = []
    if lacks_prices:
        sentences.append(
            "The dollars leave out turns without a price: hooks carry no tokens, so import those sessions' "
            "transcripts, and some models are not on the price list. In the ranking, each counts as an average turn."
        )
    if unmeasured:
        sentences.append(f"The turns of {unmeasured:,} of the episodes are not known. Import their transcripts again.")
    return " ".join(sentences)


def _measured(suggestions: QuerySet[Suggestion]) -> dict[int, Sums]:
    """By id, those whose turns are known."""
    episodes = EpisodeTurn.objects.filter(suggestion__in=suggestions).values_list("suggestion")
    rows = episodes.annotate(Sum("turn__dollars"), Count("pk"), Sum("turn__tokens"), Count("turn__dollars"))
    return {pk: Sums(dollars or 0, turns, tokens or 0, priced, pk) for pk, dollars, turns, tokens, priced in rows}


def _total(episodes: list[Sums]) -> dict[str, Any]:
    """The fields of `Spent`."""
    dollars, turns, tokens, priced = (sum(episode[place] for episode in episodes) for place in range(4))
    return {"turns": turns, "tokens": tokens, "dollars": dollars if priced else None, "unpriced_turns": turns - priced}


@lru_cache(maxsize=1024)
def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())
