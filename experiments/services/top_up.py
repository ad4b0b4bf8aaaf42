"""Topping up: the iterations that only a change of cases has made stale get a verdict on the present ones."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from django.db import transaction

from experiments.errors import Conflict
from experiments.models import Experiment, Iteration, ReviewItem, Work
from experiments.planning import pricing
from experiments.planning.roster import Entry
from experiments.planning.top_up import changed_revisions, reopen
from experiments.services.estimate import Estimate
from experiments.services.experiments import current_problems
from experiments.services.limits import Limits
from experiments.services.start import locked_and_ready, new_work

State = ReviewItem.State
SETTLES = "the changed cases leave no verdict open (if they do, the gate asks for more trials)"


def waiting(experiment: Experiment) -> list[Iteration]:
    """With unchanged cases there are none, so this is no way to have another try."""
    undecided = experiment.iterations.filter(item__state__in=[State.MEASURING, State.AWAITING, State.STALE])
    can_follow: set[int | None] = set()
    found = []
    for iteration in undecided.filter(experiment_edition=experiment.edition).select_related("item").order_by("id"):
        assert iteration.item is not None
        if iteration.parent_id != experiment.live_id and iteration.base_id not in can_follow:
            continue
        if iteration.problems_edition == experiment.problem_set.edition:
            can_follow.add(iteration.pk)
        elif iteration.item.state == State.STALE and iteration.item.verdict != "incomplete":
            can_follow.add(iteration.pk)
            found.append(iteration)
    return found


def estimate(experiment: Experiment, iterations: Sequence[Iteration]) -> Estimate:
    """A new case gets as many seeds as the others had. A corrected one is graded again, which only a judge bills."""
    total, trials = pricing.Quote(), 0
    changes = {edition: changed_revisions(experiment, edition) for edition in {i.problems_edition for i in iterations}}
    for iteration in iterations:
        assert iteration.measurement is not None
        corrected, new = changes[iteration.problems_edition]
        paid = [*new, *(corrected if experiment.pipeline.grader.judges else ())]
        entries = [Entry(r.pk, r.problem.name, r.category, r.split, r.problem.critical) for r in paid]
        specs = iteration.parent.spec, iteration.candidate.spec
        touched = pricing.touched_by(experiment, *specs, entries)
        report = iteration.measurement.report
        tried = report.get("tried") or report["overall"]
        for side, spec in zip(("baseline", "candidate"), specs, strict=True):
            finished = report["counts"][side]["finished"]
            # Baseline trials that happened to be there say nothing of what the gate would ask for.
            finished = min(finished, 2 * report["counts"]["candidate"]["finished"])
            count = len(touched) * max(ceil(finished / tried["problems"]) if tried else 1, 1)
            total += pricing.quote_trial(experiment, spec, touched).times(count)
            trials += count
    return Estimate.of(experiment, total, trials, trials, None, SETTLES)


@transaction.atomic
def start(experiment: Experiment, limits: Limits) -> list[Work]:
    """One piece of work for each waiting iteration. They share the limits that were given."""
    experiment = locked_and_ready(experiment)
    iterations = waiting(experiment)
    if not iterations:
        raise Conflict("No waiting iteration lacks evidence on the present cases, so there is nothing to top up.")
    problems = current_problems(experiment)
    count = len(iterations)
    share = replace(
        limits,
        budget=limits.budget and limits.budget / count,
        max_trials=limits.max_trials and limits.max_trials // count,
        max_tokens=limits.max_tokens and limits.max_tokens // count,
    )
    started = []
    for iteration in iterations:
        specs = [iteration.parent.spec, iteration.candidate.spec]
        for spec in specs:
            experiment.pipeline.check(spec, problems)
        ReviewItem.objects.filter(iteration=iteration).update(state=State.MEASURING, note="")
        started.append(new_work(experiment, Work.Kind.PROPOSE, specs, share, top_up=True))
        reopen(iteration, started[-1])
    return started
