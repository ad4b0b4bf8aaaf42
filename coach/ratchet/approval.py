"""What becomes of a recommendation: approved, sent through an experiment's gate, or overtaken."""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from django.contrib.auth.models import User
from django.db import transaction

from coach.models import Principle, Project, Recommendation
from coach.models.projects import with_line
from experiments.errors import Conflict, InputError
from experiments.models import Decision, Iteration, ReviewItem

if TYPE_CHECKING:
    from experiments.services.limits import Limits

KIND = "coach"


class RecommendationKind:
    def lock(self, item: ReviewItem) -> None:
        Project.objects.locked(item.recommendation.project_id)

    def apply(self, item: ReviewItem, decision: Decision) -> None:
        recommendation = item.recommendation
        project, family = recommendation.project, recommendation.family
        principle = Principle.of(project, family)
        recommendation.old_text = principle.text
        recommendation.save(update_fields=["old_text"])
        if not decision.approved:
            return
        if cause := _overtaken(recommendation):
            raise Conflict(cause)
        if recommendation.line:
            principle.own_text = with_line(principle.own_text, recommendation.line)
            principle.save()
        else:
            saved = project.rule_settings.setdefault(family, {}).setdefault(recommendation.rule, {})
            saved["mode"] = recommendation.new_mode
            project.save(update_fields=["rule_settings"])
        mark_stale(project)


def mark_stale(project: Project) -> None:
    """Call it after any change to the project's modes or principles."""
    for recommendation in project.recommendations.filter(item__state=ReviewItem.State.AWAITING):
        if cause := _overtaken(recommendation):
            item = ReviewItem.objects.filter(pk=recommendation.item_id, state=ReviewItem.State.AWAITING)
            item.update(state=ReviewItem.State.STALE, note=cause)


def follow_experiment(experiment_id: int) -> None:
    """A new live version may have brought a recommended line."""
    for project in Project.objects.filter(principles__experiment=experiment_id).distinct():
        mark_stale(project)


def last_item(recommendation: Recommendation) -> ReviewItem:
    """Where it is decided: in its own item, or in that of its iteration as last reapplied."""
    iteration = recommendation.iteration
    while iteration and (again := iteration.reapplied_as.last()):
        iteration = again
    return iteration.item if iteration and iteration.item else recommendation.item


def _overtaken(recommendation: Recommendation) -> str:
    project, family = recommendation.project, recommendation.family
    if recommendation.line:
        return (
            "The principle already has this line." if recommendation.line in Principle.of(project, family).text else ""
        )
    mode = project.settings_for(family)[recommendation.rule].mode
    return "" if mode == recommendation.old_mode else f"The rule's mode has since been set to {mode}."


def diff_sides(recommendation: Recommendation) -> tuple[str, str]:
    if not recommendation.line:
        return f"mode = {recommendation.old_mode}", f"mode = {recommendation.new_mode}"
    before = recommendation.old_text
    if before is None:
        before = Principle.of(recommendation.project, recommendation.family).text
    return before, before if recommendation.line in before else with_line(before, recommendation.line)


@transaction.atomic
def send_to_gate(recommendation: Recommendation, by: User, limits: "Limits") -> Iteration:
    """The iteration takes the recommendation's place in the queue. Its approval puts the line in the principle."""
    from experiments.services.start import propose

    project = Project.objects.locked(recommendation.project_id)
    item = ReviewItem.objects.select_for_update().get(pk=recommendation.item_id)
    principle = Principle.of(project, recommendation.family)
    if item.state != ReviewItem.State.AWAITING:
        raise Conflict("This recommendation is no longer waiting for a decision.")
    if not recommendation.line or not principle.experiment:
        raise InputError("Only a line of a principle that is an experiment's prompt can go through a gate.")
    if cause := _overtaken(recommendation):
        raise Conflict(cause)
    live = principle.experiment.live_version.spec
    templates = live.templates | {principle.template: with_line(principle.prompt, recommendation.line)}
    reason = f"From the coach, for {project}. {item.title}. {item.summary}"
    iteration = propose(principle.experiment, replace(live, templates=templates), reason, by, limits)
    recommendation.iteration, recommendation.old_text = iteration, principle.prompt
    recommendation.save(update_fields=["iteration", "old_text"])
    item.state = ReviewItem.State.REAPPLIED
    item.save(update_fields=["state"])
    return iteration


def approved_at(recommendation: Recommendation) -> datetime | None:
    """When a person approved the change, here or as a version of the experiment."""
    if iteration := recommendation.iteration:
        later = iteration.experiment.activations.filter(created_at__gte=iteration.created_at).select_related("version")
        for activation in later.order_by("id").iterator():
            if any(recommendation.line in text for text in activation.version.spec.templates.values()):
                return activation.created_at
    decision = Decision.objects.filter(item=recommendation.item_id, approved=True).first()
    return decision.created_at if decision else None
