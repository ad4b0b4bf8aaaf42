from datetime import UTC, datetime, timedelta

from django.utils import timezone

from experiments.models import Work
from experiments.runner.messages import Pause
from experiments.text import storable

FIRST_WAIT = 5
LONGEST_WAIT = 600
LONGEST_RESET = timedelta(days=32)


def apply_pause(work: Work, pause: Pause) -> None:
    """The first cause stands. The caller holds the work's lock, and saves."""
    if work.state != Work.State.RUNNING:
        return
    work.state, work.pause, work.message = Work.State.PAUSED, pause.cause, storable(pause.message)
    work.resume_at = None
    if pause.ends_by_itself:
        now = timezone.now()
        if pause.until is not None and now.timestamp() < pause.until < (now + LONGEST_RESET).timestamp():
            work.resume_at = datetime.fromtimestamp(pause.until, UTC)
        else:
            work.resume_at = now + timedelta(seconds=min(FIRST_WAIT * 2**work.outages_in_a_row, LONGEST_WAIT))
        work.outages_in_a_row += 1


def resume_if_due(work_id: int) -> bool:
    due = Work.objects.filter(pk=work_id, state=Work.State.PAUSED, resume_at__lte=timezone.now())
    return bool(due.update(state=Work.State.RUNNING, pause="", message="", resume_at=None))
