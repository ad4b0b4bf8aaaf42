"""Pausing, resuming and cancelling work."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from experiments.errors import Conflict, InputError
from experiments.models import Experiment, Iteration, Run, Work
from experiments.planning.opening import open_runs
from experiments.runner.broker import publish_on_commit
from experiments.runner.leases import holder_died
from experiments.services.limits import Limits
from experiments.services.start import apply_limits, plan_benchmark

RECENT_TRIALS = 200


@dataclass(frozen=True)
class Remaining:
    """Of the trials planned so far. The gate may ask for more."""

    trials: int
    seconds: float | None
    cost: float | None


@transaction.atomic
def pause(work: Work, message: str = "Paused by a person.") -> Work:
    work = _unfinished(work)
    work.state, work.pause, work.message, work.resume_at = Work.State.PAUSED, Work.Pause.PERSON, message, None
    work.save()
    return work


@transaction.atomic
def resume(work: Work, limits: Limits) -> Work:
    work = _unfinished(work)
    work.experiment = Experiment.objects.lock(work.experiment_id)
    apply_limits(work, limits)
    work.state, work.pause, work.message, work.resume_at = Work.State.RUNNING, "", "", None
    work.outages_in_a_row, work.throttle = 0, 1.0
    is_outdated = work.kind != Work.Kind.RUN and work.experiment_edition != work.experiment.edition
    if is_outdated or work.experiment.pipeline.identity() != work.identity:
        _start_afresh(work)
    work.save()
    publish_on_commit(work.pk)
    return work


@transaction.atomic
def cancel(work: Work) -> Work:
    """Finished trials and paid replies stay. An iteration that was being measured is `incomplete`."""
    from experiments.gate import Report
    from experiments.planning.comparison import Comparison
    from experiments.planning.measurement import record_measurement

    work = _unfinished(work)
    work.experiment = Experiment.objects.lock(work.experiment_id)
    work.cancel_outstanding()
    if comparison := Comparison.under_way(work):
        report = comparison.ask_gate(stopped=True)
        assert isinstance(report, Report)
        comparison.drop_outdated()
        record_measurement(comparison, report)
    _close_runs(work)
    work.end("Cancelled by a person.", Work.State.CANCELLED)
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


def remaining(work: Work) -> Remaining:
    trials = 0 if work.is_over else work.trials_outstanding
    cost = trials * work.cost / work.trials_done if work.trials_done and work.cost_is_known else None
    if not trials or work.state != Work.State.RUNNING:
        return Remaining(trials, None, cost)
    # By the pace of the last ten minutes, so that a night's pause doesn't count.
    latest = work.trials.done().order_by("-id").values_list("finished_at", flat=True)[:RECENT_TRIALS]
    now = timezone.now()
    recent = [moment for moment in latest if moment and now - moment < timedelta(minutes=10)]
    seconds = trials * (now - min(recent)).total_seconds() / (len(recent) - 1) if len(recent) > 2 else None
    return Remaining(trials, seconds, cost)


def _unfinished(work: Work) -> Work:
    work = Work.objects.lock(work.pk)
    if work.is_over:
        raise Conflict(f"This {work.get_kind_display().lower()} is already {work.state}.")
    return work


def _start_afresh(work: Work) -> None:
    """Trials of the old program or settings can't be pooled with the new. Those that still fit are reused."""
    iteration = Iteration.objects.filter(runs__work=work, runs__state=Run.State.OPEN).first()
    work.cancel_outstanding()
    _close_runs(work)
    work.leases.all().delete()
    work.experiment.note_program()
    work.identity, work.weights = work.experiment.pipeline.identity(), work.experiment.weights
    work.experiment_edition = work.experiment.edition
    if iteration:
        open_runs(iteration, work)
    elif work.kind == Work.Kind.RUN:
        plan_benchmark(work, work.runs.latest("id").version)


def _close_runs(work: Work) -> None:
    from experiments.planning.summary import finish_run, summarize_run

    for run in work.runs.filter(state=Run.State.OPEN):
        finish_run(run, summarize_run(run))
