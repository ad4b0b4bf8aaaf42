"""Every trial is a row before any work starts. Callers hold the locks of the work and its experiment."""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from django.db.models import Max

from experiments.errors import InputError
from experiments.models import Run, Trial, Version, Work
from experiments.models.bulk import insert_rows
from experiments.planning.roster import Entry, Fingerprints

MAX_TRIALS_AT_ONCE = 2_000_000
COLUMNS = ["version_id", "fingerprint", "revision_id", "seed"]
Seeds = dict[tuple[str, int], int]  # The last one of each fingerprint and problem revision.


def open_run(
    work: Work,
    version: Version,
    purpose: Run.Purpose,
    edition: int,
    iteration_id: int | None = None,
    *,
    unscored: list[str],
) -> Run:
    return Run.objects.create(
        experiment_id=work.experiment_id,
        work=work,
        version=version,
        purpose=purpose,
        problems_edition=edition,
        iteration_id=iteration_id,
        unscored=unscored,
    )


def plan_batch(work: Work, wanted: Sequence[tuple[Run, Mapping[Entry, int]]]) -> None:
    """Add that many trials of each problem to each run, on seeds that their fingerprint has never had."""
    total = sum(count for _, counts in wanted for count in counts.values())
    if total > MAX_TRIALS_AT_ONCE:
        raise InputError(f"That is {total:,} trials, and at most {MAX_TRIALS_AT_ONCE:,} can be planned at once.")
    work.batch += 1
    newest = Trial.objects.aggregate(id=Max("id"))["id"] or 0
    taken: Seeds = {}
    sides = [_places_and_rows(work, run, counts, taken) for run, counts in wanted if counts]
    shared = Trial(experiment_id=work.experiment_id, work=work, batch=work.batch)
    insert_rows(shared, COLUMNS, (row for _, row in heapq.merge(*sides)))
    planned = work.trials.filter(state=Trial.State.PENDING, id__gt=newest).values_list("id", flat=True)
    for run, counts in wanted:
        if counts:
            add_trials(run, list(planned.filter(version=run.version_id)))
    work.trials_planned += total
    work.save(update_fields=["batch", "trials_planned"])


def _places_and_rows(
    work: Work, run: Run, counts: Mapping[Entry, int], taken: Seeds
) -> Iterator[tuple[float, tuple[object, ...]]]:
    """Trials run in the order of their rows. Each side is spread over the batch, so that a bad spell falls on all."""
    fingerprints = Fingerprints(run.version, work.identity)
    last_seeds = _last_seeds(work, {fingerprints[entry.category] for entry in counts}) | taken
    for entry, count in counts.items():  # Two rows of a sweep may share a fingerprint on some problems.
        key = fingerprints[entry.category], entry.revision_id
        taken[key] = last_seeds.get(key, 0) + count
    # Seed by seed, so that work that pauses has covered the problems evenly.
    keys = (
        ((fingerprints[entry.category], entry.revision_id), extra)
        for extra in range(1, max(counts.values()) + 1)
        for entry, count in counts.items()
        if extra <= count
    )
    # Which side goes first is left to chance, or a fault in every other call would hit one side only.
    toss, total = random.Random(f"{run.purpose}/{run.version.number}/{work.batch}").random, sum(counts.values())
    return (
        ((place + toss()) / total, (run.version_id, *key, last_seeds.get(key, 0) + extra))
        for place, (key, extra) in enumerate(keys)
    )


def plan_search_trials(work: Work, wanted: Sequence[tuple[Version, Entry]]) -> None:
    """In this order, and in no run. They choose a change, so none is ever a baseline."""
    fingerprints = {version: Fingerprints(version, work.identity) for version in dict(wanted)}
    keys = [(fingerprints[version][entry.category], entry.revision_id) for version, entry in wanted]
    seeds = Counter(_last_seeds(work, {fingerprint for fingerprint, _ in keys}))
    rows = []
    for (version, _), key in zip(wanted, keys, strict=True):
        seeds[key] += 1
        rows.append((version.pk, *key, seeds[key]))
    work.batch += 1
    insert_rows(Trial(experiment_id=work.experiment_id, work=work, batch=work.batch, briefed=True), COLUMNS, rows)
    work.trials_planned += len(rows)
    work.save(update_fields=["batch", "trials_planned"])


def _last_seeds(work: Work, fingerprints: set[str]) -> Seeds:
    used = Trial.objects.filter(experiment=work.experiment_id, fingerprint__in=fingerprints)
    rows = used.values_list("fingerprint", "revision").annotate(Max("seed"))
    return {(fingerprint, revision_id): seed for fingerprint, revision_id, seed in rows}


def add_trials(run: Run, trial_ids: Sequence[int]) -> None:
    insert_rows(Run.trials.through(run=run), ["trial_id"], zip(trial_ids))
    run.planned += len(trial_ids)
    run.save(update_fields=["planned"])
