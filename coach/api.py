"""Where agents report, and where scripts read what the coach has seen and said."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from coach.costs import Costs, costs_of
from coach.events import Family
from coach.live import LiveEvent, admit, answer_hook, backlog
from coach.models import Principle, Project, Session, Suggestion
from coach.ratchet.rates import Rate, RateChange
from coach.ratchet.tallies import RuleTally, tallies
from coach.readers.loose import Json
from coach.readers.neutral import ReportedEvent
from experiments.access import api_auth
from experiments.access.tokens import bearer_secret

router = Router(auth=api_auth.viewer, tags=["coach"])
Id = Annotated[int, Field(ge=1, lt=2**63)]
RuleName = Annotated[str, Field(pattern="^[a-z-]{1,32}$")]
HOOK_PAYLOAD = {
    "type": "object",
    "required": ["session_id", "hook_event_name"],
    "properties": {name: {"type": "string", "minLength": 1} for name in ("session_id", "hook_event_name")},
}


class EventReply(Schema):
    suggestion: str | None
    redirect: bool


@router.post(
    "/claude-code",
    response=Json,
    auth=api_auth.coach,
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": {"schema": HOOK_PAYLOAD}}}},
)
def claude_code_hook(request: HttpRequest) -> Json:
    """Takes Claude Code's hook payloads as they are, and answers in its format."""
    return answer_hook(request.body, request.headers, token=bearer_secret(request) or "")


@router.post("/events", response=EventReply, auth=api_auth.coach)
def report_event(request: HttpRequest, event: ReportedEvent) -> EventReply:
    """One event of any other agent. Show `suggestion` to the model; with `redirect`, instead of running the call."""
    read = event.read(timezone.now())
    response = backlog.take(LiveEvent(read, trusted=admit(bearer_secret(request) or "", read)))
    return EventReply(suggestion=response.text or None, redirect=response.redirect)


class ProjectOut(Schema):
    id: int
    name: str
    folder: str
    kind: str

    @staticmethod
    def resolve_name(project: Project) -> str:
        return str(project)


class SessionOut(Schema):
    id: int
    key: str
    origin: str
    project_id: int
    kind: str = Field(alias="project.kind")
    client: str
    model: str
    live: bool
    tool_calls: int = Field(alias="call_count")
    failed_edits: int
    started_at: datetime
    last_at: datetime


class SuggestionOut(Schema):
    id: int
    session_id: int
    project_id: int
    kind: str = Field(alias="project.kind")
    call: str
    rule: str
    family: str
    text: str
    delivery: str
    reason: str
    followed: bool | None
    at: datetime


class TallyOut(Schema):
    rule: str
    family: str
    calls: int
    firings: int
    deliveries: dict[str, int]
    followed: Rate
    effect: RateChange | None


@router.get("/projects", response=list[ProjectOut])
@paginate
def list_projects(request: HttpRequest) -> QuerySet[Project]:
    return Project.objects.order_by("id")


@router.get("/projects/{project}/principles/{family}", response=dict[str, str])
def get_principle(request: HttpRequest, project: Id, family: Family) -> dict[str, Any]:
    return {"principle": Principle.of(get_object_or_404(Project, pk=project), family).text}


@router.get("/sessions", response=list[SessionOut])
@paginate
def list_sessions(request: HttpRequest, project: Id | None = None) -> QuerySet[Session]:
    return Session.objects.listed(project).prefetch_related("project")


@router.get("/suggestions", response=list[SuggestionOut])
@paginate
def list_suggestions(
    request: HttpRequest,
    project: Id | None = None,
    session: Id | None = None,
    rule: RuleName | None = None,
    family: Family | None = None,
    delivery: Literal["spoken", "withheld", "observed"] | None = None,
    followed: bool | None = None,
) -> QuerySet[Suggestion]:
    found = Suggestion.objects.listed(
        project=project, session=session, rule=rule, family=family, delivery=delivery, followed=followed
    )
    return found.prefetch_related("project")


@router.get("/rules", response=list[TallyOut])
def list_rules(request: HttpRequest, project: Id | None = None) -> list[RuleTally]:
    """Each rule on each family of models, for one project or over all the real ones."""
    return list(tallies(get_object_or_404(Project, pk=project) if project else None).values())


@router.get("/costs", response=Costs)
def get_costs(request: HttpRequest, project: Id | None = None) -> Costs:
    """What the turns spent in each pattern cost, for one project or over all the real ones."""
    return costs_of([get_object_or_404(Project, pk=project)] if project else None)
