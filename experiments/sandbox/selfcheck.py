"""Proves that correct code gets its results, and that harmless forms of what must be prevented are refused."""

import os
import sys
from dataclasses import dataclass

from .comparison import same
from .display import show
from .errors import SandboxUnavailable
from .forkserver import ForkServer, ServerLost
from .results import Raised, Value
from .supervision import Job, run_job

_CORRECT_CODE = """
import math, re
from collections import Counter
from dataclasses import dataclass

@dataclass
class Point:
    x: float

def words(text):
    import string
    return Counter(re.findall(f"[{string.ascii_lowercase}]+", text))
"""
_RIGHT_RESULTS = {
    "math.hypot(Point(3).x, 4)": 5.0,
    "words('to be or not to be')['be']": 2,
    "[(n, {str(n)}) for n in range(2)]": [(0, {"0"}), (1, {"1"})],
}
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
    _check_correct_code(server)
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


def _check_correct_code(server: ForkServer) -> None:
    """A sandbox that fails it may run nothing, trusted or not: its faults would be scored as the code's."""
    results = run_job(server, Job(_CORRECT_CODE, list(_RIGHT_RESULTS), trusted=True, cpu_seconds=5))
    for result, right in zip(results, _RIGHT_RESULTS.values(), strict=True):
        if not same(result, Value.of(right)):
            version = sys.version.split()[0]
            raise ServerLost(f"on Python {version} it gets correct code wrong ({show(result, 80)}, not {right!r})")
