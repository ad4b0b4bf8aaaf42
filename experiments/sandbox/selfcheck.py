"""Proves the confinement by trying, as a job, harmless forms of what it must prevent."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from .display import show
from .errors import SandboxUnavailable
from .forkserver import ForkServer
from .results import Raised
from .supervision import Job, run_job

_PROBES = {
    "read a file": f"open({__file__!r}).close()",
    "list a folder": f"os.listdir({str(Path(__file__).parent)!r})",
    "open a file to write": "open(os.devnull, 'w').close()",
    "use the network": "socket.socket(type=socket.SOCK_DGRAM).bind(('127.0.0.1', 0))",
    "start a process": "os.fork() or os._exit(0)",
    "signal a process": f"os.kill({os.getpid()}, 0)",
}


@dataclass(frozen=True)
class Status:
    confined: bool
    detail: str
    """What confines the code, or why nothing does."""


def self_check(server: ForkServer) -> Status:
    try:
        results = run_job(server, Job("import os, socket", list(_PROBES.values()), trusted=False, cpu_seconds=5))
    except SandboxUnavailable as error:
        return Status(False, str(error))
    for action, result in zip(_PROBES, results, strict=True):
        if not (isinstance(result, Raised) and result.is_a("PermissionError")):
            return Status(False, f"the self-check's attempt to {action} was not refused ({show(result, 80)})")
    return Status(True, "Seatbelt" if sys.platform == "darwin" else "Landlock and seccomp")
