import subprocess
import sys
import time

from .errors import SandboxError
from .inside.limits import MEMORY_BYTES
from .results import Failure

LOOK_SECONDS = 0.05
STARVED_SECONDS = 120
# On macOS psutil calls every live process running. `ps` looks at its threads.
STATE_NEEDS_PS = sys.platform == "darwin"


class Watch:
    """Catches, during one call, what the child's own CPU timer can't: sleeping, blocking and switching the timer off.

    It counts looks, not the clock, so neither a busy machine nor a suspended one is held against the code.
    """

    def __init__(self, pid: int, cpu_seconds: float) -> None:
        self.pid, self.limit = pid, cpu_seconds
        self.looks = self.found_asleep = 0
        self.cpu_at_first_look: float | None = None
        self.cpu_at_last_look = 0.0
        self.last_look = time.monotonic()

    def look(self) -> Failure | None:
        if time.monotonic() - self.last_look < LOOK_SECONDS:
            return None
        import psutil  # Most jobs end before the first look.

        self.last_look = time.monotonic()
        self.looks += 1
        try:
            process = psutil.Process(self.pid)
            cpu, state, memory = sum(process.cpu_times()[:2]), process.status(), process.memory_info().rss
        except psutil.NoSuchProcess:
            return None
        if self.cpu_at_first_look is None:
            self.cpu_at_first_look = cpu
        if STATE_NEEDS_PS:
            self.found_asleep += cpu - self.cpu_at_last_look < LOOK_SECONDS / 2 and _ps_says_asleep(self.pid)
        else:
            self.found_asleep += state == psutil.STATUS_SLEEPING
        self.cpu_at_last_look = cpu
        if memory > MEMORY_BYTES:
            return Failure("memory")
        if max(cpu - self.cpu_at_first_look, self.found_asleep * LOOK_SECONDS) > self.limit:
            return Failure("timeout")
        if self.looks * LOOK_SECONDS > STARVED_SECONDS:
            raise SandboxError(f"The machine is too busy: the sandbox got almost no CPU time in {STARVED_SECONDS} s.")
        return None


def _ps_says_asleep(pid: int) -> bool:
    state = subprocess.run(["/bin/ps", "-o", "state=", "-p", str(pid)], capture_output=True).stdout
    return state.strip().startswith((b"S", b"I"))  # I, for idle, after 20 seconds.
