"""Becomes a command that finds other files at some paths, as does all that it starts. No other process sees them.

Arguments: a file for the time at which the command starts; pairs of a file and the path to show it at; "--"; and the
command. It needs Linux's mount namespaces.
"""

import ctypes
import os
import signal
import sys
import time

NEW_MOUNTS, NEW_USERS = 0x20000, 0x10000000
BIND, RECURSIVE, ONE_WAY = 0x1000, 0x4000, 0x80000
OUTAGE_STATUS = 75
libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source: str, target: str, flags: int) -> None:
    check(libc.mount(os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(flags), None))


def take_own_mounts() -> None:
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(NEW_MOUNTS):  # Anyone but root needs a user namespace too, and keeps the same ids in it.
        check(libc.unshare(NEW_MOUNTS | NEW_USERS))
        for name, line in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:  # noqa: PTH123
                file.write(line)
    mount("none", "/", RECURSIVE | ONE_WAY)  # Or what we mount could spread to the rest of the machine.


def main() -> None:
    end = sys.argv.index("--")
    try:
        take_own_mounts()
        for place in range(2, end, 2):
            mount(sys.argv[place], sys.argv[place + 1], BIND)
    except OSError as error:
        print(f"The program can't be shown this version's prompt files: {error}", file=sys.stderr)
        sys.exit(OUTAGE_STATUS)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    with open(sys.argv[1], "w") as file:  # noqa: PTH123
        file.write(str(time.monotonic()))
    os.execvp(sys.argv[end + 1], sys.argv[end + 1 :])


if __name__ == "__main__":
    main()
