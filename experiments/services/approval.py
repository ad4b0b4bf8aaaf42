"""How a version goes live: by approval, in the order of its stack, or by rollback."""

from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction

from experiments.errors import Conflict, InputError
from experiments.models import Decision, Experiment, Iteration, ReviewItem, Version
from experiments.models.versions import tidied
from experiments.pipelines.prompts import VersionSpec
from experiments.services.review import MAX_COMMENT, decide
from experiments.text import checked_text

State = ReviewItem.State
ROLLBACK = "rollback"


class Obstacle(NamedTuple):
    """Why an iteration can't be reapplied."""

    state: str
    note: str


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
            _merge_again(experiment, State.CONFLICT)
        experiment.refresh_staleness()


def stack(iteration: Iteration) -> list[Iteration]:
    """What approving it approves: the undecided iterations that lead to it from the live version, and itself."""
    live_id = Experiment.objects.values_list("live", flat=True).get(pk=iteration.experiment_id)
    undecided = {
        other.pk: other
        for other in Iteration.objects.filter(experiment=iteration.experiment_id, item__decision=None)
        .exclude(stacked=None)
        .select_related("item")
    }
    line = [iteration]
    while line[0].parent_id != live_id and line[0].base_id in undecided:
        line.insert(0, undecided[line[0].base_id])
    return line


@transaction.atomic
def approve_stack(iteration: Iteration, by: User, reason: str = "") -> list[Decision]:
    if iteration.item is None:
        raise InputError("A comparison isn't up for review.")
    Experiment.objects.lock(iteration.experiment_id)
    return [decide(member.item, by, approve=True, reason=reason) for member in stack(iteration) if member.item]


@transaction.atomic
def roll_back(experiment: Experiment, version: Version, by: User, reason: str = "") -> Decision:
    reason = checked_text(reason, "The reason", MAX_COMMENT)
    experiment = Experiment.objects.lock(experiment.pk)
    if version.pk == experiment.live_id:
        raise Conflict(f"{version} is already live.")
    if not experiment.activations.filter(version=version).exists():
        raise InputError(f"{version} has never been live in {experiment}, so it has to go through review.")
    return go_live_unmeasured(
        experiment, version, ROLLBACK, f"Roll back from {experiment.live} to {version}", by, reason
    )


def go_live_unmeasured(
    experiment: Experiment, version: Version, kind: str, title: str, by: User, reason: str = ""
) -> Decision:
    """On a person's word alone, which is recorded. The caller holds the experiment's lock."""
    item = ReviewItem.objects.create(
        kind=kind,
        state=State.APPROVED,
        subject=experiment.name,
        title=title[:200],
        simulated=version.simulated,
        url=experiment.get_absolute_url(),
    )
    decision = Decision.objects.create(item=item, approved=True, by=by, reason=reason)
    experiment.go_live(version, decision)
    _merge_again(experiment, State.CONFLICT, State.INCLUDED)
    _note_rollbacks(experiment, f"It was rolled back when {by} made {version} live again.")
    experiment.refresh_staleness()
    return decision


def carried_over(iteration: Iteration, live: Version) -> VersionSpec | Obstacle:
    """The live version with the iteration's change, or else why there is no such thing."""
    from experiments.optimizer.reapply import reapply

    merged = reapply(iteration.parent.spec, iteration.candidate.spec, live.spec)
    if not isinstance(merged, VersionSpec):
        return Obstacle(State.CONFLICT, f"It conflicts with the live version, {live}, in: {', '.join(merged.places)}.")
    if tidied(merged) == live.spec:
        return Obstacle(State.INCLUDED, f"It needs no decision, because {live} already has this change.")
    return merged


def _merge_again(experiment: Experiment, *states: str) -> None:
    """These states are about one live version. What merges with the new one is stale, until staleness is refreshed."""
    for iteration in experiment.iterations.filter(item__state__in=states).select_related("parent", "candidate"):
        merged = carried_over(iteration, experiment.live_version)
        values = merged._asdict() if isinstance(merged, Obstacle) else {"state": State.STALE}
        ReviewItem.objects.filter(iteration=iteration).update(**values)


def _note_rollbacks(experiment: Experiment, note: str) -> None:
    """A rollback returns to the approvals that led to its version. It can so undo an earlier rollback too."""
    in_force: list[int] = []
    led_to: dict[int, list[int]] = {}
    steps = experiment.activations.order_by("id").values_list("version", "decision__item", "decision__item__kind")
    for version, item, kind in steps:
        in_force = led_to[version] = led_to[version] if kind == ROLLBACK else [*in_force, item or 0]
    approved = ReviewItem.objects.filter(iteration__experiment=experiment, state=State.APPROVED)
    approved.filter(pk__in=in_force).update(note="")
    approved.filter(note="").exclude(pk__in=in_force).update(note=note)
