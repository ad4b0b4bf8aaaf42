"""Beginning an iteration: its rows, and the finished trials that it may reuse."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from django.db.models import Max

from experiments.models import Iteration, ReviewItem, Run, Version, Work
from experiments.models.bulk import insert_rows
from experiments.planning.reuse import Finished, baseline_and_scouting, reusable
from experiments.planning.roster import Entry, Fingerprints, quoted_in, roster
from experiments.planning.trials import add_trials, open_run

ByRevision = dict[int, list[int]]  # The ids of trials.
TITLE_LENGTH = 120
SENTENCE_END = re.compile(r"\n\s*\n|(?<=\w\w[.!?])\s+(?=[A-Z])")


def open_iteration(work: Work, parent: Version, candidate: Version, **details: Any) -> Iteration:
    """The caller holds the experiment's lock."""
    experiment = work.experiment
    iteration = Iteration(experiment=experiment, work=work, parent=parent, candidate=candidate, **details)
    if work.kind != Work.Kind.COMPARE:
        iteration.number = (experiment.iterations.aggregate(last=Max("number"))["last"] or 0) + 1
        iteration.item = ReviewItem.objects.create(
            kind="iteration",
            state=ReviewItem.State.MEASURING,
            subject=experiment.name,
            title=_title(iteration),
            simulated=candidate.simulated,
        )
    open_runs(iteration, work)
    if iteration.item:
        iteration.item.url = iteration.get_absolute_url()
        iteration.item.save(update_fields=["url"])
    return iteration


def open_runs(iteration: Iteration, work: Work, own: Mapping[int, ByRevision] | None = None) -> None:
    """Fix what the iteration is measured against: the problems, the weights and the live version of this moment.

    `own` has, by version, the trials that it keeps. No others are looked for on their problems.
    """
    experiment, own = work.experiment, own or {}
    edition = iteration.problems_edition = experiment.problem_set.edition
    iteration.experiment_edition, iteration.weights = experiment.edition, experiment.weights
    iteration.save()
    parent, candidate, live = iteration.parent, iteration.candidate, experiment.live_version
    unscored = quoted_in(experiment, edition, parent, candidate)
    if iteration.kept_back is not None:
        unscored = sorted({*unscored, *(entry.name for entry in roster(experiment, edition, iteration.kept_back))})
    entries = roster(experiment, edition, unscored)
    before, after = Fingerprints(parent, work.identity), Fingerprints(candidate, work.identity)
    touched = {entry for entry in entries if before[entry.category] != after[entry.category]}
    aimed_at = candidate.created_at if len(touched) < len(entries) else None

    def finished(version: Version, among: Iterable[Entry]) -> dict[Entry, list[Finished]]:
        lacking = [entry for entry in among if entry.revision_id not in own.get(version.pk, ())]
        return reusable(experiment, version, work.identity, lacking, completing=iteration)

    def open_side(version: Version, purpose: Run.Purpose, trials: Iterable[Finished]) -> None:
        ids = sorted(chain((trial.id for trial in trials), *own.get(version.pk, {}).values()))
        add_trials(open_run(work, version, purpose, edition, iteration.pk, unscored=unscored), ids)

    baseline: list[Finished] = []
    scouting: list[Finished] = []
    for entry, trials in finished(parent, entries).items():
        countable, chose_it = baseline_and_scouting(trials, aimed_at) if entry in touched else (trials, [])
        baseline += countable
        scouting += chose_it
    iteration.scouting.clear()
    insert_rows(Iteration.scouting.through(iteration=iteration), ["trial_id"], [(trial.id,) for trial in scouting])
    open_side(parent, Run.Purpose.BASELINE, baseline)

    earlier = finished(candidate, touched).values()
    open_side(
        candidate, Run.Purpose.CANDIDATE, (t for trials in earlier for t in baseline_and_scouting(trials, aimed_at)[0])
    )

    if iteration.item and live != parent:
        at_live = Fingerprints(live, work.identity)
        apart = [
            e for e in entries if e.held_out and at_live[e.category] not in (before[e.category], after[e.category])
        ]
        earlier = finished(live, apart).values()
        open_side(live, Run.Purpose.LIVE, (trial for trials in earlier for trial in trials))


def _title(iteration: Iteration) -> str:
    line = " ".join(SENTENCE_END.split(iteration.reason.strip())[0].split()).removesuffix(".")
    if len(line) > TITLE_LENGTH:
        line = line[: TITLE_LENGTH - 1].rstrip() + "…"
    return line or _swap(iteration) or f"Change from {iteration.parent} to {iteration.candidate}"


def _swap(iteration: Iteration) -> str:
    """Where only the models differ, they say more than the versions' numbers."""
    before, after = iteration.parent.spec, iteration.candidate.spec
    if replace(before, models=after.models) != after:
        return ""
    new = dict.fromkeys(model for role, model in after.models.items() if model != before.models.get(role))
    return f"Use {' and '.join(new)}"[:TITLE_LENGTH] if new else ""
