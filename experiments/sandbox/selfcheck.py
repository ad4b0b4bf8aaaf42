"""Proves the confinement by trying, as a job, harmless forms of what it must prevent."""

import os
import sys
from dataclasses import dataclass

from .display import show
from .errors import SandboxUnavailable
from .forkserver import ForkServer
from .results import Raised, Value
from .supervision import Job, run_job

# Confinement that is too tight would fail good code.
_IMPORT = "__import__('csv').QUOTE_ALL"
_PROBES = {
    "read a file": f"open({__file__!r}).close()",
    "list a folder": "os.listdir('/')",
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
        job = Job("import os, socket", [_IMPORT, *_PROBES.values()], trusted=False, cpu_seconds=5)
        imported, *results = run_job(server, job)
    except SandboxUnavailable as error:
        return Status(False, str(error))
    if not isinstance(imported, Value):
        return Status(False, f"confined code can't import the standard library ({show(imported, 80)})")
    for action, result in zip(_PROBES, results, strict=True):
        if not (isinstance(result, Raised) and result.is_a("PermissionError")):
            return Status(False, f"the self-check's attempt to {action} was not refused ({show(result, 80)})")
    return Status(True, "Seatbelt" if sys.platform == "darwin" else "Landlock and seccomp")
