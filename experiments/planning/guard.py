from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from experiments.models import Lease, ProblemSet, Work
from experiments.runner.locks import expire_if_frozen, lock_work
from experiments.runner.messages import CHANGED, Halted
from experiments.runner.pausing import apply_pause
from experiments.services.staleness import lock_experiment


@contextmanager
def writing(lease: Lease) -> Iterator[Work]:
    """Planning reads and thinks without locks. It writes only here, and only if the work is still its to plan."""
    with transaction.atomic():
        expire_if_frozen()
        work = lock_work(lease.work_id)
        if work.state != Work.State.RUNNING or not Lease.objects.filter(pk=lease.pk).exists():
            raise Halted
        ProblemSet.objects.select_for_update(no_key=True, of=["self"]).get(experiments=work.experiment_id)
        work.experiment = lock_experiment(work.experiment_id)
        yield work


def paused_by_change(work: Work) -> bool:
    """A campaign's runner scores by the settings that it began with, so it must not open an iteration under others."""
    if work.experiment_edition == work.experiment.edition:
        return False
    apply_pause(work, CHANGED)
    work.save()
    return True


def end_work(work: Work, message: str = "", state: Work.State = Work.State.FINISHED) -> None:
    work.state, work.message, work.finished_at = state, message, timezone.now()
    work.pause, work.resume_at = "", None
    work.save(update_fields=["state", "message", "finished_at", "pause", "resume_at"])
