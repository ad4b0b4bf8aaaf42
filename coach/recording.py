"""Storing one live event, and foreseeing the answer that storing it will give."""

from dataclasses import dataclass, replace

from django.db import transaction

from coach.coaching import Coaching, open_session
from coach.engine import Delivery, Draw, Reason, Response
from coach.events import Event
from coach.hot_queries import add_turn
from coach.models import Project, Session
from coach.ratchet.recommend import reconsider
from coach.readers.calls import with_own_tests
from coach.toolbox import set_installed


@dataclass(frozen=True)
class Report:
    event: Event
    project: Project | None = None  # For a new session; by default, that of its folder.
    draw: Draw | None = None
    installed_tools: list[str] | None = None

    @transaction.atomic
    def record(self) -> Response:
        session = open_session(self.event, self.project)
        event = with_own_tests(self.event, session.project.test_commands)
        if not session.live and self.installed_tools is not None:
            set_installed(session.project, self.installed_tools)
        session.live = True
        # A prompt only ends episodes, so that taking one twice does no harm.
        if event.kind in ("prompt", "turn") and not add_turn(session, event) and event.kind == "turn":
            return Response()
        coaching = Coaching(session, self.draw)
        finished = event.calls if event.kind == "turn" else ()
        coaching.count(event, len(finished), finished)
        response = coaching.judge(event)
        coaching.save()
        reconsider(session.project, coaching.news)
        return response

    def foresee(self, session: Session) -> tuple[Response, "Report"]:
        """The answer, with nothing written; and the report that will be logged as that answer, lots included."""
        event = with_own_tests(self.event, session.project.test_commands)
        session.model = event.model or session.model
        response = Coaching(session, self.draw).coach_for(event).take(event)

        def same_lot(rule: str) -> tuple[Delivery, Reason]:
            lots = ((firing.delivery, firing.reason) for firing in response.firings if firing.rule == rule)
            return next(lots, ("observed", ""))

        return response, replace(self, draw=same_lot)
