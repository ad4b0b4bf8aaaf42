"""Where agents report."""

from django.http import HttpRequest
from django.utils import timezone
from ninja import Router, Schema

from coach.backlog import backlog
from coach.live import answer_hook
from coach.readers.loose import Json
from coach.readers.neutral import ReportedEvent
from coach.recording import Report
from experiments.access import api_auth

router = Router(auth=api_auth.coach)
HOOK_PAYLOAD = {
    "type": "object",
    "required": ["session_id", "hook_event_name"],
    "properties": {name: {"type": "string", "minLength": 1} for name in ("session_id", "hook_event_name")},
}


class Answer(Schema):
    suggestion: str | None
    redirect: bool


@router.post(
    "/claude-code",
    response=Json,
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": HOOK_PAYLOAD}}}},
)
def claude_code_hook(request: HttpRequest) -> Json:
    """Takes Claude Code's hook payloads as they are, and answers in its format."""
    return answer_hook(request.body, request.headers)


@router.post("/events", response=Answer)
def report_event(request: HttpRequest, event: ReportedEvent) -> Answer:
    """One event of any other agent. Show `suggestion` to the model; with `redirect`, instead of running the call."""
    response = backlog.take(Report(event.read(timezone.now())))
    return Answer(suggestion=response.text or None, redirect=response.redirect)
