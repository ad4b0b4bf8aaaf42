from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Json = dict[str, Any]
Speaker = Literal["system", "user", "assistant", "tool"]
Finish = Literal["stop", "length", "refusal"]
OutageKind = Literal["rate-limit", "overload", "connection", "quota", "key", "model"]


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
    role: str
    system: str
    user: str
    max_tokens: int = 4096
    temperature: float | None = None
    # Only the practice model reads these three. They never leave the process and are never stored.
    seed: str = ""
    readings: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reply:
    text: str
    model: str  # The id that the provider resolved the name to.
    input_tokens: int
    output_tokens: int
    cost: float | None  # US dollars; None where the price is unknown.
    finish: Finish = "stop"

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Outage(Exception):
    """The model can't be reached just now. It delays a trial or pauses the work, and is never a score."""

    def __init__(self, kind: OutageKind, message: str, retry_at: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_at = retry_at  # Unix time, from Retry-After or a quota's reset time.

    @property
    def is_passing(self) -> bool:
        return self.kind in ("rate-limit", "overload", "connection")


class RequestRejected(Exception):
    """The provider won't take this one request (too long, say), though it would take others."""


class Provider(Protocol):
    """One way to reach a model. It belongs to the event loop that first uses it."""

    async def complete(self, request: Request) -> Reply:
        """Make one attempt, under a timeout of its own. Retries, budgets and concurrency are the caller's."""

    def worst_cost(self, request: Request) -> float | None:
        """The most that the request could cost in dollars, or None where the price is unknown."""

    async def close(self) -> None: ...
