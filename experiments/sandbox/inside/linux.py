"""Landlock decides which files can be opened, and seccomp which system calls exist. Neither is enough alone."""

import ctypes
import errno
import os
import signal
import struct
from collections.abc import Callable, Iterable

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_SECCOMP_MODE_FILTER = 2

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RULE_PATH_BENEATH = 1
_READ_FILE, _READ_DIR = 1 << 2, 1 << 3
# The rights of Landlock's first version. What later versions added, such as truncating, seccomp refuses.
_ALL_RIGHTS = (1 << 13) - 1

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
ALLOW, REFUSE, KILL = 0x7FFF0000, 0x00050000 | errno.EPERM, 0x80000000
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# For each machine: its column in the tables below, and the kernel's AUDIT_ARCH value.
MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
OPENING = {"openat": (257, 56), "open": (2, None)}
_FLAGS_ARGUMENT = {"openat": 2, "open": 1}
ALLOWED = {
    "read": (0, 63),
    "write": (1, 64),
    "setitimer": (38, 103),
    "mmap": (9, 222),
    "munmap": (11, 215),
    "mremap": (25, 216),
    "mprotect": (10, 226),
    "brk": (12, 214),
    "close": (3, 57),
    "lseek": (8, 62),
    "pread64": (17, 67),
    "stat": (4, None),
    "fstat": (5, 80),
    "newfstatat": (262, 79),
    "getdents64": (217, 61),
    "futex": (202, 98),
    "rt_sigreturn": (15, 139),
    "restart_syscall": (219, 128),
    "clock_gettime": (228, 113),
    "gettimeofday": (96, 169),
    "clock_nanosleep": (230, 115),
    "pselect6": (270, 72),
    "getrandom": (318, 278),
    "getpid": (39, 172),
    "gettid": (186, 178),
    "exit_group": (231, 94),
}


def seccomp_program(machine: str) -> bytes:
    """A BPF program that lets through the listed calls and opening to read, and refuses everything else."""
    if machine not in MACHINES:
        raise OSError(f"there is no seccomp filter for {machine} processors")
    column, architecture = MACHINES[machine]
    allow, refuse = (_RETURN, 0, 0, ALLOW), (_RETURN, 0, 0, REFUSE)
    program = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, KILL)]
    program.append((_LOAD, 0, 0, _NUMBER))
    for name, row in (ALLOWED | OPENING).items():
        if (number := row[column]) is None:
            continue
        outcome = [allow]
        if name in OPENING:
            outcome = [
                (_LOAD, 0, 0, _ARGUMENTS + 8 * _FLAGS_ARGUMENT[name]),
                (_IF_ANY_BIT, 1, 0, _WRITING),
                allow,
                refuse,
            ]
        program += [(_IF_EQUAL, 0, len(outcome), number), *outcome]
    program.append(refuse)
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def prepare(readable: Iterable[str], listable: Iterable[str]) -> Callable[[], None]:
    """Shut this process and its children out of all other files. Returns the last step, for each child to take."""
    libc = ctypes.CDLL(None, use_errno=True)
    prctl = libc.prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]
    _checked("no_new_privs", prctl(_PR_SET_NO_NEW_PRIVS, 1, None, 0, 0))
    _restrict_files(libc, [(path, _READ_DIR) for path in listable] + [(path, _READ_FILE) for path in readable])
    program = ctypes.create_string_buffer(seccomp_program(os.uname().machine))

    def confine_child() -> None:
        _checked("the parent-death signal", prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, None, 0, 0))
        header = struct.pack("HP", len(program) // 8, ctypes.addressof(program))
        _checked("seccomp", prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0))

    return confine_child


def _restrict_files(libc: ctypes.CDLL, rights: list[tuple[str, int]]) -> None:
    def landlock(*arguments: int | bytes) -> int:
        words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
        return _checked("Landlock (Linux 5.13 or later)", libc.syscall(*words))

    ruleset = landlock(_CREATE_RULESET, struct.pack("Q", _ALL_RIGHTS), 8, 0)
    for path, right in rights:
        handle = os.open(path, os.O_PATH)
        landlock(_ADD_RULE, ruleset, _RULE_PATH_BENEATH, struct.pack("=Qi", right, handle), 0)
        os.close(handle)
    landlock(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _checked(what: str, outcome: int) -> int:
    if outcome < 0:
        raise OSError(f"the kernel refused {what}: {os.strerror(ctypes.get_errno())}")
    return outcome
