"""Keeps child processes running, and makes sure that none outlives it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from kibitzer_site.serving.child import GRACE_SECONDS

TICK_SECONDS = 0.25
STEADY_SECONDS = 10  # A child that lived this long is started again at once.
LONGEST_DELAY = 30


class Child:
    def __init__(self, name: str, arguments: list[str], lifeline: int) -> None:
        self.name = name
        self.command = [sys.executable, "-P", "-m", "kibitzer_site.serving.child", str(lifeline), name, *arguments]
        self.lifeline = lifeline
        self.delay = 0.0
        self.start()

    def start(self) -> None:
        # In a session of its own, so that Ctrl-C reaches the supervisor alone and the group can be killed whole.
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.DEVNULL, pass_fds=[self.lifeline], start_new_session=True
        )
        self.started_at = time.monotonic()
        self.restart_at: float | None = None

    def revive(self) -> None:
        now = time.monotonic()
        if self.restart_at is None and self.process.poll() is not None:
            self.signal_group(signal.SIGKILL)
            steady = now - self.started_at > STEADY_SECONDS
            self.delay = 0 if steady else min(max(0.5, self.delay * 2), LONGEST_DELAY)
            self.restart_at = now + self.delay
            print(f"The {self.name} process ended ({self.process.returncode}); starting it again.", file=sys.stderr)
        if self.restart_at is not None and now >= self.restart_at:
            self.start()

    def signal_group(self, number: int) -> None:
        if self.restart_at is None:  # Otherwise the group is gone, and its number may be someone else's.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, number)


class Supervisor:
    def __init__(self) -> None:
        self.children: list[Child] = []
        self.stopping = False
        # We never write to this pipe. It closes when we die, however we die, and the children notice.
        self.lifeline, self._held_end = os.pipe()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask_to_stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Not under nohup.
            signal.signal(signal.SIGHUP, self._ask_to_stop)

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True

    def start(self, name: str, *arguments: str) -> Child:
        self.children.append(Child(name, list(arguments), self.lifeline))
        return self.children[-1]

    def watch(self) -> None:
        while not self.stopping:
            for child in self.children:
                child.revive()
            time.sleep(TICK_SECONDS)

    def stop(self) -> None:
        # A user's command runs in a group of its own, and can only be found while its worker lives.
        descendants = [process for child in self.children for process in _descendants(child)]
        for child in self.children:
            child.process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for child in self.children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, deadline - time.monotonic()))
            child.signal_group(signal.SIGKILL)
            child.process.wait()
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()


def _descendants(child: Child) -> list[psutil.Process]:
    return psutil.Process(child.process.pid).children(recursive=True) if child.process.poll() is None else []
