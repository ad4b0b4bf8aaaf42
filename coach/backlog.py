"""On SQLite an agent waits neither for the disk nor for the one write lock, which a run holds most of the time.

A thread flushes the commit. When the lock is taken, the answer is worked out from a read, and that thread stores the
event too. Both happen no later than if the agent had waited, and clients never send an event again, so that a crash
loses nothing more.
"""

import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import SQLITE_BUSY

from django.db import OperationalError, close_old_connections, connection, transaction

from coach.engine import Response
from coach.hot_queries import has_turn, locked_session
from coach.models import Session
from coach.recording import Report

LONGEST = 500
NO_WAITING = {"busy_timeout": "0", "synchronous": "NORMAL"}


@dataclass
class Ahead:
    """An agent's session as it will be once its waiting events are stored."""

    session: Session | None  # None where it can't be foreseen, so that the agent waits.
    turns: set[str] = field(default_factory=set)


class Backlog:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._waiting: list[tuple[Report, Future[Response]]] = []
        self._ahead: dict[tuple[str, str], Ahead] = {}
        self._flush: Future[None] | None = None
        self._writer = ThreadPoolExecutor(1, "coach-backlog")  # Python lets it finish before it exits.

    def take(self, report: Report) -> Response:
        if connection.vendor != "sqlite" or connection.in_atomic_block:
            return report.record()
        with self._guard:
            if not self._waiting:
                with _without_waiting():
                    answer = report.record()
                    self._flush_soon()
                    return answer
            response, report = self._foresee(report)
            stored: Future[Response] = Future()
            self._waiting.append((report, stored))
            if len(self._waiting) == 1:
                self._writer.submit(self._store)
            is_long = len(self._waiting) > LONGEST
        if is_long:
            stored.result()
        return response or stored.result()

    def _flush_soon(self) -> None:
        # One that has yet to start will cover this commit too.
        if not self._flush or self._flush.running() or self._flush.done():
            self._flush = self._writer.submit(_flush_log, connection.settings_dict["NAME"])

    def _foresee(self, report: Report) -> tuple[Response | None, Report]:
        event = report.event
        agent = event.session, event.agent
        if agent not in self._ahead:
            self._ahead[agent] = Ahead(locked_session(*agent))
        ahead = self._ahead[agent]
        if not ahead.session:
            return None, report
        if event.kind == "turn":
            if event.id in ahead.turns or has_turn(ahead.session, event):
                return Response(), report
            ahead.turns.add(event.id)
        return report.foresee(ahead.session)

    def _store(self) -> None:
        while self._store_group():
            pass

    def _store_group(self) -> bool:
        """All that waits goes into one transaction, since the lock may not come again soon. True if more has come."""
        group: list[tuple[Report, Future[Response]]] = []
        try:
            with transaction.atomic():
                group = self._waiting[:]
                responses = [report.record() for report, _ in group]
            for (_, stored), response in zip(group, responses, strict=True):
                stored.set_result(response)
        except Exception as error:
            group = group or self._waiting[:]
            logging.getLogger(__name__).error("The coach could not store %d events: %r", len(group), error)
            for _, stored in group:
                stored.set_exception(error)
        close_old_connections()
        with self._guard:
            del self._waiting[: len(group)]
            behind = {(report.event.session, report.event.agent) for report, _ in self._waiting}
            self._ahead = {agent: ahead for agent, ahead in self._ahead.items() if agent in behind}
            return bool(self._waiting)


@contextmanager
def _without_waiting() -> Iterator[None]:
    """Commits are not flushed, and the rest of the block is skipped if another connection is writing."""
    with connection.cursor() as cursor:
        usual = {name: cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in NO_WAITING}
        try:
            for name, value in NO_WAITING.items():
                cursor.execute(f"PRAGMA {name} = {value}")
            yield
        except OperationalError as error:
            if getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF != SQLITE_BUSY:
                raise
        finally:
            for name, value in usual.items():
                cursor.execute(f"PRAGMA {name} = {value}")


def _flush_log(database: str) -> None:
    # SQLite keeps no locks on this file, which closing it would drop. It is gone once all is in the database.
    with suppress(FileNotFoundError), Path(f"{database}-wal").open("rb") as log:
        os.fsync(log)


backlog = Backlog()
