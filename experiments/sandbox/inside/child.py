"""One job, in a confined process.

The child writes lines: why it isn't confined (empty if it is); then, having read the job, LOADED or a failure; then
a result for each call; and the same again for a job's later calls. The code under test can write the same lines,
which is no better than returning those values.
"""

import builtins
import json
import marshal
import os
import random
import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

from .encoding import TooLarge, Unsupported, encode
from .limits import MAX_MESSAGE
from .sharing import HARMLESS_MODULES, may_leave_state

VALUE, RAISED, FAILURE, LOADED, SPENT = b"V", b"R", b"F", b"L", b"S"

# These need system libraries, which can't be opened once the process is confined.
_LINKED_MODULES = ("binascii", "zlib")
_NAMES_FOR_CALLS = """
import collections, datetime, decimal, fractions, math
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from fractions import Fraction
from math import inf, nan
"""
_call_names: dict[str, Any] = {}


def warm_up() -> None:
    """Do once, before any fork, what each child would otherwise pay for."""
    for name in (*HARMLESS_MODULES, *_LINKED_MODULES):
        import_module(name)
    exec(_NAMES_FOR_CALLS, _call_names)
    # Python rewrites bytecode as it gets hot, and a child would have to copy every page that it rewrote.
    _run_job(lambda line: None, "import math\ndef f(x): return [x, (x, 'x'), {x: 1.5}]", ["f(1)"] * 50, 60, 0)
    signal.setitimer(signal.ITIMER_PROF, 0)


def run(channel: int, confine: Callable[[], None]) -> None:
    def send(line: bytes) -> None:
        line += b"\n"
        while line:
            line = line[os.write(channel, line) :]

    try:
        confine()
    except OSError as error:
        send(str(error).encode())
    else:
        send(b"")
    while _run_job(send, *_read_request(channel)):
        pass
    _read_request(channel)  # The client may already be sending more, and must be able to finish.


def _run_job(send: Callable[[bytes], None], source: str, calls: list[str], cpu_seconds: float, seed: int) -> bool:
    """Returns whether this process is fit for more calls."""
    random.seed(seed)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        program = _compiled(source)
        module = _load(program)
    except BaseException as error:
        send(_failure("load", f"{type(error).__name__}: {_message(error)}"))
        return False
    send(LOADED)
    leaves_state = _leaves_state(source)
    for index, call in enumerate(calls):
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        try:
            if index:
                vars(module).clear()
                if "import" in source:
                    random.seed(seed)
                module = _load(program)
            expression = compile(call.strip(), "<input>", "eval", dont_inherit=True)
            leaves_state = leaves_state or may_leave_state(expression)
            line = VALUE + encode(eval(expression, _call_names | vars(module))).encode()
        except BaseException as error:
            line = _describe(error)
        send(line)
        if leaves_state:
            send(SPENT)
            return False
    return True


@lru_cache(maxsize=1)
def _compiled(source: str) -> CodeType:
    """A job's later calls come with the same source."""
    return compile(source, "<solution>", "exec", dont_inherit=True)


@lru_cache(maxsize=1)
def _leaves_state(source: str) -> bool:
    return may_leave_state(_compiled(source))


def _read_request(channel: int) -> Any:
    return marshal.loads(_read(channel, int.from_bytes(_read(channel, 4))))


def _read(channel: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (part := os.read(channel, size - len(data))):
            raise EOFError
        data += part
    return data


def _load(program: CodeType) -> ModuleType:
    module = sys.modules["solution"] = ModuleType("solution")
    vars(module).update(__builtins__=builtins)
    exec(program, vars(module))
    return module


def _describe(error: BaseException) -> bytes:
    match error:
        case MemoryError():
            return _failure("memory", "")
        case TooLarge():
            return _failure("too-large", str(error))
        case Unsupported():
            return _failure("unsupported", str(error))
        case Exception():
            return (
                RAISED + json.dumps([_message(error), *[kind.__name__ for kind in type(error).__mro__[:-1]]]).encode()
            )
    return _failure("crash", type(error).__name__)


def _failure(kind: str, detail: str) -> bytes:
    return FAILURE + json.dumps([detail, kind]).encode()


def _message(error: BaseException) -> str:
    try:
        return str(error)[:MAX_MESSAGE]
    except Exception:
        return ""
