"""The queries of every hook and every imported file. Building them through the ORM would take most of the time."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import orjson
from django.db import connection

from coach.events import Event
from coach.models.projects import Project
from coach.models.sessions import Session, Turn
from experiments.access.models import hashed


def locked_session(key: str, agent: str) -> Session | None:
    for session in _locked_sessions("key = %s AND agent = %s", [key, agent]):
        session.project = Project.objects.raw("SELECT * FROM coach_project WHERE id = %s", [session.project_id])[0]
        return session
    return None


def main_session(key: str) -> Session | None:
    query = "SELECT id, origin, project_id FROM coach_session WHERE key = %s AND agent = ''"
    return next(iter(Session.objects.raw(query, [key])), None)


def locked_relatives(origins: Collection[str], keys: Collection[str], parent: str) -> list[Session]:
    """The sessions, not subagents, that share an origin with these, with `parent`, or with a fork of one of `keys`."""
    return _locked_sessions(
        f"id IN (SELECT id FROM coach_session WHERE origin IN {_places(origins)}"
        " UNION SELECT s.id FROM coach_session s JOIN coach_session r ON s.origin = r.origin"
        f" WHERE r.key = %s OR (r.forked_from IN {_places(keys)} AND r.parent_id IS NULL)) AND parent_id IS NULL",
        [*origins, parent, *keys],
    )


def _locked_sessions(condition: str, values: list[str]) -> list[Session]:
    # SQLite's transactions already hold the only write lock.
    lock = " FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
    return list(Session.objects.raw(f"SELECT * FROM coach_session WHERE {condition} ORDER BY id{lock}", values))


def turns_in_origin(origin: str, keys: Collection[str]) -> list[Turn]:
    sessions = "(SELECT id FROM coach_session WHERE origin = %s)"
    query = f"SELECT * FROM coach_turn WHERE session_id IN {sessions} AND key IN {_places(keys)}"
    return list(Turn.objects.raw(query, [origin, *keys]))


def origins_of_copies(session: Session, times: dict[str, datetime]) -> set[str]:
    """Of the other sessions that have a turn with one of these keys, at its time."""
    if not times:
        return set()
    span = map(connection.ops.adapt_datetimefield_value, (min(times.values()), max(times.values())))
    alike = Turn.objects.raw(
        "SELECT t.id, t.key, t.at, s.origin FROM coach_turn t JOIN coach_session s ON s.id = t.session_id"
        f" WHERE t.key IN {_places(times)} AND t.at BETWEEN %s AND %s AND s.id <> %s",
        [*times, *span, session.pk],
    )
    return {vars(turn)["origin"] for turn in alike if turn.at == times[turn.key]}


def last_turn_id() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT MAX(id) FROM coach_turn")
        return int(cursor.fetchone()[0] or 0)


def _places(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values))})"


def has_turn(session: Session, event: Event) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM coach_turn WHERE session_id = %s AND key = %s", [session.pk, event.id])
        return bool(cursor.fetchone())


def reporter(secret: str) -> tuple[int, bool, int | None, bool]:
    """A token's id, whether its user is more than a viewer, the project that it is tied to, and that tie's trust."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT t.id, u.is_superuser OR EXISTS (SELECT 1 FROM auth_user_groups m JOIN auth_group g"
            " ON g.id = m.group_id WHERE m.user_id = u.id AND g.name IN ('reviewer', 'admin')), tie.project_id,"
            " tie.trusted FROM access_token t JOIN auth_user u ON u.id = t.user_id"
            " LEFT JOIN coach_tokentie tie ON tie.token_id = t.id WHERE t.digest = %s",
            [hashed(secret)],
        )
        token, reviews, project, trusted = cursor.fetchone()
    return token, bool(reviews), project, bool(trusted)


def add_turn(session: Session, event: Event) -> bool:
    """False if it was delivered before."""
    return bool(add_turns(session, [(event, None, None)]))


def add_turns(session: Session, turns: Iterable[tuple[Event, int | None, float | None]]) -> int:
    """Each with its tokens and dollars."""
    time = connection.ops.adapt_datetimefield_value
    return _many(
        "INSERT INTO coach_turn (session_id, key, at, calls, tokens, dollars) VALUES (%s, %s, %s, %s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [
            (
                session.pk,
                event.id,
                time(event.at),
                orjson.dumps([call.stored() for call in event.calls]).decode(),
                *spent,
            )
            for event, *spent in turns
        ],
    )


def add_to_episodes(turns: Iterable[tuple[int, str, str, int, str]]) -> None:
    """Each is a suggestion's session, rule and event, and then a turn's session and key."""
    _many(
        "INSERT INTO coach_episodeturn (suggestion_id, turn_id, rule) SELECT s.id, t.id, s.rule"
        " FROM coach_suggestion s, coach_turn t WHERE s.session_id = %s AND s.rule = %s AND s.event = %s"
        " AND t.session_id = %s AND t.key = %s ON CONFLICT DO NOTHING",
        list(turns),
    )


def _many(statement: str, rows: list[tuple[Any, ...]]) -> int:
    if not rows:
        return 0
    with connection.cursor() as cursor:
        cursor.executemany(statement, rows)
        return int(cursor.rowcount)


def begin_by(session_id: int, at: datetime) -> None:
    time = connection.ops.adapt_datetimefield_value(at)
    _many("UPDATE coach_session SET started_at = %s WHERE id = %s AND started_at > %s", [(time, session_id, time)])


def save_progress(session: Session) -> None:
    adapt = connection.ops
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE coach_session SET model = %s, agent_type = %s, live = %s, failed_edits = %s, last_at = %s,"
            " calls = %s, state = %s WHERE id = %s",
            [
                *(session.model, session.agent_type, session.live, session.failed_edits),
                adapt.adapt_datetimefield_value(session.last_at),
                *(adapt.adapt_json_value(value, None) for value in (session.calls, session.state)),
                session.pk,
            ],
        )
