"""The queries of every hook and every imported file. Through the ORM, even `raw`, they took most of the time."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

import orjson
from django.db import DEFAULT_DB_ALIAS, connection, models

from coach.events import Event
from coach.models.projects import Project
from coach.models.sessions import Session, Turn
from experiments.access.models import hashed

Row = TypeVar("Row", bound=models.Model)


class NewTurn(NamedTuple):
    event: Event
    family: str
    tokens: int | None = None
    dollars: float | None = None


def locked_session(key: str, agent: str) -> Session | None:
    return _with_project(_locked_sessions("key = %s AND agent = %s", [key, agent]))


def main_session(key: str) -> Session | None:
    return _with_project(_load(Session, "key = %s AND agent = ''", [key]))


def _with_project(found: list[Session]) -> Session | None:
    for session in found:
        session.project = _load(Project, "id = %s", [session.project_id])[0]
        return session
    return None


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
    return _load(Session, f"{condition} ORDER BY id{lock}", values)


def holders_of_copies(session: Session, times: dict[str, datetime]) -> dict[int, str]:
    """The other sessions that have a turn with one of these keys, at its time: their ids and origins."""
    if not times:
        return {}
    alike = _rows(
        "SELECT t.key, t.at, s.id, s.origin FROM coach_turn t JOIN coach_session s ON s.id = t.session_id"
        f" WHERE t.key IN {_places(times)} AND t.at BETWEEN %s AND %s AND s.id <> %s",
        [*times, _time(min(times.values())), _time(max(times.values())), session.pk],
    )
    return {pk: origin for key, at, pk, origin in alike if _aware(at) == times[key]}


def turns_of_relatives(session: Session, holders: Collection[int], keys: Collection[str]) -> list[Turn]:
    """The turns with these keys in the sessions of its origin.

    Its fellow agents may be hundreds, so of those it looks only at `holders`, and at any that it forked from or into.
    """
    ids = [session.pk, *holders]
    return _load(
        Turn,
        f"key IN {_places(keys)} AND session_id IN (SELECT id FROM coach_session WHERE origin = %s AND (key <> %s"
        f" OR id IN {_places(ids)} OR forked_from = %s OR COALESCE(NULLIF(agent, ''), key) = %s))",
        [*keys, session.origin, session.key, *ids, session.agent or session.key, session.forked_from],
    )


def last_turn_id() -> int:
    return int(_rows("SELECT MAX(id) FROM coach_turn", [])[0][0] or 0)


def has_turn(session: Session, event: Event) -> bool:
    return bool(_rows("SELECT 1 FROM coach_turn WHERE session_id = %s AND key = %s", [session.pk, event.id]))


def reporter(secret: str) -> tuple[int, bool, int | None, bool]:
    """A token's id, whether its user is more than a viewer, the project that it is tied to, and that tie's trust."""
    token, reviews, project, trusted = _rows(
        "SELECT t.id, u.is_superuser OR EXISTS (SELECT 1 FROM auth_user_groups m JOIN auth_group g"
        " ON g.id = m.group_id WHERE m.user_id = u.id AND g.name IN ('reviewer', 'admin')), tie.project_id,"
        " tie.trusted FROM access_token t JOIN auth_user u ON u.id = t.user_id"
        " LEFT JOIN coach_tokentie tie ON tie.token_id = t.id WHERE t.digest = %s",
        [hashed(secret)],
    )[0]
    return token, bool(reviews), project, bool(trusted)


def add_turns(session: Session, turns: Iterable[NewTurn]) -> int:
    """Gives how many had not been delivered before."""
    return _write(
        "INSERT INTO coach_turn (session_id, key, at, calls, family, tokens, dollars)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [
            (session.pk, event.id, _time(event.at), _calls(event), family, tokens, dollars)
            for event, family, tokens, dollars in turns
        ],
    )


def _calls(event: Event) -> str:
    return orjson.dumps([call.stored() for call in event.calls]).decode()


def add_to_episodes(turns: Iterable[tuple[int, str, str, int, str]]) -> None:
    """Each is a suggestion's session, rule and event, and then a turn's session and key."""
    _write(
        "INSERT INTO coach_episodeturn (suggestion_id, turn_id, rule) SELECT s.id, t.id, s.rule"
        " FROM coach_suggestion s, coach_turn t WHERE s.session_id = %s AND s.rule = %s AND s.event = %s"
        " AND t.session_id = %s AND t.key = %s ON CONFLICT DO NOTHING",
        list(turns),
    )


def begin_by(session_id: int, at: datetime) -> None:
    time = _time(at)
    _write("UPDATE coach_session SET started_at = %s WHERE id = %s AND started_at > %s", [(time, session_id, time)])


def save_progress(session: Session) -> None:
    names = ("model", "agent_type", "live", "failed_edits", "last_at", "calls", "state")
    statement = f"UPDATE coach_session SET {', '.join(f'{name} = %s' for name in names)} WHERE id = %s"
    _write(statement, [(*_values(session, names), session.pk)])


def insert(rows: Sequence[models.Model]) -> None:
    """Rows of one model. Each gets its id, unless it is left out because another request has just made it."""
    if not rows:
        return
    meta = rows[0]._meta
    names = [field.attname for field in meta.concrete_fields if not field.primary_key]
    statement = (
        f"INSERT INTO {meta.db_table} ({', '.join(names)}) VALUES {_places(names)} ON CONFLICT DO NOTHING RETURNING id"
    )
    with connection.cursor() as cursor:
        for row in rows:
            cursor.execute(statement, _values(row, names))
            row.pk = next((pk for (pk,) in cursor.fetchall()), None)
            row._state.adding = False


def _values(row: models.Model, names: Iterable[str]) -> list[Any]:
    values = map(vars(row).__getitem__, names)
    return [WRITERS[type(value)](value) if type(value) in WRITERS else value for value in values]


def _load(model: type[Row], condition: str, values: list[Any]) -> list[Row]:
    readers = {field.attname: READERS.get(type(field)) for field in model._meta.concrete_fields}
    rows = _rows(f"SELECT {', '.join(readers)} FROM {model._meta.db_table} WHERE {condition}", values)
    read = ([reader(v) if reader else v for reader, v in zip(readers.values(), row, strict=True)] for row in rows)
    return [model.from_db(DEFAULT_DB_ALIAS, readers, fields) for fields in read]


def _rows(query: str, values: list[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return list(cursor.fetchall())


def _write(statement: str, rows: list[tuple[Any, ...]]) -> int:
    if not rows:
        return 0
    with connection.cursor() as cursor:
        cursor.executemany(statement, rows)
        return int(cursor.rowcount)


def _places(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values))})"


def _time(at: datetime) -> str:
    """As Django writes it to SQLite. Its connections to PostgreSQL are in UTC, and so read it rightly too."""
    return at.astimezone(UTC).isoformat(" ").removesuffix("+00:00")


def _aware(at: datetime) -> datetime:
    return at if at.tzinfo else at.replace(tzinfo=UTC)


WRITERS: dict[type, Callable[[Any], str]] = {datetime: _time, dict: json.dumps}
READERS: dict[type, Callable[[Any], Any]] = {models.DateTimeField: _aware, models.JSONField: json.loads}
