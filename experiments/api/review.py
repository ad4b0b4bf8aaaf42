"""The queue, and decisions and comments on anything in it."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from experiments.access import api_auth
from experiments.access.decorators import SignedInRequest
from experiments.api.common import Body, Id, ItemState, ReasonIn, Seen, Url, narrowed
from experiments.models import Comment, Decision, ReviewItem
from experiments.models.review import ReviewItemQuerySet
from experiments.services import review

router = Router(tags=["review"], auth=api_auth.viewer)


class DecisionOut(Schema):
    item_id: int
    approved: bool
    by: str = Field(validation_alias="by.username")
    reason: str
    created_at: datetime


class ItemOut(Seen):
    id: int
    kind: str
    state: ItemState
    subject: str
    title: str
    summary: str
    verdict: str = Field(description="Blank where nothing was benchmarked.")
    note: str = Field(description="Why it is stale, in conflict or included, or that it was rolled back.")
    simulated: bool
    approval_needs_reason: bool
    iteration_id: int | None = Field(None, validation_alias="iteration.id")
    decision: DecisionOut | None = None
    created_at: datetime
    url: Url


class CommentOut(Schema):
    id: int
    by: str = Field(validation_alias="by.username")
    text: str
    created_at: datetime


class CommentIn(Body):
    text: str


def _items() -> ReviewItemQuerySet:
    return ReviewItem.objects.select_related("decision__by", "iteration__experiment")


def _item(item_id: int) -> ReviewItem:
    return get_object_or_404(_items(), pk=item_id)


@router.get("/queue", response=list[ItemOut])
@paginate
def list_queue(
    request: SignedInRequest,
    state: ItemState = ReviewItem.State.AWAITING,
    subject: str | None = None,
    kind: str | None = None,
    verdict: str | None = None,
) -> QuerySet[ReviewItem]:
    return narrowed(_items().listed(), state=state, subject=subject, kind=kind, verdict=verdict).order_by(
        "priority", "id"
    )


@router.get("/queue/{item_id}", response=ItemOut)
def get_item(request: SignedInRequest, item_id: Id) -> ReviewItem:
    return _item(item_id)


@router.post("/queue/{item_id}/approve", response=DecisionOut, auth=api_auth.reviewer)
def approve(request: SignedInRequest, item_id: Id, body: ReasonIn) -> Decision:
    """Makes an iteration's candidate live. Any verdict but `better` needs a reason."""
    return review.decide(_item(item_id), request.user, approve=True, reason=body.reason)


@router.post("/queue/{item_id}/reject", response=DecisionOut, auth=api_auth.reviewer)
def reject(request: SignedInRequest, item_id: Id, body: ReasonIn) -> Decision:
    return review.decide(_item(item_id), request.user, approve=False, reason=body.reason)


@router.get("/queue/{item_id}/comments", response=list[CommentOut])
@paginate
def list_comments(request: SignedInRequest, item_id: Id) -> QuerySet[Comment]:
    return _item(item_id).comments.select_related("by").order_by("id")


@router.post("/queue/{item_id}/comments", response={201: CommentOut}, auth=api_auth.reviewer)
def add_comment(request: SignedInRequest, item_id: Id, body: CommentIn) -> Any:
    return Status(201, review.comment(_item(item_id), request.user, body.text))
