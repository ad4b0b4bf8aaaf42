"""Hooks from a Claude Code that is at work and waiting for the answer."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from django.utils import timezone

from coach.backlog import backlog
from coach.capabilities import capability_of
from coach.engine import Draw
from coach.install.hooks import PROJECT_HEADER, TOOLS_HEADER
from coach.models import Project
from coach.readers.claude_hooks import hook_reply, read_hook
from coach.readers.loose import Json, label, parse
from coach.recording import Report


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
    response = backlog.take(Report(event, project, draw, installed))
    return hook_reply(response.text, response.redirect)
