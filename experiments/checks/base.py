"""A check takes one context and returns named values, each with its reason."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from experiments.digest import digest
from experiments.errors import InputError
from experiments.problems.placeholders import placeholders
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text, column_key
from experiments.problems.schema import Table
from experiments.providers.base import Reply, Request
from experiments.providers.reasoning import split_reasoning

Ask = Callable[[str, Request], Awaitable[Reply]]


@dataclass(frozen=True)
class Answer:
    """What is graded. It never holds the model's reasoning."""

    text: str
    finish: str = "stop"
    tool_calls: Sequence[Mapping[str, Any]] = ()  # Each has `name` and `arguments`.

    @classmethod
    def of(cls, trace: Mapping[str, Any]) -> "Answer":
        return cls(split_reasoning(trace["answer"])[0], trace.get("finish", "stop"), trace.get("tool_calls", ()))

    @property
    def is_cut_off(self) -> bool:
        return self.finish == "length"

    @property
    def is_empty(self) -> bool:
        return not self.text.strip() and not self.tool_calls

    @property
    def with_calls(self) -> str:
        """As a judge or a person reads it."""
        calls = (f"[Calls {call['name']} with {as_text(call['arguments'])}]" for call in self.tool_calls)
        return "\n".join(filter(None, [self.text, *calls]))

    @property
    def digest(self) -> str:
        return digest([self.text.strip(), [[call["name"], call["arguments"]] for call in self.tool_calls]])


@dataclass(frozen=True)
class Context:
    answer: Answer
    wanted: Any  # The check's value for this case, as its `read` returned it.
    problem: ProblemSpec
    prompt: str  # The answerer's templates, unfilled. They say which columns it was shown.
    ask: Ask

    @cached_property
    def question(self) -> str:
        """The case without its answer."""
        return "\n".join(as_text(value) for name, value in self.problem.data.items() if name != "expected")


@dataclass(frozen=True)
class Grade:
    value: float  # From 0 to 1. Only 1 is a pass.
    reason: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)  # Kept in the trace.


PASS = Grade(1.0)


class NotGraded(Exception):
    """The check itself failed, which says nothing of the answer."""

    def __init__(self, reason: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.details = details or {}


class Uncommitted(Exception):
    """The answer gives no one number, label or JSON value to compare, and so fails. The message says why."""


class CheckKeys(Table):
    """One `[[checks]]` table."""

    type: str
    name: str = ""
    value: Any = None
    weight: float = 1.0
    must: bool = False


class Check:
    meaning: ClassVar[str]  # Completes "An answer passes if …".
    keys_type: ClassVar[type[CheckKeys]] = CheckKeys
    behaviour: ClassVar[int] = 1  # Raise it when grades may move, so that stored answers are regraded.
    reads_whole_column: ClassVar[bool] = False
    reads_expected: ClassVar[bool] = True  # It makes sense against `expected`, with no value of its own.
    asks_judge: ClassVar[bool] = False
    runs_users_code: ClassVar[bool] = False
    needs_value = True  # Then it is skipped on a case where its value is empty.

    def __init__(self, keys: CheckKeys, settings: Mapping[str, Any]) -> None:
        self.keys = keys
        self.name = keys.name or keys.type

    @property
    def templates(self) -> list[str]:
        """Its texts that may hold placeholders."""
        return [self.keys.value] if isinstance(self.keys.value, str) else []

    @cached_property
    def columns(self) -> set[str]:
        """Those that its value names."""
        return set(map(column_key, placeholders(self.keys.value))) if isinstance(self.keys.value, str) else set()

    def study(self, values: Sequence[object]) -> None:
        """Learn what only the values of all cases together can show."""

    def identity(self) -> object:
        """All that decides a grade, apart from the case and the answer."""
        return [self.behaviour, self.keys.model_dump(exclude={"name", "weight", "must"})]

    def files(self) -> Sequence[str]:
        """The user's code that it runs. Raises InputError if that isn't there."""
        return ()

    def quote(self, text: str) -> str:
        """A column's text, as it should stand inside a longer value."""
        return text

    def read(self, value: object) -> Any:
        """Raises InputError for a value that the check can't use."""
        return right_answers(value)

    async def grade(self, context: Context) -> Mapping[str, Grade]:
        """Its own value comes first, under its name. Nothing at all skips the case."""
        try:
            return {self.name: self.compare(context)}
        except Uncommitted as reason:
            return {self.name: Grade(0.0, str(reason))}

    def compare(self, context: Context) -> Grade:
        """For a check that gives one value and waits for nothing."""
        raise NotImplementedError


def right_answers(value: object) -> list[str]:
    """A list is a list of right answers, also where a spreadsheet's cell holds it as text."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            if (items := json.loads(value)) and all(isinstance(item, str) for item in items):
                value = items
    texts = [text for item in (value if isinstance(value, list) else [value]) if (text := as_text(item)).strip()]
    if not texts:
        raise InputError("the list has no answer in it.")
    return texts


def passes_if(condition: object, otherwise: str) -> Grade:
    return PASS if condition else Grade(0.0, otherwise)


def quoted(text: str, limit: int = 60) -> str:
    return f"“{text if len(text) <= limit else text[: limit - 1] + '…'}”"
