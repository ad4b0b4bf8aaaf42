"""A fork begins with a copy of another session's turns. Each turn is stored once, under the session that came first."""

from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Q

from coach.coaching import open_session
from coach.events import Event
from coach.models import Session, Suggestion, Turn

# A provider's ids are long and random. A short one may be a local server's counter, which starts again each session.
LONG_ID = 20


@dataclass
class Lineage:
    """The sessions of one origin, with their subagents, as far as one of them may share turns with them."""

    own: Session
    members: dict[int, Session]

    @classmethod
    def of(cls, session: Session, events: list[Event]) -> "Lineage":
        """Not every fork says that it is one, so relatives are also known by their copies of these turns."""
        relatives = Q(key__in=_holders_of_copies(session, events)) | Q(forked_from=session.key, agent="")
        if parent := session.forked_from:
            relatives |= Q(key=parent) | Q(forked_from=parent, agent="")
        origins = {session.origin, *Session.objects.filter(relatives).values_list("origin", flat=True)}
        members = Session.objects.filter(origin__in=origins).select_for_update(no_key=True).order_by("pk")
        lineage = cls(session, {member.pk: member for member in members} | {session.pk: session})
        origin = min(lineage.members.values(), key=lineage.rank).key
        if origins != {origin}:
            Session.objects.filter(origin__in=origins).update(origin=origin)
            session.origin = origin
        return lineage

    def rank(self, session: Session) -> tuple[bool, int, datetime, str, str]:
        """Lowest for the one that came first, in whichever order they were imported."""
        parents = {member.key: member.forked_from for member in self.members.values() if not member.agent}
        ancestors, key = [], session.key
        while (key := parents.get(key, "")) and key not in ancestors:
            ancestors.append(key)
        return bool(session.agent), len(ancestors), session.started_at, session.key, session.agent

    def stored_turns(self, events: list[Event]) -> dict[str, list[Turn]]:
        """The rows that hold each of these events already, the rightful owner's first."""
        by_id = {event.id: event for event in events}
        found: dict[str, list[Turn]] = {}
        for turn in Turn.objects.filter(session__in=self.members, key__in=by_id):
            turn.session = self.members[turn.session_id]
            if self._is_same(turn, by_id[turn.key]):
                found.setdefault(turn.key, []).append(turn)
        for turns in found.values():
            if len(turns) > 1:
                turns.sort(key=lambda turn: self.rank(turn.session))
        return found

    def _is_same(self, turn: Turn, event: Event) -> bool:
        own, other = self.own, turn.session
        if other is own or _is_parent(own, other) or _is_parent(other, own):
            return True
        if other.key == own.key:
            return turn.at == event.at and _is_distinctive(event)
        return turn.at == event.at or len(event.id) >= LONG_ID  # Codex dates a copy anew.


def open_codex_subagent(event: Event) -> Session:
    """Codex names a subagent as it does a session, so a row that was taken for a session may turn out to be one."""
    above = Session.objects.filter(agent=event.session, client=event.client).first()
    parent = open_session(replace(event, session=above.key if above else event.session, agent=""))
    mistaken = Session.objects.filter(key=event.agent, client=event.client)
    if mistaken and not Session.objects.filter(key=parent.key, agent=event.agent).exists():
        Suggestion.objects.filter(session__in=mistaken).update(project=parent.project)
        home = {"key": parent.key, "origin": parent.origin, "parent": parent, "project": parent.project}
        mistaken.exclude(agent="").update(**home)
        mistaken.update(agent=event.agent, **home)
    return open_session(replace(event, session=parent.key))


def _is_parent(session: Session, of: Session) -> bool:
    return of.forked_from == (session.agent or session.key)


def _is_distinctive(event: Event) -> bool:
    """Whether its id and time together could hardly be another turn's by chance."""
    return len(event.id) >= LONG_ID or bool(event.at.microsecond)


def _holders_of_copies(session: Session, events: list[Event]) -> set[str]:
    times = {event.id: event.at for event in events if event.calls and _is_distinctive(event)}
    if not times:
        return set()
    alike = Turn.objects.filter(key__in=times, at__range=(min(times.values()), max(times.values())))
    rows = alike.exclude(session=session).values_list("key", "at", "session__key")
    return {holder for key, at, holder in rows if at == times[key]}
