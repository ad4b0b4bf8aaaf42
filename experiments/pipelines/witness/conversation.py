"""Asking a model and reading its reply, with one request to repair it."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from experiments.pipelines.base import TrialInput
from experiments.pipelines.prompts import render
from experiments.pipelines.witness import blocks
from experiments.pipelines.witness.snippets import UnreadableReply
from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.templates import REPAIR
from experiments.providers.base import Reply, Request

T = TypeVar("T")
QUOTED = 6_000  # Characters of an unreadable reply that go back to the model.


class StillUnreadable(Exception):
    def __init__(self, reason: str, positions: list[str]) -> None:
        super().__init__(reason)
        self.positions = positions


class Conversation:
    def __init__(self, trial: TrialInput, task: Task, witnesses: int) -> None:
        self.trial = trial
        self.task = task
        self.tokens = 0
        self.values = {
            "spec": blocks.tagged("spec", [task.spec]),
            "function": task.function,
            "witnesses": str(witnesses),
        }

    def fill(self, template: str, **values: str) -> str:
        return render(self.trial.setup.templates[template], self.values | values)

    async def ask(
        self, role: str, position: str, system: str, user: str, read: Callable[[Reply], T], positions: list[str]
    ) -> T:
        """Each call's position is added to `positions` once it has a reply."""
        reply = await self._call(role, position, system, user, positions)
        try:
            return read(reply)
        except UnreadableReply as error:
            quoted = blocks.tagged("your_reply", [reply.text[:QUOTED]])
            user = f"{user}\n\n{quoted}\n\n{REPAIR.format(reason=error)}"
        reply = await self._call(role, f"{position}/repair", system, user, positions)
        try:
            return read(reply)
        except UnreadableReply as error:
            raise StillUnreadable(str(error), positions[-2:]) from error

    async def _call(self, role: str, position: str, system: str, user: str, positions: list[str]) -> Reply:
        request = Request(role, system, user)
        if self.trial.setup.models.get(role) == "practice":
            request = Request(role, system, user, readings=self.task.readings, inputs=self.task.inputs)
        reply = await self.trial.ask(position, request)
        self.tokens += reply.tokens
        positions.append(position)
        return reply


async def together(calls: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Let every call finish, since each is paid for. An outage or a limit outranks a model's own failure."""
    errors = [error for error in await asyncio.gather(*calls, return_exceptions=True) if error is not None]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, StillUnreadable))
