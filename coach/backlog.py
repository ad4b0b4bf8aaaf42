"""On SQLite an agent waits neither for the disk nor for the one write lock, which a run holds most of the time.

A thread flushes the commit. When the lock is taken, the answer is worked out from a read, and that thread stores the
event too. Both happen no later than if the agent had waited, and clients never send an event again, so that a crash
loses nothing more.
"""

import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from sqlite3 import SQLITE_BUSY

from django.db import OperationalError, close_old_connections, connection, transaction

from coach.engine import Response
from coach.hot_queries import has_turn, locked_session
from coach.models import Session
from coach.recording import Report

logger = logging.getLogger(__name__)
LONGEST = 500
# Less than a hook's timeout: by then the agent has gone on, and a waiting request only keeps a thread from the pages.
PATIENCE_SECONDS = 1.5
NO_WAITING = {"busy_timeout": "0", "synchronous": "NORMAL"}
Agent = tuple[str, str]


@dataclass
class Waiting:
    report: Report
    answer: Future[Response] = field(default_factory=Future)  # Cancelled once the agent has stopped waiting for it.

    @property
    def agent(self) -> Agent:
        return self.report.event.session, self.report.event.agent


class Backlog:
    def __init__(self) -> None:
        self._guard = threading.Condition()
        self._waiting: list[Waiting] = []
        # Each session as it will be once its waiting events are stored; None for a new one, whose agent has to wait.
        self._ahead: dict[Agent, Session | None] = {}
        self._flush: Future[None] | None = None
        self._writer = ThreadPoolExecutor(1, "coach-backlog")  # Python lets it finish before it exits.

    def take(self, report: Report) -> Response:
        if connection.vendor != "sqlite" or connection.in_atomic_block:
            return report.record()
        with self._guard:
            if not self._guard.wait_for(lambda: len(self._waiting) < LONGEST, PATIENCE_SECONDS):
                raise OperationalError(f"it is locked, and {LONGEST} of the coach's events are waiting for it.")
            if not self._waiting:
                with _without_waiting():
                    answer = report.record()
                    self._flush_soon()
                    return answer
            entry = Waiting(report)
            if self._is_repeat(entry):
                return Response()
            foreseen = self._foresee(entry)
            self._waiting.append(entry)
            if len(self._waiting) == 1:
                self._writer.submit(self._store)
        if foreseen:
            return foreseen
        wait([entry.answer], PATIENCE_SECONDS)
        return Response() if entry.answer.cancel() else entry.answer.result()

    def _flush_soon(self) -> None:
        # One that has yet to start will cover this commit too.
        if not self._flush or self._flush.running() or self._flush.done():
            self._flush = self._writer.submit(_flush_log, connection.settings_dict["NAME"])

    def _is_repeat(self, entry: Waiting) -> bool:
        event = entry.report.event
        return event.kind == "turn" and any(
            other.report.event.id == event.id and other.report.event.kind == "turn" and other.agent == entry.agent
            for other in self._waiting
        )

    def _foresee(self, entry: Waiting) -> Response | None:
        session = self._ahead[entry.agent] if entry.agent in self._ahead else locked_session(*entry.agent)
        self._ahead[entry.agent] = session
        if not session:
            return None
        if entry.report.event.kind == "turn" and has_turn(session, entry.report.event):
            return Response()
        response, entry.report = entry.report.foresee(session)
        return response

    def _store(self) -> None:
        more = True
        while more:
            count = self._store_group()
            close_old_connections()
            with self._guard:
                del self._waiting[:count]
                self._ahead = {entry.agent: self._ahead[entry.agent] for entry in self._waiting}
                self._guard.notify_all()
                more = bool(self._waiting)

    def _store_group(self) -> int:
        """All that waits goes into one transaction, since the lock may not come again soon. Gives how many are done."""
        group: list[Waiting] = []
        try:
            with transaction.atomic():
                group = self._waiting[:]
                responses = [_record(entry) for entry in group]
        except Exception as error:
            if not group and _is_busy(error):
                return 0
            group = group or self._waiting[:]
            logger.error("The coach could not store %d events: %r", len(group), error)
            responses = [Response()] * len(group)
        for entry, response in zip(group, responses, strict=True):
            with suppress(InvalidStateError):  # Nobody waits for it any more.
                entry.answer.set_result(response)
        return len(group)


def _record(entry: Waiting) -> Response:
    """One event's failure leaves the others in its group alone."""
    is_heard = entry.answer.set_running_or_notify_cancel()
    try:
        return (entry.report if is_heard else replace(entry.report, draw=lambda rule: ("observed", ""))).record()
    except Exception:
        logger.exception("The coach could not store an event")
        return Response()


def _is_busy(error: Exception) -> bool:
    return getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF == SQLITE_BUSY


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
            if not _is_busy(error):
                raise
        finally:
            for name, value in usual.items():
                cursor.execute(f"PRAGMA {name} = {value}")


def _flush_log(database: str) -> None:
    # SQLite keeps no locks on this file, which closing it would drop. It is gone once all is in the database.
    with suppress(FileNotFoundError), Path(f"{database}-wal").open("rb") as log:
        os.fsync(log)


backlog = Backlog()
