"""A fork begins with a copy of another session's turns. Each turn is stored once, under the session that came first."""

from dataclasses import dataclass, replace
from datetime import datetime

from coach.coaching import open_session
from coach.events import Event
from coach.models import Session, Suggestion, Turn
from coach.models.hot_queries import holders_of_copies, locked_relatives, turns_of_relatives

# A provider's ids are long and random. A short one may be a local server's counter, which starts again each session.
LONG_ID = 20


@dataclass
class Lineage:
    """The sessions of one origin, and those of their subagents that share turns with our own."""

    own: Session
    members: dict[int, Session]
    holders: list[int]  # The ids of the sessions that were found to hold a copy of one of the turns.

    @classmethod
    def of(cls, session: Session, events: list[Event]) -> "Lineage":
        """Not every fork says that it is one, so relatives are also known by their copies of these turns."""
        times = {event.id: event.at for event in events if event.calls and _is_distinctive(event)}
        holders = holders_of_copies(session, times)
        known = {session.origin, *holders.values()}
        members = locked_relatives(known, {session.key, session.forked_from} - {""}, session.forked_from)
        origins = known | {member.origin for member in members}
        lineage = cls(session, {member.pk: member for member in members} | {session.pk: session}, list(holders))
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
        for turn in turns_of_relatives(self.own, self.holders, by_id):
            if turn.session_id not in self.members:
                self.members[turn.session_id] = Session.objects.select_for_update(no_key=True).get(pk=turn.session_id)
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
