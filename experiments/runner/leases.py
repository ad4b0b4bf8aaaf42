"""Taking leases, giving them up, and taking back those of processes that died or froze."""

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from django.conf import settings
from django.db import transaction
from django.db.models import F

from experiments.models import Lease, Trial, Work
from experiments.providers.registry import is_simulated
from experiments.runner.locks import expire_if_frozen, lock_work

REAP_INTERVAL = 1.0


@cache
def this_machine() -> str:
    """Where process ids mean the same. Containers can share a host name and not their processes."""
    namespace = ""
    with suppress(OSError):
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return f"{socket.gethostname()} {namespace}"


def take_lease(work: Work) -> Lease:
    return Lease.objects.create(
        work=work,
        machine=this_machine(),
        pid=os.getpid(),
        process_started=psutil.Process().create_time(),
        providers=sorted({spec.partition(":")[0] for spec in work.model_specs if not is_simulated(spec)}),
    )


@transaction.atomic
def release_lease(lease: Lease, *, lost: bool = False) -> None:
    expire_if_frozen()
    lock_work(lease.work_id)
    Trial.objects.filter(lease=lease.pk).update(
        state=Trial.State.PENDING, lease=None, workers_lost=F("workers_lost") + int(lost)
    )
    Lease.objects.filter(pk=lease.pk).delete()


class Reaper:
    """Counts its own looks rather than the clock, so that neither sleep nor skewed clocks end a lease."""

    def __init__(self, own: Lease) -> None:
        self._own = own
        self._silence: dict[tuple[int, int], int] = {}

    def look(self) -> None:
        leases = list(Lease.objects.exclude(pk=self._own.pk))
        self._silence = {(lease.pk, lease.beat): self._silence.get((lease.pk, lease.beat), 0) + 1 for lease in leases}
        for lease in leases:
            if holder_died(lease):
                release_lease(lease, lost=True)
            elif self._silence[lease.pk, lease.beat] * REAP_INTERVAL > settings.KIBITZER_LEASE_SECONDS:
                release_lease(lease, lost=lease.machine != this_machine())


def holder_died(lease: Lease) -> bool:
    """Known only of a process on this machine."""
    if lease.machine != this_machine():
        return False
    try:
        process = psutil.Process(lease.pid)
        return abs(process.create_time() - lease.process_started) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
