"""The fork server. It keeps one confined child ready, and hands the client a socket to it.

No job or result passes through this process, so no child can find another job's code in the memory it inherits.
"""

import contextlib
import gc
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from . import child, linux, macos
from .limits import MEMORY_BYTES

_NOT_STANDARD = {"site-packages", "dist-packages", "sitecustomize.py", "test"}


def serve() -> None:
    control = socket.socket(fileno=os.dup(0))
    os.environ.clear()
    child.warm_up()
    nowhere = os.open(os.devnull, os.O_RDWR)
    _set_limits()
    confine = _prepare_confinement()
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    gc.freeze()
    _lend_children(control, confine)


def _lend_children(control: socket.socket, confine: Callable[[], None]) -> None:
    """Lend one child at a time, forking the next while it works, until the client has gone, however it went."""
    pid, channel = _fork(confine, control)
    children = [pid]
    try:
        while True:
            # Our copy stays open until the client answers: macOS can shut a socket that is closed on its way.
            with channel as lent:
                socket.send_fds(control, [pid.to_bytes(4)], [lent.fileno()])
                pid, channel = _fork(confine, control, lent)
                children.append(pid)
                if not control.recv(1):
                    return
            control.sendall(_end(children.pop(0)).to_bytes(4))
    finally:
        for pid in children:
            _end(pid)


def _end(pid: int) -> int:
    os.kill(pid, signal.SIGKILL)
    return os.waitpid(pid, 0)[1]


def _fork(confine: Callable[[], None], *private: socket.socket) -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair()
    with ours:
        if pid := os.fork():
            return pid, theirs
        try:
            for other in (theirs, *private):
                os.close(other.detach())
            child.run(ours.fileno(), confine)
        finally:
            os._exit(1)


def _set_limits() -> None:
    for limit, value in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_NOFILE, 64), (resource.RLIMIT_AS, MEMORY_BYTES)):
        # A lower limit may be in force already. macOS refuses the last one; there the client watches the memory.
        with contextlib.suppress(ValueError):
            resource.setrlimit(limit, (value, value))
    # Ignored and blocked signals are inherited, and the time limit is a signal that must kill.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def _prepare_confinement() -> Callable[[], None]:
    folders = [Path(entry).resolve() for entry in sys.path if Path(entry).is_dir()]
    library = [path for folder in folders for path in folder.iterdir() if path.name not in _NOT_STANDARD]
    system = macos if sys.platform == "darwin" else linux
    try:
        confine: Callable[[], None] = system.prepare([str(p) for p in library if p.exists()], map(str, folders))
    except (OSError, AttributeError) as error:
        cause = str(error)

        def confine() -> None:
            raise OSError(cause)

    return confine
