"""What passes between Kibitzer and a model: a request, its reply, and the ways in which a call can fail."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal, Self

from experiments.text import storable

Json = dict[str, Any]
Speaker = Literal["system", "user", "assistant", "tool"]
Finish = Literal["stop", "length", "refusal"]
OutageKind = Literal["rate-limit", "overload", "capacity", "connection", "rejected", "quota", "key", "model"]

ANSWER_ROOM = 4096
# The vendors' names for the longest reply. Any of them in the options means the same as `max_tokens`.
LIMIT_OPTIONS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


@dataclass(frozen=True)
class Image:
    url: str  # An http, https or data address. The provider fetches it; Kibitzer never does.
    detail: str = ""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Any  # A dict, or the model's own text where that isn't a JSON object.
    id: str = ""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool | None = None


@dataclass(frozen=True)
class Message:
    role: Speaker
    content: str | tuple[str | Image, ...] = ""
    tool_calls: tuple[ToolCall, ...] = ()  # An assistant's.
    tool_call_id: str = ""  # The call that a tool's message answers.
    name: str = ""  # Tells speakers of one role apart, as in the examples of OpenAI's evals.

    @property
    def parts(self) -> tuple[str | Image, ...]:
        return (self.content,) if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[Image]:
        return [part for part in self.parts if isinstance(part, Image)]


@dataclass(frozen=True)
class Request:
    role: str  # The pipeline's role, such as "judge", which picks the model.
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    # Set only where a person chose them. Each is then sent exactly, or the request is refused.
    max_tokens: int | None = None
    temperature: float | None = None
    preferred_temperature: float | None = None  # Kibitzer's own wish, as for a judge. Sent where the model takes it.
    room: int = ANSWER_ROOM  # The longest reply where nobody chose a limit. See `Provider.sized`.

    @classmethod
    def of(cls, role: str, system: str, user: str, **settings: Any) -> Self:
        opening = (Message("system", storable(system)),) if system.strip() else ()
        return cls(role, (*opening, Message("user", storable(user))), **settings)

    @property
    def system(self) -> str:
        return "\n\n".join(message.text for message in self.messages if message.role == "system")

    @property
    def leading_system(self) -> list[Message]:
        return list(takewhile(lambda message: message.role == "system", self.messages))

    @property
    def user(self) -> str:
        """The text of the user's last message."""
        return next((message.text for message in reversed(self.messages) if message.role == "user"), "")

    @property
    def chosen_limit(self) -> int | None:
        if self.max_tokens or not self.options:
            return self.max_tokens
        return next((self.options[name] for name in LIMIT_OPTIONS if name in self.options), None)

    @property
    def settings(self) -> Json:
        """All that a person chose besides the limit, in a new dict."""
        settings = {name: value for name, value in self.options.items() if name not in LIMIT_OPTIONS}
        return settings if self.temperature is None else settings | {"temperature": self.temperature}

    @property
    def limit(self) -> int:
        """The most tokens that the reply may have, its reasoning included."""
        return self.chosen_limit or self.room


@dataclass(frozen=True)
class Origin:
    """The trial that a request comes from. Only a simulator reads it: it is never sent or stored."""

    seed: str = ""
    problem_name: str = ""
    problem_data: Mapping[str, Any] = field(default_factory=dict)


NO_ORIGIN = Origin()


@dataclass(frozen=True)
class Reply:
    text: str  # The answer, without the reasoning.
    model: str  # The id that the provider resolved the name to.
    input_tokens: int
    output_tokens: int
    cost: float | None  # US dollars as billed; None where the price is unknown.
    finish: Finish = "stop"
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    cache_saving: float = 0.0  # Below zero for the call that writes a prefix to the cache.
    flex_saving: float = 0.0
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def full_cost(self) -> float | None:
        """The cost without discounts, which the order of calls can't change."""
        return None if self.cost is None else self.cost + self.cache_saving + self.flex_saving


class Unsendable(Exception):
    """A provider can't send a request as it was written. The message completes "The model can't take …"."""


class Outage(Exception):
    """The model can't be reached just now. It delays a trial or pauses the work, and is never a score.

    The kind "rejected" is an error that doesn't say whether every request would meet it. Only other calls can tell.
    """

    def __init__(
        self, kind: OutageKind, message: str, retry_at: float | None = None, *, maybe_billed: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_at = retry_at  # Unix time, from Retry-After or a quota's reset time.
        self.maybe_billed = maybe_billed

    @property
    def is_passing(self) -> bool:
        return self.kind in ("rate-limit", "overload", "capacity", "connection")


class RequestRejected(Exception):
    """The provider won't take this one request (too long, say), though it would take others."""

    def __init__(self, message: str, *, maybe_billed: bool = False) -> None:
        super().__init__(message)
        self.maybe_billed = maybe_billed
