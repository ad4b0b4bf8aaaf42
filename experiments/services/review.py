"""Deciding on review items, and commenting. Apps register what approval does in `AppConfig.ready`."""

from typing import Protocol

from django.contrib.auth.models import User
from django.db import transaction

from experiments.errors import Conflict, InputError
from experiments.models import Comment, Decision, ReviewItem
from experiments.text import checked_text
from experiments.verdicts import ACCEPTED

MAX_COMMENT = 20_000
State = ReviewItem.State
CLOSED = {
    State.MEASURING: "It has no verdict yet.",
    State.INCLUDED: "The live version already has this change.",
    State.REAPPLIED: "It was reapplied as a new iteration; decide on that one.",
    State.APPROVED: "It has already been approved.",
    State.REJECTED: "It has already been rejected.",
}


class ItemKind(Protocol):
    def lock(self, item: ReviewItem) -> None:
        """Lock what the decision will change. Called first, so that locks are always taken in one order."""

    def apply(self, item: ReviewItem, decision: Decision) -> None:
        """Carry out an approval or a rejection in its transaction. Raise `Conflict` to undo it."""


kinds: dict[str, ItemKind] = {}


def register_kind(name: str, kind: ItemKind) -> None:
    kinds[name] = kind


@transaction.atomic
def decide(item: ReviewItem, by: User, *, approve: bool, reason: str = "") -> Decision:
    reason = checked_text(reason, "The reason", MAX_COMMENT)
    if item.kind not in kinds:
        raise Conflict("There is nothing left to decide here.")
    kind = kinds[item.kind]
    kind.lock(item)
    item = ReviewItem.objects.select_for_update().get(pk=item.pk)
    if not item.can_be_rejected:
        raise Conflict(CLOSED[State(item.state)])
    if approve and item.state != State.AWAITING:
        raise Conflict(f"It is stale and can't be approved. {item.note}")
    if approve and item.approval_needs_reason and not reason:
        is_turned = item.verdict == ACCEPTED
        why = "It passed only after the cases were changed" if is_turned else f"The verdict is {item.verdict}"
        raise InputError(f"{why}, so approving it needs a reason.")
    item.state = State.APPROVED if approve else State.REJECTED
    item.save(update_fields=["state"])
    decision = Decision.objects.create(item=item, approved=approve, by=by, reason=reason)
    kind.apply(item, decision)
    return decision


def comment(item: ReviewItem, by: User, text: str) -> Comment:
    text = checked_text(text, "The comment", MAX_COMMENT)
    if not text:
        raise InputError("The comment is empty.")
    return Comment.objects.create(item=item, by=by, text=text)
