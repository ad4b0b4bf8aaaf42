"""The user's own Python function as a check."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from experiments.checks.base import Check, CheckKeys, Context, Grade, NotGraded
from experiments.errors import InputError
from experiments.problems.rows import as_text
from experiments.programs.environment import Secrets
from experiments.programs.files import ProgramFiles
from experiments.programs.function import Function
from experiments.providers.base import Outage

PROCESSES = 4
MAX_VALUES = 20
MAX_REASON = 2000
OWN_VALUE = ("value", "score", "pass")


class PythonCheckKeys(CheckKeys):
    function: str
    python: str | None = None
    timeout: float = 60.0


class PythonCheck(Check):
    meaning = "the user's own function passes it"
    reads_expected = False
    keys_type = PythonCheckKeys
    keys: PythonCheckKeys
    runs_users_code = True

    def __init__(self, keys: CheckKeys, settings: Mapping[str, Any]) -> None:
        super().__init__(keys, settings)
        if self.keys.timeout <= 0:
            raise InputError("'timeout' must be more than 0 seconds.")
        self.needs_value = keys.value is not None
        self._program = ProgramFiles({"folder": settings["folder"]})
        self.function = Function(
            self.keys.function, Path(settings["folder"]), self.keys.python or settings.get("python")
        )
        self._processes = asyncio.Semaphore(PROCESSES)

    def identity(self) -> object:
        return [super().identity(), self.name, self._program.digest((), imported=self.files())]

    def files(self) -> Sequence[str]:
        return self.function.imports().files

    def read(self, value: object) -> object:
        return value

    async def grade(self, context: Context) -> Mapping[str, Grade]:
        answer, subject = context.answer, f"The function {self.keys.function}"
        offered = {"expected": context.wanted, "tool_calls": answer.tool_calls}
        async with self._processes:
            called = await self.function.call([answer.text, dict(context.problem.data)], offered, self.keys.timeout)
        if called.error:
            cause = Secrets(self._program.env_files or ()).redact(f"{subject} {called.error.removesuffix('.')}.")
            raise Outage(called.outage, cause) if called.outage else NotGraded(cause[:MAX_REASON])
        try:
            return self._grades(called.value)
        except ValueError:
            raise NotGraded(
                f"{subject} returned {as_text(called.value)[:60]}. It must return True, False, a number from 0 to 1, "
                'or a dict such as {"value": 0.5, "reason": "…"}.'
            ) from None

    def _grades(self, returned: object) -> dict[str, Grade]:
        """Further names in a dict are values of their own. Without `value`, the check's own is their mean."""
        named = dict(returned) if isinstance(returned, dict) else {"value": returned}
        reason = as_text(named.pop("reason", None))
        reason = reason and Secrets(self._program.env_files or ()).redact(reason)[:MAX_REASON]
        values = {name: _share(value) for name, value in named.items() if value is not None}
        own = [values.pop(name) for name in OWN_VALUE if name in values]
        if len(values) > MAX_VALUES:
            raise ValueError
        if not own and not values:
            return {}
        value = own[0] if own else sum(values.values()) / len(values)
        is_overruled = value == 1 and named.get("pass") is False
        grades = {self.name: Grade(0.0 if is_overruled else value, reason)}
        return grades | {f"{self.name}.{name[:40]}": Grade(share) for name, share in values.items()}


def _share(value: object) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError
    return float(value)
