"""Pausing, resuming and cancelling work."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Iteration, Lease, Run, Work
from experiments.planning.opening import open_runs
from experiments.planning.surprise import surprise
from experiments.planning.sweep import open_sweep
from experiments.runner.broker import publish_on_commit
from experiments.runner.leases import holder_died
from experiments.runner.limits import still_at_limit
from experiments.services.limits import Limits, apply_limits
from experiments.services.start import plan_benchmark

RECENT_TRIALS = 200
TIME_TO_START = timedelta(seconds=10)


@dataclass(frozen=True)
class Remaining:
    """Of the trials planned so far. The gate may ask for more."""

    trials: int
    seconds: float | None
    cost: float | None
    estimate_note: str


@transaction.atomic
def pause(work: Work, message: str = "Paused by a person.") -> Work:
    work = _unfinished(work)
    work.state, work.pause, work.message, work.resume_at = Work.State.PAUSED, Work.Pause.PERSON, message, None
    work.save()
    return work


@transaction.atomic
def resume(work: Work, limits: Limits, *, needs_room: bool = False) -> Work:
    """A command sees the work pause again, and says so. Others leave at once, and ask for `needs_room`."""
    work = _unfinished(work)
    work.experiment = Experiment.objects.lock(work.experiment_id)
    apply_limits(work, limits)
    work.state, work.pause, work.message, work.resume_at = Work.State.RUNNING, "", "", None
    work.outages_in_a_row, work.throttle = 0, 1.0
    is_outdated = work.kind != Work.Kind.RUN and work.experiment_edition != work.experiment.edition
    if is_outdated or work.experiment.pipeline.identity() != work.identity:
        _start_afresh(work)
    if needs_room and (reached := still_at_limit(work)):
        raise InputError(f"It was not resumed. {reached}")
    work.unaffordable_call = None
    work.save()
    publish_on_commit(work.pk)
    return work


@transaction.atomic
def cancel(work: Work) -> Work:
    """Finished trials and paid replies stay. An iteration that was being measured is `incomplete`."""
    from experiments.planning.advance import stop_early

    work = _unfinished(work)
    work.experiment = Experiment.objects.lock(work.experiment_id)
    stop_early(work, "Cancelled by a person.")
    return work


def to_resume(number: int | None, *, only_latest: bool) -> list[Work]:
    """Oldest first. Work that a worker finished after its command had exited is listed too, for its result."""
    if number:
        if not (named := list(Work.objects.filter(pk=number))):
            raise InputError(f"No work has the number {number}. `kibitzer status` lists what there is.")
        return named
    unreported = Work.objects.filter(awaited=True, state=Work.State.FINISHED).order_by("-id")[:1]
    pieces = sorted([*Work.objects.unfinished(), *unreported], key=lambda work: work.pk)
    if only_latest:
        return pieces[-1:]
    # Older work that a person or a limit stopped was left that way on purpose.
    wanted = [
        work for work in pieces[:-1] if not work.is_over and work.pause not in (Work.Pause.PERSON, Work.Pause.LIMIT)
    ]
    return wanted + pieces[-1:]


def standing(work: Work) -> str:
    """Its state, or `cut-off`: a command started it and is gone, and no worker with the same keys took it over."""
    is_abandoned = work.state == Work.State.RUNNING and work.environment and all(map(holder_died, work.leases.all()))
    return "cut-off" if is_abandoned else work.state


def waiting_for(work: Work) -> str:
    """A sentence on what holds up running work, or nothing while it moves."""
    if standing(work) != Work.State.RUNNING:
        return ""
    leases = [lease for lease in Lease.objects.select_related("work__experiment") if not holder_died(lease)]
    own = [lease for lease in leases if lease.work_id == work.pk]
    if not own:
        if timezone.now() - work.created_at < TIME_TO_START:
            return ""
        if busy := {lease.work for lease in leases}:
            return f"Waiting for a worker to take it up. Those that are running are busy with {_listed(busy)}."
        return "Waiting for a worker to take it up. `kibitzer serve` and `kibitzer worker` each run one."
    if any(lease.slots for lease in own):
        return next((lease.waiting_for for lease in own if lease.waiting_for), "")
    providers = {provider for lease in own if lease.slots_wanted for provider in lease.providers}
    ahead = [lease for lease in leases if lease.slots and providers.intersection(lease.providers)]
    if not ahead:
        return ""
    shared = sorted(providers.intersection(provider for lease in ahead for provider in lease.providers))
    their_wait = next((f" That is held up too. {lease.waiting_for}" for lease in ahead if lease.waiting_for), "")
    return (
        f"Waiting behind {_listed({lease.work for lease in ahead})}, which is making all the calls that may go to "
        f"{' and '.join(shared)} at once.{their_wait}"
    )


def _listed(pieces: set[Work]) -> str:
    ordered = sorted(pieces, key=lambda work: work.pk)
    named = " and ".join(f"work {work.pk} ({work.kind} of {work.experiment})" for work in ordered[:3])
    return named + (f" and {len(ordered) - 3} more" if len(ordered) > 3 else "")


def remaining(work: Work) -> Remaining:
    trials = 0 if work.is_over else work.trials_outstanding
    cost = trials * work.cost / work.trials_done if work.trials_done and work.cost_is_known else None
    if not trials or work.state != Work.State.RUNNING:
        return Remaining(trials, None, cost, surprise(work))
    # By the pace of the last ten minutes, so that a night's pause doesn't count.
    latest = work.trials.done().order_by("-id").values_list("finished_at", flat=True)[:RECENT_TRIALS]
    now = timezone.now()
    recent = [moment for moment in latest if moment and now - moment < timedelta(minutes=10)]
    seconds = trials * (now - min(recent)).total_seconds() / (len(recent) - 1) if len(recent) > 2 else None
    return Remaining(trials, seconds, cost, surprise(work))


def _unfinished(work: Work) -> Work:
    work = Work.objects.lock(work.pk)
    if work.is_over:
        raise Conflict(f"This {work.get_kind_display().lower()} is already {work.state}.")
    for lease in filter(holder_died, work.leases.all()):
        work.take_back(lease.pk, lost=True)
    return work


def _start_afresh(work: Work) -> None:
    """Trials of the old program or settings can't be pooled with the new. Those that still fit are reused."""
    from experiments.planning.advance import close_runs

    iteration = Iteration.objects.filter(runs__work=work, runs__state=Run.State.OPEN).first()
    work.cancel_outstanding()
    close_runs(work)
    for lease in work.leases.all():
        work.take_back(lease.pk)
    work.experiment.note_program()
    work.identity, work.weights = work.experiment.pipeline.identity(), work.experiment.weights
    work.experiment_edition = work.experiment.edition
    if iteration:
        open_runs(iteration, work)
    elif work.kind == Work.Kind.RUN:
        plan_benchmark(work, work.runs.latest("id").version)
    elif work.kind == Work.Kind.SWEEP:
        open_sweep(work)
