"""What the turns spent in each pattern cost. That is not a saving: their work would have cost something anyway."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from heapq import heappush, heappushpop
from operator import mul

from django.db.models import Count, QuerySet, Sum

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


@dataclass
class Spent:
    turns: int = 0
    tokens: int = 0
    dollars: float | None = None  # Of the turns that have a price.
    unpriced_turns: int = 0

    def add(self, other: "Spent") -> None:
        self.turns += other.turns
        self.tokens += other.tokens
        self.unpriced_turns += other.unpriced_turns
        if other.dollars is not None:
            self.dollars = (self.dollars or 0) + other.dollars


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
    turns = EpisodeTurn.objects.filter(suggestion__session__in=sessions, suggestion__family=family, rule=rule)
    return _spent(*turns.aggregate(**_sums("turn")).values())


def costs_of(projects: Iterable[Project] | None) -> Costs:
    """For these projects, or for all the real ones."""
    chosen = Project.objects.filter(kind=Project.Kind.REAL) if projects is None else projects
    sessions = Session.objects.filter(project__in=chosen)
    overall = Turn.objects.filter(session__in=sessions).aggregate(dollars=Sum("dollars"))
    origins = sessions.aggregate(count=Count("origin", distinct=True))["count"]
    active = sessions.datetimes("last_at", "week", "DESC", tzinfo=UTC)[:WEEKS]
    rules, unmeasured = _by_rule(Suggestion.objects.filter(project__in=chosen), set(map(_monday, active)))
    weeks = [week.monday for week in rules[0].weeks] if rules else []
    return Costs(rules, origins, overall["dollars"], weeks, _caveat(rules, unmeasured))


def _by_rule(suggestions: QuerySet[Suggestion], active_weeks: set[date]) -> tuple[list[RuleCost], int]:
    """And the number of firings whose turns are not known."""
    rows = suggestions.values_list("rule", "pk", "session", "at", "delivery", "reason").annotate(
        **_sums("episode__turn")
    )
    rules: dict[str, RuleCost] = {}
    episodes: defaultdict[str, list[tuple[float, int, datetime, int, int, Spent]]] = defaultdict(list)
    weeks: dict[tuple[str, date], WeekCost] = {}
    unmeasured = 0
    for name, pk, session, at, delivery, reason, *sums in rows.iterator():
        if name not in rules:
            rules[name] = RuleCost(rule=name, title=RULES[name].title, line=RULES[name].principle)
        rule, spent, monday = rules[name], _spent(*sums), _monday(at)
        rule.add(spent)
        rule.episodes += 1
        rule.would_speak += delivery == "spoken" or reason == "past"
        unmeasured += not spent.turns and reason != "redirected"
        if (name, monday) not in weeks:
            weeks[name, monday] = WeekCost(monday=monday)
        weeks[name, monday].add(spent)
        keep = heappush if len(episodes[name]) < WORST else heappushpop
        keep(episodes[name], (*_weight(spent), at, pk, session, spent))
    mondays = sorted(active_weeks | {monday for _, monday in weeks})[-WEEKS:]
    for name, rule in rules.items():
        rule.weeks = [weeks.get((name, monday), WeekCost(monday=monday)) for monday in mondays]
        rule.worst = [
            EpisodeCost(**vars(spent), at=at, url=Suggestion(pk=pk, session_id=session).get_absolute_url())
            for *_, at, pk, session, spent in sorted(episodes[name], reverse=True)
        ]
    return sorted(rules.values(), key=lambda rule: (*_weight(rule), rule.episodes), reverse=True), unmeasured


def _caveat(rules: list[RuleCost], unmeasured: int) -> str:
    sentences = []
    if any(rule.unpriced_turns for rule in rules):
        sentences.append(
            "The dollars leave out turns without a price: hooks carry no tokens, so import those sessions' "
            "transcripts, and some models are not on the price list."
        )
    if unmeasured:
        sentences.append(f"The turns of {unmeasured:,} of the episodes are not known. Import their transcripts again.")
    return " ".join(sentences)


def _sums(turn: str) -> dict[str, Count | Sum]:
    dollars = f"{turn}__dollars"
    return {"all": Count(turn), "used": Sum(f"{turn}__tokens"), "paid": Sum(dollars), "priced": Count(dollars)}


def _spent(turns: int, tokens: int | None, dollars: float | None, priced: int) -> Spent:
    return Spent(turns, int(tokens or 0), dollars, turns - priced)


def _weight(spent: Spent) -> tuple[float, int]:
    return spent.dollars or 0, spent.turns


def _monday(at: datetime) -> date:
    return at.date() - timedelta(days=at.weekday())
