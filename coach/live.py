"""Events from an agent that is at work and waiting for the answer."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from django.db import transaction
from django.utils import timezone

from coach.capabilities import capability_of
from coach.coaching import Coaching, open_session
from coach.engine import Draw, Response
from coach.events import Event
from coach.hot_queries import add_turn
from coach.install.hooks import PROJECT_HEADER, TOOLS_HEADER
from coach.models import Project
from coach.ratchet.recommend import reconsider
from coach.readers.calls import with_own_tests
from coach.readers.claude_hooks import hook_reply, read_hook
from coach.readers.loose import Json, label, parse
from coach.toolbox import set_installed


def answer_hook(
    body: bytes, headers: Mapping[str, str], project: Project | None = None, draw: Draw | None = None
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
    response = report(event, project, draw, installed)
    return hook_reply(response.text, response.redirect)


def report(
    event: Event, project: Project | None = None, draw: Draw | None = None, installed: list[str] | None = None
) -> Response:
    with transaction.atomic():
        session = open_session(event, project)
        event = with_own_tests(event, session.project.test_commands)
        if not session.live and installed is not None:
            set_installed(session.project, installed)
        session.live = True
        # A prompt only ends episodes, so that taking one twice does no harm.
        if event.kind in ("prompt", "turn") and not add_turn(session, event) and event.kind == "turn":
            return Response()
        coaching = Coaching(session, draw)
        finished = event.calls if event.kind == "turn" else ()
        coaching.count(event, len(finished), finished)
        response = coaching.judge(event)
        coaching.save()
    reconsider(session.project, coaching.news)
    return response
