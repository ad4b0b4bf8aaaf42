"""One agent's transcript, run through the rules from its first line and laid over what is stored of that agent.

The rules see every turn, but only fresh ones change the log: those that no transcript has given whole before, and all
after them. So an import is safe to repeat, and it fills in whatever the hooks missed.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.db import transaction

from coach.coaching import open_session, project_at, suggestion_of
from coach.costs import price_of
from coach.engine import Coach, Delivery, Reason, Response, without_speaking
from coach.events import Event, family_of
from coach.forks import Lineage, open_codex_subagent
from coach.models import EpisodeTurn, Project, Session, Suggestion, Turn
from coach.models.hot_queries import NewTurn, add_to_episodes, add_turns, begin_by, insert, last_turn_id, save_progress
from coach.ratchet.recommend import News
from coach.readers.calls import with_own_tests
from coach.readers.loose import Json
from coach.rules.base import Setting, Tools
from coach.toolbox import notice_tools, tools_of


@dataclass
class Gains:
    """What an import has added to the log. Calls that only move from a fork to its origin add nothing."""

    agents: set[tuple[str, str]] = field(default_factory=set)
    calls: int = 0
    known_calls: int = 0
    failed_edits: int = 0
    firings: Counter[str] = field(default_factory=Counter)
    would_speak: Counter[str] = field(default_factory=Counter)
    news: dict[int, set[News]] = field(default_factory=dict)  # For each project that was read, with news or not.

    def count(self, suggestion: Suggestion, change: int) -> None:
        self.firings[suggestion.rule] += change
        self.would_speak[suggestion.rule] += change * (suggestion.reason == Suggestion.Reason.PAST)


@dataclass
class PastFiring:
    """A firing in the replay, whose episode may still be going on."""

    found: Suggestion
    is_fresh: bool
    unsaved_turns: list[str]
    row: Suggestion | None = None  # What stands for it in the log: `found`, or a firing that was there before.


class SessionReplay:
    def __init__(self, gains: Gains) -> None:
        self.gains = gains
        self.state: dict[str, Any] = {}
        self.firings: list[PastFiring] = []
        self.latest: dict[str, PastFiring] = {}
        self.owners: dict[str, Session] = {}  # Of the turns that are copies of another session's.
        self.is_fresh = False
        self.last_turn_before: int | None = None  # The greatest id of a turn when this began to store.
        self.tools: Tools = {}
        self.tools_day: date | None = None
        self.settings: dict[str, dict[str, Setting]] = {}

    @transaction.atomic(savepoint=False)
    def store(self, events: list[Event]) -> Session:
        if self.last_turn_before is None:
            self.last_turn_before = last_turn_id()
        session = self._open(events)
        lineage = Lineage.of(session, events)
        stored = lineage.stored_turns(events)
        counts_before = {member.pk: (member.calls, member.failed_edits) for member in lineage.members.values()}
        new, seen, rewatched = [], set(), set()
        for event in events:
            rows = stored.get(event.id, [])
            if event.id in seen or any(self._has_written(row, session) for row in rows):
                continue  # Clients write some lines twice.
            seen.add(event.id)
            event = with_own_tests(event, session.project.test_commands)
            if rows:
                if is_fresh := self._merge(lineage, rows, event):
                    rewatched.add((self.owners.get(event.id, session).pk, event.id))
            else:
                family = family_of(event.model)
                new.append(NewTurn(event, family, sum(event.tokens), price_of(event.model, event.tokens)))
                session.add_calls(family, len(event.calls), sum(call.failed_edit for call in event.calls))
                is_fresh = self.is_fresh = self.is_fresh or bool(event.calls)
            if is_fresh:
                self.gains.agents.add((session.key, session.agent))
            self._watch(session, event, is_fresh)
        if session.live or stored:  # Hooks know a prompt by another id.
            session.turns.filter(calls=[], tokens=None, at__lte=events[-1].at).exclude(key__in=seen).delete()
        add_turns(session, new)
        if rewatched:
            self._revise(rewatched)
        if self.is_fresh:
            self._save_firings(session, may_be_logged=bool(stored) or session.live)
        self.firings = list(self.latest.values())
        self._save_sessions(lineage, counts_before)
        return session

    def _open(self, events: list[Event]) -> Session:
        first, last = events[0], events[-1]
        session = open_codex_subagent(first) if first.agent and first.client == "codex" else open_session(first)
        if not session.agent and not session.live and session.subagents.exists() and not session.turns.exists():
            _move(session, project_at(first.folder))  # A subagent's file came first, and may name another folder.
        started_at, forked_from = min(session.started_at, first.began or first.at), last.forked_from
        if forked_from == session.key and not session.agent:
            forked_from = ""
        if started_at != session.started_at or forked_from not in ("", session.forked_from):
            session.started_at, session.forked_from = started_at, forked_from or session.forked_from
            session.save(update_fields=["started_at", "forked_from"])
        if session.parent_id:
            begin_by(session.parent_id, started_at)
        if last.at >= session.last_at or not session.model:
            session.model = next((event.model for event in reversed(events) if event.model), session.model)
        session.last_at = max(session.last_at, last.at)
        session.agent_type = last.agent_type or session.agent_type
        self.gains.news.setdefault(session.project_id, set())
        return session

    def _has_written(self, row: Turn, session: Session) -> bool:
        return row.pk > (self.last_turn_before or 0) and row.session is session and row.tokens is not None

    def _merge(self, lineage: Lineage, rows: list[Turn], event: Event) -> bool:
        """Leave one row for the turn, with its rightful owner and all that is known of it. Tells if it is fresh."""
        session, (turn, *copies) = lineage.own, rows
        family = family_of(event.model) if event.model or not turn.family else turn.family
        holder = owner = turn.session
        if holder is not session and lineage.rank(session) < lineage.rank(holder):
            owner = session
        if owner is not session:
            self.owners[event.id] = owner
        known = {call["id"]: call for call in turn.calls}
        told = {call.id: call.stored() for call in event.calls if call.outcome != "unknown" or call.id not in known}
        self.gains.known_calls += sum(call.id in known for call in event.calls)
        # The file may have been cut off within this turn, then or now.
        is_whole = all(id in told or call["outcome"] == "unknown" for id, call in known.items())
        has_grown = any(id not in known or known[id]["outcome"] == "unknown" for id in told)
        is_dearer = turn.tokens is None or sum(event.tokens) > turn.tokens
        is_news = has_grown or (is_whole and is_dearer) or owner is not holder
        self.is_fresh |= (is_news or bool(copies)) and bool(event.calls)
        is_fresh = self.is_fresh and is_whole
        for row in rows:
            if row.session is not owner:
                row.session.suggestions.filter(event=event.id).update(session=owner, project=owner.project_id)
        if not (is_news or copies):
            return is_fresh
        merged = list((known | told).values())
        for row in rows:
            row.session.add_calls(row.family or family, -len(row.calls), -_failed_edits(row.calls))
        owner.add_calls(family, len(merged), _failed_edits(merged))
        if any(row.family != family for row in rows):  # Hooks may not name the model.
            owner.suggestions.filter(event__in=[call["id"] for call in merged]).update(family=family)
        for row in copies:
            row.delete()
        turn.session, turn.calls, turn.family = owner, merged, family
        if owner is session:
            turn.at = event.at
        if is_whole and is_dearer:
            turn.tokens, turn.dollars = sum(event.tokens), price_of(event.model, event.tokens)
        turn.save()
        return is_fresh

    def _watch(self, session: Session, event: Event, is_fresh: bool) -> None:
        family = family_of(event.model)
        if family not in self.settings:
            self.settings[family] = session.project.settings_for(family)
        if notice_tools(session, self.state, event) or self.tools_day != event.at.date():
            self.tools, self.tools_day = tools_of(session, self.state, event.at), event.at.date()
        # As if it were heard, so that the rules back off as they would have.
        coach = Coach(self.state, self.settings[family], self.tools, _as_if_spoken)
        self._note(coach.take(event), self.owners.get(event.id, session), event, is_fresh)

    def _note(self, response: Response, owner: Session, event: Event, is_fresh: bool) -> None:
        for rule, _, followed in response.settled:
            self.latest[rule].found.followed = followed
        for rule, _ in response.continued:
            self.latest[rule].unsaved_turns.append(event.id)
        for firing in response.firings:
            found = suggestion_of(firing, owner, event, family_of(event.model))
            found.delivery, found.imported = Suggestion.Delivery.OBSERVED, True
            self.latest[firing.rule] = PastFiring(found, is_fresh, firing.turns)
            self.firings.append(self.latest[firing.rule])

    def _revise(self, turns: set[tuple[int, str]]) -> None:
        """What earlier imports found in these turns, each a session and a key, gives way to what this one has."""
        found = {(each.found.session_id, each.found.rule, each.found.event): each for each in self.firings}
        sessions, keys = {session for session, _ in turns}, {key for _, key in turns}
        for earlier in Suggestion.objects.filter(session__in=sessions, event__in=keys, imported=True).order_by("id"):
            if (earlier.session_id, earlier.event) not in turns:
                continue
            self.gains.count(earlier, -1)
            if firing := found.pop((earlier.session_id, earlier.rule, earlier.event), None):
                firing.row, firing.found.pk = firing.found, earlier.pk  # So that links to it keep working.
                firing.row.save()
                self.gains.count(firing.row, 1)
            else:
                earlier.delete()

    def _save_firings(self, session: Session, may_be_logged: bool) -> None:
        logged = self._logged() if may_be_logged else {}
        new, turns = [], []
        for firing in self.firings:
            found, rule = firing.found, firing.found.rule
            same = [row for key in firing.unsaved_turns if (row := logged.get((found.session_id, rule, key)))]
            heard = next((row for row in same if not row.imported), None)
            if heard and firing.row and firing.row.imported:  # Having missed calls, the live coach fired later.
                firing.row.episode.update(suggestion=heard)
                self.gains.count(firing.row, -1)
                firing.row.delete()
                firing.row = None
            if not firing.row and (same or firing.is_fresh):
                firing.row = heard or (same[0] if same else found)
            if not (row := firing.row):
                continue
            if not row.pk:
                new.append(row)
                self.gains.count(row, 1)
            elif found.followed is not None and row.session_id == session.pk and (row.imported or row.followed is None):
                Suggestion.objects.filter(pk=row.pk).update(followed=found.followed)
            self.gains.news.setdefault(row.project_id, set()).add(News(row.family, rule, settled=False))
            for key in firing.unsaved_turns:
                turns.append((row.session_id, rule, row.event, self.owners.get(key, session).pk, key))
            firing.unsaved_turns = []
        for row in new:
            if row.session_id != session.pk:  # What came of it is for its own session to tell.
                row.followed = None
        insert(new)
        add_to_episodes(turns)

    def _logged(self) -> dict[tuple[int, str, str], Suggestion]:
        """The stored firings that share a turn with these firings, by their session, their rule and that turn."""
        keys = {key for firing in self.firings for key in firing.unsaved_turns}
        sessions = {firing.found.session_id for firing in self.firings}
        links = EpisodeTurn.objects.filter(turn__session__in=sessions, turn__key__in=keys)
        pairs = [(link.turn.key, link.suggestion) for link in links.select_related("turn", "suggestion")]
        pairs += [(row.event, row) for row in Suggestion.objects.filter(session__in=sessions, event__in=keys)]
        return {(row.session_id, row.rule, key): row for key, row in pairs}

    def _save_sessions(self, lineage: Lineage, counts_before: dict[int, tuple[dict[str, int], int]]) -> None:
        session = lineage.own
        if self.is_fresh and not session.live:  # For when it is resumed with hooks.
            session.state = without_speaking(self.state)
        for member in lineage.members.values():
            calls, failed_edits = counts_before[member.pk]
            self.gains.calls += member.call_count - sum(calls.values())
            self.gains.failed_edits += member.failed_edits - failed_edits
            if member is session or (member.calls, member.failed_edits) != (calls, failed_edits):
                save_progress(member)


def _move(session: Session, project: Project) -> None:
    session.project = project
    Session.objects.filter(key=session.key).update(project=project)
    Suggestion.objects.filter(session__key=session.key).update(project=project)


def _as_if_spoken(rule: str) -> tuple[Delivery, Reason]:
    return "spoken", "past"


def _failed_edits(calls: list[Json]) -> int:
    return sum(call["outcome"] == "failed" and call["actions"] == ["edit"] for call in calls)
