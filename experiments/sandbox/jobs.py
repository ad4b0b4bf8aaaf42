import ast
import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache

from .errors import SandboxError, SandboxUnavailable
from .forkserver import ForkServer
from .inside.encoding import TooLarge, Unsupported
from .pool import Pool
from .results import Result, Value
from .selfcheck import Status
from .supervision import Job, run_job

CPU_SECONDS = 2.0
_SHORT_LITERAL = 2000

_pool = Pool()


def run_calls(
    source: str, calls: Sequence[str], *, trusted: bool = False, cpu_seconds: float = CPU_SECONDS, seed: int = 0
) -> list[Result]:
    """The outcome of each expression in `calls`, each against a fresh copy of `source` with `random` seeded.

    `trusted` code is confined like any other, but also runs on a machine that can't confine it.
    """
    with _submitted(Job(source, calls, trusted, cpu_seconds, seed)) as future:
        return future.result()


async def arun_calls(
    source: str,
    calls: Sequence[str],
    *,
    trusted: bool = False,
    cpu_seconds: float = CPU_SECONDS,
    seed: int = 0,
    afterwards: Sequence[str] = (),
) -> list[Result]:
    """Calls in `afterwards` save a fork, which is most of a job's cost.

    The process hears of them only once it has answered `calls`. Their results follow, as far as that process gets.
    """
    with _submitted(Job(source, calls, trusted, cpu_seconds, seed, afterwards)) as future:
        return await asyncio.wrap_future(future)


def evaluate(expressions: Sequence[str], *, trusted: bool = False) -> list[Result]:
    """Expected values, worked out where the code under test has no say."""
    literals, rest = _read_literals(expressions)
    return _merged(literals, run_calls("", rest, trusted=trusted))


async def aevaluate(expressions: Sequence[str], *, trusted: bool = False) -> list[Result]:
    literals, rest = _read_literals(expressions)
    return _merged(literals, await arun_calls("", rest, trusted=trusted))


def status() -> Status:
    try:
        return _pool.submit(lambda server, checked: checked).result()
    except SandboxError as error:
        return Status(False, str(error))


@contextmanager
def _submitted(job: Job) -> Iterator[Future[list[Result]]]:
    """The job is abandoned as soon as its caller stops waiting."""

    def task(server: ForkServer, checked: Status) -> list[Result]:
        if not (checked.confined or job.trusted):
            raise SandboxUnavailable(
                f"This machine can't confine code, so only the practice model on the built-in problems can run: "
                f"{checked.detail}."
            )
        return run_job(server, job)

    if job.calls:
        future = _pool.submit(task)
    else:
        future = Future()
        future.set_result([])
    try:
        yield future
    finally:
        job.cancelled = True


def _read_literals(expressions: Sequence[str]) -> tuple[list[Value | None], list[str]]:
    literals = [_literal(text) if len(text) <= _SHORT_LITERAL else None for text in expressions]
    return literals, [expression for expression, value in zip(expressions, literals, strict=True) if not value]


@lru_cache(maxsize=2048)
def _literal(expression: str) -> Value | None:
    """Reading a literal runs no code, and so needs no job."""
    try:
        return Value.of(ast.literal_eval(expression))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError, TooLarge, Unsupported):
        return None


def _merged(literals: list[Value | None], computed: list[Result]) -> list[Result]:
    rest = iter(computed)
    return [literal or next(rest) for literal in literals]
