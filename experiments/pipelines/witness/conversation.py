"""Asking a model and reading its reply, with one request to repair it."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from experiments.pipelines.base import TrialInput
from experiments.pipelines.witness import blocks
from experiments.pipelines.witness.replies import WriterSubmission, read_submission
from experiments.pipelines.witness.snippets import UnreadableReply
from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.templates import NO_WITNESS, REPAIR
from experiments.problems.placeholders import (
    fill,
)
from experiments.providers.base import Reply, Request

T = TypeVar("T")
QUOTED = 6_000  # Characters of an unreadable reply that go back to the model.


@dataclass(frozen=True)
class Question:
    role: str
    position: str
    prompt: str
    form: str  # How to reply.
    positions: list[str]  # In the trace. Each call's position is added once it has a reply.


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
            "spec": blocks.spec(task.spec),
            "function": task.function,
            "witnesses": str(witnesses),
        }

    def fill(self, template: str, **values: str) -> str:
        return fill(self.trial.setup.templates[template], self.values | values)

    async def ask(self, question: Question, read: Callable[[Reply], T]) -> T:
        reply = await self._call(question)
        try:
            return read(reply)
        except UnreadableReply as error:
            return await self._repair(question, reply, str(error), read)

    async def write(self, question: Question, code: str) -> WriterSubmission:
        """`code` is the writer's implementation so far. A first reply without a witness gets the one repair, too."""
        read = partial(read_submission, function=self.task.function, previous_code=code)
        reply = await self._call(question)
        try:
            first = read(reply)
        except UnreadableReply as error:
            return await self._repair(question, reply, str(error), read)
        if first.witnesses or code:
            return first
        reason = " ".join([NO_WITNESS, *dict.fromkeys(item["reason"] for item in first.ignored[:5])])
        with suppress(StillUnreadable):
            second = await self._repair(question, reply, reason, partial(read, previous_code=first.code))
            if second.witnesses:
                return second
        return first

    async def _repair(self, question: Question, reply: Reply, reason: str, read: Callable[[Reply], T]) -> T:
        quoted = blocks.tagged("your_reply", [reply.text[:QUOTED]])
        prompt = f"{question.prompt}\n\n{quoted}\n\n{REPAIR.format(reason=reason)}"
        reply = await self._call(replace(question, position=f"{question.position}/repair", prompt=prompt))
        try:
            return read(reply)
        except UnreadableReply as error:
            raise StillUnreadable(str(error), question.positions[-2:]) from error

    async def _call(self, question: Question) -> Reply:
        # Small models overlook a system message, so the form also ends the prompt, after any guidance.
        request = Request.of(question.role, question.form, f"{question.prompt}\n\n{question.form}")
        reply = await self.trial.ask(question.position, request)
        self.tokens += reply.tokens
        question.positions.append(question.position)
        return reply


async def together(calls: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Let every call finish, since each is paid for. An outage or a limit outranks a model's own failure."""
    errors = [error for error in await asyncio.gather(*calls, return_exceptions=True) if error is not None]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, StillUnreadable))
