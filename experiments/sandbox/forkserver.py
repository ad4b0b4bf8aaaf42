"""The client's end of one fork server, which runs one job at a time."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from .errors import SandboxError

_START = "import sys; sys.path.insert(0, sys.argv.pop()); from inside.server import serve; del sys.path[0]; serve()"
_PATIENCE_SECONDS = 60


class ServerLost(SandboxError):
    """A new server may well succeed."""


class ForkServer:
    def __init__(self) -> None:
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_PATIENCE_SECONDS)
        self._status_due = False
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-S", "-s", "-P", "-X", "utf8", "-c", _START, str(Path(__file__).parent)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={"PYTHONHASHSEED": "0", "TZ": "UTC"},
                cwd="/",
                start_new_session=True,
            )

    def take_child(self) -> tuple[int, socket.socket]:
        """A fresh child's process id, and a socket to it. `end_child` must follow."""
        if self._status_due:
            self.exit_code()
        pid, descriptors = self._receive()
        os.set_inheritable(descriptors[0], False)
        return pid, socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, descriptors[0])

    def end_child(self) -> None:
        self._control.sendall(b".")
        self._status_due = True

    def exit_code(self) -> int:
        """Of the child that was ended last; negative for a signal."""
        self._status_due = False
        return os.waitstatus_to_exitcode(self._receive()[0])

    def stop(self) -> str:
        """Returns the last thing that the server said, which is the cause if it couldn't start."""
        self._control.close()
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            self._process.kill()
        return self._process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _receive(self) -> tuple[int, list[int]]:
        data, descriptors, flags, _ = socket.recv_fds(self._control, 4, 1)
        if len(data) < 4 or flags & socket.MSG_CTRUNC:
            raise ServerLost("its fork server has gone")
        return int.from_bytes(data), descriptors
