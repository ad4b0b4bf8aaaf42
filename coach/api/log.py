"""What the coach has seen and said."""

from datetime import datetime
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema
from ninja.pagination import paginate

from coach import log
from coach.events import Family
from coach.models import Principle, Project, Session, Suggestion
from coach.ratchet.evidence import Tally, tallies
from coach.ratchet.rates import Difference, Rate
from experiments.access import api_auth

router = Router(auth=api_auth.viewer)
Id = Annotated[int, Field(ge=1, lt=2**63)]
RuleName = Annotated[str, Field(pattern="^[a-z-]{1,32}$")]


class ProjectOut(Schema):
    id: int
    folder: str
    kind: str


class SessionOut(Schema):
    id: int
    key: str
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
    effect: Difference | None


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
    return log.sessions(project).prefetch_related("project")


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
    found = log.suggestions(
        project=project, session=session, rule=rule, family=family, delivery=delivery, followed=followed
    )
    return found.prefetch_related("project")


@router.get("/rules", response=list[TallyOut])
def list_rules(request: HttpRequest, project: Id | None = None) -> list[Tally]:
    """Each rule on each family of models, for one project or over all the real ones."""
    return list(tallies(get_object_or_404(Project, pk=project) if project else None).values())
