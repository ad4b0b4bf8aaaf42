"""Gathering a transcript's calls and results, which come line by line, into turns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from coach.events import NO_TOKENS, Call, Event, Tokens
from coach.readers.results import with_result


@dataclass
class TurnBuilder:
    """One agent's turn in progress. `context` has all that its next event will have, but for the time and the calls."""

    context: Event
    calls: dict[str, Call] = field(default_factory=dict)
    reply: str = ""  # the id of the model's reply that the calls belong to
    tokens: Tokens = NO_TOKENS  # that reply's
    billed: bool = False  # they went with its earlier calls, since the user spoke in the middle of it
    at: datetime = field(init=False)  # when the latest turn began

    def __post_init__(self) -> None:
        self.at = self.context.at

    def add_call(self, call: Call, at: datetime) -> None:
        if not self.calls:
            self.at = at
        self.calls.setdefault(call.id, call)

    def add_result(self, call_id: str, result: object, flagged: bool = False) -> None:
        if call_id in self.calls:
            self.calls[call_id] = with_result(self.calls[call_id], result, flagged)

    def flush(self) -> Iterator[Event]:
        calls, self.calls = tuple(self.calls.values()), {}
        if calls:
            tokens, self.tokens, self.billed = self.tokens, NO_TOKENS, True
            yield replace(self.context, kind="turn", id=calls[0].id, at=self.at, calls=calls, tokens=tokens)

    def prompt(self, id: str, at: datetime) -> Iterator[Event]:
        yield from self.flush()
        self.tokens = NO_TOKENS
        yield replace(self.context, kind="prompt", id=id, at=at)
