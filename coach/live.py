"""An event of an agent that is at work and waiting for the answer, from its hook to its row."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from sqlite3 import SQLITE_BUSY
from urllib.parse import unquote

from django.core.exceptions import PermissionDenied
from django.db import OperationalError, close_old_connections, connection, transaction
from django.utils import timezone

from coach.coaching import Coaching, open_session, project_at
from coach.engine import Delivery, Draw, Reason, Response
from coach.events import Event, capability_of, family_of
from coach.hook_settings import PROJECT_HEADER, TOOLS_HEADER
from coach.models import Project, Session, TokenTie
from coach.models.hot_queries import NewTurn, add_turns, has_turn, locked_session, reporter
from coach.readers.calls import with_own_tests
from coach.readers.claude_hooks import hook_answer, read_hook
from coach.readers.loose import Json, file_path, label, parse
from coach.toolbox import set_installed
from experiments.access.models import Token

logger = logging.getLogger(__name__)
LONGEST = 500
# Less than a hook's timeout: by then the agent has gone on, and a waiting request only keeps a thread from the pages.
PATIENCE_SECONDS = 1.5
NO_WAITING = {"busy_timeout": "0", "synchronous": "NORMAL"}
Agent = tuple[str, str]


@dataclass(frozen=True)
class LiveEvent:
    event: Event
    project: Project | None = None  # For a new session; by default, that of its folder.
    draw: Draw | None = None
    installed_tools: list[str] | None = None
    trusted: bool = True

    @transaction.atomic
    def record(self) -> Response:
        # Claude Code's own helpers, such as the one that compacts a conversation, report nothing but their stop.
        if self.event.kind == "stop" and self.event.agent and not locked_session(self.event.session, self.event.agent):
            return Response()
        session = open_session(self.event, self.project, self.trusted)
        event = with_own_tests(self.event, session.project.test_commands)
        if not session.live and self.trusted and self.installed_tools is not None:
            set_installed(session.project, self.installed_tools)
        session.live = True
        turn = NewTurn(event, family_of(event.model or session.model))
        # A prompt only ends episodes, so that taking one twice does no harm.
        if event.kind in ("prompt", "turn") and not add_turns(session, [turn]) and event.kind == "turn":
            return Response()
        return Coaching(session, self.draw).record(event)

    def foresee(self, session: Session) -> tuple[Response, "LiveEvent"]:
        """The answer, with nothing written; and the event that will be logged as that answer, lots included."""
        event = with_own_tests(self.event, session.project.test_commands)
        response = Coaching(session, self.draw).answer(event)

        def same_lot(rule: str) -> tuple[Delivery, Reason]:
            lots = ((firing.delivery, firing.reason) for firing in response.firings if firing.rule == rule)
            return next(lots, ("observed", ""))

        return response, replace(self, draw=same_lot)


def answer_hook(
    body: bytes, headers: Mapping[str, str], project: Project | None = None, draw: Draw | None = None, token: str = ""
) -> Json:
    event = read_hook(parse(body), timezone.now())
    if not event:
        return {}
    if folder := label(unquote(headers.get(PROJECT_HEADER, "")), 500):
        # The agent's own folder changes with every `cd`.
        event = replace(event, folder=folder)
    installed = None
    if TOOLS_HEADER in headers:
        installed = [name for name in map(label, unquote(headers[TOOLS_HEADER]).split(",")[:20]) if capability_of(name)]
    response = backlog.take(LiveEvent(event, project, draw, installed, trusted=not token or admit(token, event)))
    return hook_answer(response.text, response.redirect)


def admit(secret: str, event: Event) -> bool:
    """Whether this token's event counts towards recommendations. A viewer's is tied to the first project it names."""
    token, reviews, project_id, trusted = reporter(secret)
    if project_id is None and reviews:
        return True
    if project_id is None:
        tie = _tie_on_first_use(Token.objects.get(pk=token), event.folder)
        project_id, trusted = tie.project_id, tie.trusted
    project, trusted = Project.objects.get(pk=project_id), trusted or reviews
    session = Session.objects.filter(key=event.session, agent="").values_list("project", "trusted").first()
    if session and session[0] == project_id and (trusted or not session[1]):
        return trusted
    if session or file_path(event.folder, "") != project.folder:
        raise PermissionDenied(f"This token may report only its own sessions in {project.folder}.")
    return trusted


@transaction.atomic
def _tie_on_first_use(token: Token, folder: str) -> TokenTie:
    is_new = not Project.objects.filter(kind=Project.Kind.REAL, folder=file_path(folder, "")).exists()
    project = project_at(folder)
    is_own = is_new or TokenTie.objects.filter(project=project, token__user=token.user_id, trusted=True).exists()
    return TokenTie.objects.get_or_create(token=token, defaults={"project": project, "trusted": is_own})[0]


@dataclass
class Waiting:
    live: LiveEvent
    answer: Future[Response] = field(default_factory=Future)  # Cancelled once the agent has stopped waiting for it.

    @property
    def agent(self) -> Agent:
        return self.live.event.session, self.live.event.agent


class Backlog:
    """On SQLite an agent waits neither for the disk nor for the one write lock, which a run holds most of the time.

    A thread flushes the commit. When the lock is taken, the answer is worked out from a read, and that thread stores
    the event too. Both happen no later than if the agent had waited, and clients never send an event again, so that a
    crash loses nothing more.
    """

    def __init__(self) -> None:
        self._guard = threading.Condition()
        self._waiting: list[Waiting] = []
        # Each session as it will be once its waiting events are stored; None for a new one, whose agent has to wait.
        self._ahead: dict[Agent, Session | None] = {}
        self._flush: Future[None] | None = None
        self._writer = ThreadPoolExecutor(1, "coach-backlog")  # Python lets it finish before it exits.

    def take(self, live: LiveEvent) -> Response:
        if connection.vendor != "sqlite" or connection.in_atomic_block:
            return live.record()
        with self._guard:
            if not self._guard.wait_for(lambda: len(self._waiting) < LONGEST, PATIENCE_SECONDS):
                raise OperationalError(f"it is locked, and {LONGEST} of the coach's events are waiting for it.")
            if not self._waiting:
                with _without_waiting():
                    answer = live.record()
                    self._flush_soon()
                    return answer
            entry = Waiting(live)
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
        event = entry.live.event
        return event.kind == "turn" and any(
            other.live.event.id == event.id and other.live.event.kind == "turn" and other.agent == entry.agent
            for other in self._waiting
        )

    def _foresee(self, entry: Waiting) -> Response | None:
        session = self._ahead[entry.agent] if entry.agent in self._ahead else locked_session(*entry.agent)
        self._ahead[entry.agent] = session
        if not session:
            return None
        if entry.live.event.kind == "turn" and has_turn(session, entry.live.event):
            return Response()
        response, entry.live = entry.live.foresee(session)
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
        return (entry.live if is_heard else replace(entry.live, draw=lambda rule: ("observed", ""))).record()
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
