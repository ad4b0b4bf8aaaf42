"""The protocol's use of the sandbox. Each call starts from a fresh, seeded module, so its result can be remembered."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from experiments.providers.base import Outage
from experiments.sandbox import Failure, Raised, Result, SandboxError, Value, aevaluate, arun_calls, same

FUTURE = "from __future__ import annotations\n"
ROOM_PER_SOURCE = 32_000  # Characters; with the number of sources, this bounds a worker's memory.


@dataclass
class _Remembered:
    results: dict[str, Result] = field(default_factory=dict)
    room: int = ROOM_PER_SOURCE

    def add(self, call: str, result: Result) -> None:
        size = 100 + len(call) + len(result.encoded if isinstance(result, Value) else repr(result))
        if size <= self.room and not isinstance(result, Failure) and call not in self.results:
            self.results[call] = result
            self.room -= size


@lru_cache(maxsize=512)
def _remembered(source: str, is_hidden: bool) -> _Remembered:
    """Apart, so that nothing from a process that has seen the hidden inputs can reach a prompt."""
    return _Remembered()


@contextmanager
def sandbox_faults_as_outages() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise Outage("connection", f"The sandbox failed: {error}") from error


class Executor:
    """Runs the code of one trial."""

    def __init__(self, preamble: str, hidden: Sequence[str], trusted: bool) -> None:
        self.preamble = preamble
        self.hidden = hidden
        self.trusted = trusted
        self.seen: dict[tuple[str, bool], dict[str, Result]] = {}  # Failures too: a hang is waited for once in a trial.

    async def run(self, code: str, calls: Sequence[str]) -> list[Result]:
        """The code may be its writer's last, so the same process goes on to the hidden inputs."""
        return await self._run(code, calls, is_hidden=False)

    async def run_hidden(self, code: str) -> list[Result]:
        return await self._run(code, self.hidden, is_hidden=True)

    async def _run(self, code: str, calls: Sequence[str], is_hidden: bool) -> list[Result]:
        future = FUTURE if FUTURE in code else ""  # It must come first, even before a preamble.
        source = future + self.preamble + code.replace(FUTURE, "", 1)
        if missing := self._missing(source, calls, is_hidden):
            later = [] if is_hidden or not code else self._missing(source, self.hidden, True)
            first, afterwards = ([_unshadowed(call) for call in part] for part in (missing, later))
            with sandbox_faults_as_outages():
                results = await arun_calls(source, first, trusted=self.trusted, afterwards=afterwards)
            self._keep(source, missing, results, is_hidden)
            self._keep(source, later, results[len(missing) :], True)
        return [self.seen[source, is_hidden][call] for call in calls]

    def _missing(self, source: str, calls: Sequence[str], is_hidden: bool) -> list[str]:
        shared, seen = _remembered(source, is_hidden).results, self.seen.setdefault((source, is_hidden), {})
        seen.update({call: shared[call] for call in calls if call in shared and call not in seen})
        return [call for call in dict.fromkeys(calls) if call not in seen]

    def _keep(self, source: str, calls: Sequence[str], results: Sequence[Result], is_hidden: bool) -> None:
        for call, result in zip(calls, results, strict=False):
            self.seen[source, is_hidden][call] = result
            _remembered(source, is_hidden).add(call, result)

    async def evaluate(self, expressions: Sequence[str]) -> list[Result]:
        """Away from any implementation."""
        if self.preamble:
            return await self.run("", expressions)
        with sandbox_faults_as_outages():
            return await aevaluate(expressions, trusted=self.trusted)


def _unshadowed(call: str) -> str:
    """Code that says `from datetime import datetime` must not change what another writer's arguments mean."""
    if "datetime.date" in call or "datetime.time" in call:
        return f"(lambda datetime: ({call}))(__import__('datetime'))"
    return call


def meets(result: Result, expected: Result) -> bool:
    """As `assert` and `pytest.raises` would have it."""
    if isinstance(expected, Raised):
        return isinstance(result, Raised) and result.is_a(expected.name)
    return same(result, expected)
