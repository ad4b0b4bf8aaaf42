"""Whether an iteration's verdict still says anything about the live version."""

from experiments.models import Experiment, Iteration, ReviewItem

State = ReviewItem.State


def lock_experiment(experiment_id: int) -> Experiment:
    return Experiment.objects.select_for_update(no_key=True).get(pk=experiment_id)


def refresh_staleness(experiment: Experiment) -> None:
    """Call with the experiment locked, after any change to its live version, problems, weights or decisions."""
    experiment = Experiment.objects.select_related("problem_set", "live").get(pk=experiment.pk)
    standing: set[int | None] = set()
    undecided = experiment.iterations.filter(item__state__in=[State.AWAITING, State.STALE]).select_related("item")
    changed: dict[str, list[int]] = {}
    for iteration in undecided.order_by("id"):
        assert iteration.item is not None
        note = _why_stale(iteration, experiment, standing)
        if not note:
            standing.add(iteration.pk)
        if note != iteration.item.note:
            changed.setdefault(note, []).append(iteration.item.pk)
    for note, item_ids in changed.items():
        ReviewItem.objects.filter(pk__in=item_ids).update(note=note, state=State.STALE if note else State.AWAITING)


def _why_stale(iteration: Iteration, experiment: Experiment, standing: set[int | None]) -> str:
    if iteration.problems_edition != experiment.problem_set.edition:
        return "The problems have changed since it was measured."
    if iteration.experiment_edition != experiment.edition:
        return "The weights, the pipeline's settings or its program have changed since it was measured."
    if iteration.parent_id != experiment.live_id and iteration.base_id not in standing:
        return f"Its parent is neither the live version, {experiment.live}, nor waiting to follow it."
    return ""
