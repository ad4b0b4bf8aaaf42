"""Taking leases, giving them up, and taking back those of processes that died or froze."""

import os
import re
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from django.conf import settings

from experiments.digest import digest
from experiments.models import Lease, Work
from experiments.providers.registry import account_of, is_simulated

REAP_INTERVAL = 1.0
# What differs between two terminals of one person, or between our own processes.
INCIDENTAL = re.compile(
    r"_|KIBITZER_|CELERY_|UV_RUN_|I?TERM|TMUX|SSH_|VSCODE_|XDG_SESSION|(OLD)?PWD$|SHLVL$|WINDOWID$|COLUMNS$|LINES$"
)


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
                lease.release(lost=True)
            elif self._silence[lease.pk, lease.beat] * REAP_INTERVAL > settings.KIBITZER_LEASE_SECONDS:
                lease.release(lost=lease.machine != this_machine())


def holder_died(lease: Lease) -> bool:
    """Known only of a process on this machine."""
    if lease.machine != this_machine():
        return False
    try:
        process = psutil.Process(lease.pid)
        return abs(process.create_time() - lease.process_started) > 2 or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def environment_digest(work: Work) -> str:
    """All of this process's environment that decides the work's results, or who pays for them."""
    accounts = [account_of(spec) for spec in work.model_specs]
    if not work.experiment.runs_users_program:
        return digest(accounts)
    # A user's program may read any variable.
    return digest([accounts, {name: value for name, value in os.environ.items() if not INCIDENTAL.match(name)}])
