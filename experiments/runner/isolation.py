"""A trial that keeps losing its worker gets a worker of its own, to tell a killer from a bystander."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import transaction

from experiments.models import Trial, Work
from experiments.pipelines.base import RUNTIME_ERROR
from experiments.process_group import ProcessGroup
from experiments.runner.database import DatabaseThread
from experiments.runner.exchange import TrialResult, store_results

GRACE_SECONDS = 4  # For the child to hand its trial back, if we are killed.


async def retry_in_isolation(work_id: int, trial_id: int, halted: asyncio.Event, database: DatabaseThread) -> None:
    with ProcessGroup(GRACE_SECONDS) as group:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "kibitzer_site", "worker", "--isolate", str(work_id), str(trial_id)),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            process_group=group.id,
        )
        assert child.stdout is not None
        try:
            said = (await child.stdout.read()).split()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                child.terminate()
            raise
        finally:
            await child.wait()
    if not said:
        raise RuntimeError(f"The worker for trial {trial_id} didn't start (exit status {child.returncode}).")
    if said == [b"started"] and not halted.is_set():
        await database.run(_record_crash, work_id, trial_id, child.returncode)


@contextmanager
def as_isolated_worker() -> Iterator[None]:
    """The child's side: it tells the parent how far it got."""
    print("started", flush=True)
    try:
        yield
    finally:
        print("survived", flush=True)


@transaction.atomic
def _record_crash(work_id: int, trial_id: int, exit_status: int | None) -> None:
    work = Work.objects.lock(work_id)
    if Trial.objects.outstanding().filter(pk=trial_id).exists():
        error = f"It ended its worker again when retried by itself (exit status {exit_status})."
        store_results(work, [TrialResult(trial_id, RUNTIME_ERROR, error=error, cost=None)])
        work.save(update_fields=["trials_done", "trials_crashed"])
