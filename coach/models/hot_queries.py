"""The queries of every hook and every imported turn. Building them through the ORM would take most of the time."""

from collections.abc import Iterable
from datetime import datetime

from django.db import connection

from coach.events import Event
from coach.models.projects import Project
from coach.models.sessions import Session
from coach.readers.loose import Json


def locked_session(key: str, agent: str) -> Session | None:
    # SQLite's transactions already hold the only write lock.
    lock = " FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
    for session in Session.objects.raw(
        f"SELECT * FROM coach_session WHERE key = %s AND agent = %s{lock}", [key, agent]
    ):
        session.project = Project.objects.raw("SELECT * FROM coach_project WHERE id = %s", [session.project_id])[0]
        return session
    return None


def has_turn(session: Session, event: Event) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM coach_turn WHERE session_id = %s AND key = %s", [session.pk, event.id])
        return bool(cursor.fetchone())


def add_turn(session: Session, event: Event) -> bool:
    """False if it was delivered before."""
    return bool(add_turns(session, [(event.id, event.at, [call.stored() for call in event.calls])]))


def add_turns(session: Session, turns: Iterable[tuple[str, datetime, list[Json]]]) -> int:
    adapt = connection.ops
    rows = [
        (session.pk, key, adapt.adapt_datetimefield_value(at), adapt.adapt_json_value(calls, None))
        for key, at, calls in turns
    ]
    with connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO coach_turn (session_id, key, at, calls) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING", rows
        )
        return int(cursor.rowcount)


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
