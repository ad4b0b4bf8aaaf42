"""How a version goes live: by approval, in the order of its stack, or by rollback."""

from django.contrib.auth.models import User
from django.db import transaction

from experiments.errors import Conflict, InputError
from experiments.models import Decision, Experiment, Iteration, ReviewItem, Version
from experiments.services.review import MAX_COMMENT, decide
from experiments.text import checked_text


class IterationReview:
    def lock(self, item: ReviewItem) -> None:
        Experiment.objects.lock(item.iteration.experiment_id)

    def apply(self, item: ReviewItem, decision: Decision) -> None:
        iteration = item.iteration
        experiment = iteration.experiment
        if decision.approved:
            if iteration.parent_id != experiment.live_id:
                raise Conflict(f"It builds on {iteration.base}. Approve that first, or the whole stack.")
            experiment.go_live(iteration.candidate, decision)
        experiment.refresh_staleness()


def stack(iteration: Iteration) -> list[Iteration]:
    """The undecided iterations that this one builds on, in the order of approval, and then itself."""
    undecided = {
        other.pk: other
        for other in Iteration.objects.filter(experiment=iteration.experiment_id, item__decision=None)
        .exclude(stacked=None)
        .select_related("item")
    }
    line = [iteration]
    while line[0].base_id in undecided:
        line.insert(0, undecided[line[0].base_id])
    return line


@transaction.atomic
def approve_stack(iteration: Iteration, by: User, reason: str = "") -> list[Decision]:
    if iteration.item is None:
        raise InputError("A comparison isn't up for review.")
    live_id = Experiment.objects.lock(iteration.experiment_id).live_id
    line = stack(iteration)
    start = max((place for place, member in enumerate(line) if member.parent_id == live_id), default=0)
    return [decide(member.item, by, approve=True, reason=reason) for member in line[start:] if member.item]


@transaction.atomic
def roll_back(experiment: Experiment, version: Version, by: User, reason: str = "") -> Decision:
    reason = checked_text(reason, "The reason", MAX_COMMENT)
    experiment = Experiment.objects.lock(experiment.pk)
    if version.pk == experiment.live_id:
        raise Conflict(f"{version} is already live.")
    if not experiment.activations.filter(version=version).exists():
        raise InputError(f"{version} has never been live in {experiment}, so it has to go through review.")
    return go_live_unmeasured(
        experiment, version, "rollback", f"Roll back from {experiment.live} to {version}", by, reason
    )


def go_live_unmeasured(
    experiment: Experiment, version: Version, kind: str, title: str, by: User, reason: str = ""
) -> Decision:
    """On a person's word alone, which is recorded. The caller holds the experiment's lock."""
    item = ReviewItem.objects.create(
        kind=kind,
        state=ReviewItem.State.APPROVED,
        subject=experiment.name,
        title=title[:200],
        simulated=version.simulated,
        url=experiment.get_absolute_url(),
    )
    decision = Decision.objects.create(item=item, approved=True, by=by, reason=reason)
    experiment.go_live(version, decision)
    experiment.refresh_staleness()
    return decision
