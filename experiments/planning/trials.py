"""Every trial is a row before any work starts. Callers hold the locks of the work and its experiment."""

from collections.abc import Iterable, Mapping, Sequence

from django.db.models import Max

from experiments.errors import InputError
from experiments.models import Run, Trial, Version, Work
from experiments.models.bulk import insert_rows
from experiments.planning.roster import Entry, Fingerprints

MAX_TRIALS_AT_ONCE = 2_000_000


def open_run(work: Work, version: Version, purpose: Run.Purpose, edition: int, iteration_id: int | None = None) -> Run:
    return Run.objects.create(
        experiment_id=work.experiment_id,
        work=work,
        version=version,
        purpose=purpose,
        problems_edition=edition,
        iteration_id=iteration_id,
    )


def plan_batch(work: Work, wanted: Sequence[tuple[Run, Mapping[Entry, int]]]) -> None:
    """Add that many trials of each problem to each run, on seeds that their fingerprint has never had."""
    total = sum(count for _, counts in wanted for count in counts.values())
    if total > MAX_TRIALS_AT_ONCE:
        raise InputError(f"That is {total:,} trials, and at most {MAX_TRIALS_AT_ONCE:,} can be planned at once.")
    work.batch += 1
    for run, counts in wanted:
        if counts:
            _plan(work, run, counts)
    work.trials_planned += total
    work.save(update_fields=["batch", "trials_planned"])


def _plan(work: Work, run: Run, counts: Mapping[Entry, int]) -> None:
    fingerprints = Fingerprints(run.version, work.identity)
    used = Trial.objects.filter(
        experiment=work.experiment_id, fingerprint__in={fingerprints[entry.category] for entry in counts}
    )
    last_seeds = {
        (fingerprint, revision_id): seed
        for fingerprint, revision_id, seed in used.values_list("fingerprint", "revision").annotate(Max("seed"))
    }
    newest = Trial.objects.aggregate(id=Max("id"))["id"] or 0

    def rows() -> Iterable[tuple[str, int, int]]:
        # Seed by seed, so that work that pauses has covered the problems evenly.
        for extra in range(1, max(counts.values()) + 1):
            for entry, count in counts.items():
                if extra <= count:
                    key = fingerprints[entry.category], entry.revision_id
                    yield *key, last_seeds.get(key, 0) + extra

    shared = Trial(experiment_id=work.experiment_id, version=run.version, work=work, batch=work.batch)
    insert_rows(shared, ["fingerprint", "revision_id", "seed"], rows())
    add_trials(run, list(work.trials.filter(state=Trial.State.PENDING, id__gt=newest).values_list("id", flat=True)))


def add_trials(run: Run, trial_ids: Sequence[int]) -> None:
    insert_rows(Run.trials.through(run=run), ["trial_id"], zip(trial_ids))
    run.planned += len(trial_ids)
    run.save(update_fields=["planned"])
