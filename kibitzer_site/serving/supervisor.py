"""Keeps child processes running, and makes sure that none outlives it."""

import signal
import subprocess
import sys
import time
from contextlib import suppress

from experiments.process_group import ProcessGroup, family, kill_all

TICK_SECONDS = 0.25
GRACE_SECONDS = 4
STEADY_SECONDS = 10  # A child that lived this long is started again at once.
LONGEST_DELAY = 30


class Child:
    def __init__(self, name: str, module: str, arguments: list[str]) -> None:
        self.name = name
        self.command = [sys.executable, "-P", "-m", module, name, *arguments]
        self.delay = 0.0
        self.start()

    def start(self) -> None:
        self.group = ProcessGroup(GRACE_SECONDS)
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, process_group=self.group.id)
        self.started_at = time.monotonic()
        self.restart_at: float | None = None

    def revive(self) -> None:
        now = time.monotonic()
        if self.restart_at is None and self.process.poll() is not None:
            self.group.kill()
            steady = now - self.started_at > STEADY_SECONDS
            self.delay = 0 if steady else min(max(0.5, self.delay * 2), LONGEST_DELAY)
            self.restart_at = now + self.delay
            print(f"The {self.name} process ended ({self.process.returncode}); starting it again.", file=sys.stderr)
        if self.restart_at is not None and now >= self.restart_at:
            self.start()


class Supervisor:
    def __init__(self) -> None:
        self.children: list[Child] = []
        self.stopping = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask_to_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Not under nohup.
            signal.signal(signal.SIGHUP, self._ask_to_stop)

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True

    def start(self, module: str, name: str, *arguments: str) -> Child:
        """Runs `python -m MODULE NAME ARGUMENT...`."""
        self.children.append(Child(name, module, list(arguments)))
        return self.children[-1]

    def watch(self) -> None:
        while not self.stopping:
            for child in self.children:
                child.revive()
            time.sleep(TICK_SECONDS)

    def stop(self) -> None:
        running = [child.process for child in self.children if child.process.poll() is None]
        everyone = [member for process in running for member in family(process.pid)]
        for process in running:
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for child in self.children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, deadline - time.monotonic()))
            child.group.kill()
            child.process.wait()
        kill_all(everyone)
