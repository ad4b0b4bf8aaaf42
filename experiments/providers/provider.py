"""What every provider does: check a request, give its reply room, bound its cost, and bill what came back."""

import json
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

from experiments.digest import digest
from experiments.providers.base import (
    ANSWER_ROOM,
    LIMIT_OPTIONS,
    NO_ORIGIN,
    Finish,
    Origin,
    Outage,
    Reply,
    Request,
    ToolCall,
    Unsendable,
)
from experiments.providers.environment import CALL_TIMEOUT, Endpoint, Variables, call_timeout, read_endpoint
from experiments.providers.messages import arguments_text, read_tool_call
from experiments.providers.prices import Price, Tariff, given_tariff, listed_tariff
from experiments.providers.reasoning import split_reasoning
from experiments.providers.usage import Usage, most_tokens

THINKING_ROOM = 32_000
# Options that would replace what is being measured, or pay for replies that nobody reads.
OUR_OPTIONS = (
    *("model", "messages", "input", "system", "instructions", "tools", "functions"),
    *("stream", "n", "background"),
)
SHORTEST_PREFIX = 1500  # Characters. No vendor caches under 512 tokens, and marking too short a prefix costs nothing.
UNREPEATED_PREFIXES = 2  # One for each side of a comparison.
SHORT_CALL_TOKENS = 10_000


@dataclass(frozen=True)
class Completion:
    """A reply as the provider gave it."""

    text: str
    finish: Finish
    usage: Usage
    model: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tier: str = ""
    cost: float | None = None  # The provider's own figure.
    has_hidden_thought: bool = False

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.text, self.model, self.reasoning, self.tier)):
            raise TypeError("A reply holds something else where text should be.")


class Provider(ABC):
    """One way to reach a model. It belongs to the event loop that first uses it, and learns the model's ways."""

    variables: ClassVar[Variables | None] = None
    concurrency: ClassVar[int] = 16  # Calls at once, unless a person says otherwise.
    default_timeout: ClassVar[float] = CALL_TIMEOUT
    is_free: ClassVar[bool] = False
    caches_prefixes: ClassVar[bool] = False
    has_flex: ClassVar[bool] = False
    most_room = 2 * THINKING_ROOM

    def __init__(self, model: str = "", server: str = "", price: Price | None = None, flex: bool = False) -> None:
        self.model, self.server, self.flex = model, server, flex
        self.endpoint = read_endpoint(self.variables, server) if self.variables else Endpoint()
        self.timeout = call_timeout(self.default_timeout)
        self.room = ANSWER_ROOM
        self.resolved = model  # The id that last answered. A deployment's name says nothing until then.
        self.given_tariff = given_tariff(price) if price else None
        self._markup = 1.0  # The most that a reply has cost over its list price.
        self._prefixes: Counter[str] = Counter()
        self._unrepeated = 0
        self._thinks = False

    @abstractmethod
    def translate(self, request: Request) -> object:
        """The request in the provider's own terms. Raises `Unsendable` rather than leave anything out."""

    @abstractmethod
    async def send(self, request: Request, origin: Origin) -> Completion:
        """Make one attempt, under a timeout of its own."""

    async def close(self) -> None:  # noqa: B027
        """Let go of connections."""

    @property
    def address(self) -> str:
        return self.endpoint.url

    @property
    def account(self) -> str:
        """A digest of the address and the keys. It gives no key away."""
        return digest([self.address, self.endpoint.headers, self.endpoint.secrets])

    def check(self, request: Request) -> None:
        """Raises `Unsendable`, and makes no call."""
        _check_options(request)
        self.translate(request)

    async def complete(self, request: Request, origin: Origin = NO_ORIGIN) -> Reply:
        """Make one attempt. Retries, budgets and concurrency are the caller's."""
        started = time.monotonic()
        try:
            _check_options(request)
            completion = await self.send(request, origin)
        except Unsendable as error:
            raise Outage("model", f"{self.model} can't take {error}") from None
        reply = self._reply(request, completion, time.monotonic() - started)
        self._thinks |= completion.has_hidden_thought or bool(reply.reasoning)
        if reply.output_tokens > ANSWER_ROOM // 2 and self._has_thought(reply):
            self.room = THINKING_ROOM
        return reply

    def sized(self, request: Request) -> Request:
        """The request as it will be sent. Call it once for each request, before `worst_cost` and `shared_prefix`."""
        if prefix := self._prefix(request):
            self._prefixes[prefix] += 1
            self._unrepeated += {1: 1, 2: -1}.get(self._prefixes[prefix], 0)
        return self.with_room(request)

    def with_room(self, request: Request) -> Request:
        """A budget sets aside the price of the whole room, so it starts small and grows once the model needs it."""
        room = min(_room_asked_for(request.options) or self.room, self.most_room)
        return replace(request, room=room) if room > request.room else request

    def roomier(self, request: Request, reply: Reply) -> Request | None:
        """The request to ask again, if thinking used up a limit that nobody chose and the model takes a higher one."""
        if reply.finish != "length" or request.chosen_limit or not self._has_thought(reply):
            return None
        if request.room > ANSWER_ROOM and reply.output_tokens < 0.9 * request.room:
            return None  # Something else stopped it, such as the size of the model's context.
        had = max(request.room, reply.output_tokens)
        room = min(max(THINKING_ROOM, 2 * had), self.most_room)
        return replace(request, room=room) if room > had else None

    def shared_prefix(self, request: Request) -> str | None:
        """A name for the request's tools and system prompt, where it pays to have the provider cache them.

        Writing to the cache costs extra. So once prefixes have come and not returned, as when a system prompt has a
        placeholder, only those that do return are cached.
        """
        prefix = self._prefix(request)
        return prefix if prefix and (self._prefixes[prefix] > 1 or self._unrepeated <= UNREPEATED_PREFIXES) else None

    def worst_cost(self, request: Request) -> float | None:
        """The most that the request could cost in dollars, or None while the price is unknown."""
        if self.is_free:
            return 0.0
        if (tariff := self.tariff()) is None:
            return None
        tier = request.options.get("service_tier") or request.options.get("speed") or ""
        return tariff.cost(self.worst_usage(request), "" if tier == "flex" else str(tier)) * self._markup

    def worst_usage(self, request: Request) -> Usage:
        most = most_tokens(request)
        for_an_hour = most.input_tokens if "cache_control" in request.options else 0
        return Usage(most.input_tokens, most.output_tokens, 0, most.input_tokens, for_an_hour)

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """The price of a total over many calls, which must not be taken for one long prompt at the dearer rate."""
        if self.is_free:
            return 0.0
        calls = max(1, input_tokens // SHORT_CALL_TOKENS)
        each = Usage(round(input_tokens / calls), round(output_tokens / calls))
        return tariff.cost(each) * calls if (tariff := self.tariff()) else None

    def tariff(self) -> Tariff | None:
        return (
            self.given_tariff or listed_tariff(self.resolved, self.address) or listed_tariff(self.model, self.address)
        )

    def _has_thought(self, reply: Reply) -> bool:
        """Where a server says nothing of reasoning, it shows in more tokens than the answer has bytes."""
        shown = reply.text + "".join(map(arguments_text, reply.tool_calls))
        return self._thinks or bool(reply.reasoning) or reply.output_tokens > len(shown.encode())

    def _prefix(self, request: Request) -> str | None:
        if not self.caches_prefixes:
            return None
        text = request.system + (repr(request.tools) if request.tools else "")
        if len(text) < SHORTEST_PREFIX:
            return None
        return _name_of_prefix(text, repr(sorted(request.options.items())))

    def _reply(self, request: Request, completion: Completion, seconds: float) -> Reply:
        clean = self.endpoint.clean
        text, written_reasoning = split_reasoning(clean(completion.text))
        reasoning = "\n\n".join(filter(None, [clean(completion.reasoning).strip(), written_reasoning]))
        calls = tuple(
            read_tool_call({"name": clean(call.name), "arguments": clean(arguments_text(call)), "id": clean(call.id)})
            for call in completion.tool_calls
        )
        usage = completion.usage.completed(request, "".join([reasoning, text, *map(arguments_text, calls)]))
        self.resolved = clean(completion.model or self.model)[:200]
        cost, cache_saving, flex_saving = self._bill(completion, usage)
        return Reply(
            text=text,
            model=self.resolved,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost=cost,
            finish=completion.finish,
            reasoning=reasoning,
            tool_calls=calls,
            cache_saving=cache_saving,
            flex_saving=flex_saving,
            seconds=seconds,
        )

    def _bill(self, completion: Completion, usage: Usage) -> tuple[float | None, float, float]:
        """The cost, and what the cache and the flex tier took off it."""
        if self.is_free:
            return 0.0, 0.0, 0.0
        if (tariff := self.tariff()) is None:
            return completion.cost, 0.0, 0.0
        is_flex = completion.tier == "flex"
        tier = "" if is_flex or completion.tier in ("default", "standard") else completion.tier
        cached = tariff.cost(usage, tier)
        plain = tariff.cost(usage.uncached(), tier) if usage.cache_read_tokens or usage.cache_write_tokens else cached
        listed = tariff.cost(usage, "flex") if is_flex else cached
        cost = listed if completion.cost is None else completion.cost
        if (tier or cost > listed) and (standard := tariff.cost(usage)):
            self._markup = max(self._markup, cost / standard)
        # A gateway's own figure may be above or below the list's. The discounts are then the same share of it.
        scale = cost / listed if listed else 0.0
        return cost, (plain - cached) * scale, (cached - listed) * scale


@lru_cache(maxsize=16)
def _name_of_prefix(text: str, options: str) -> str:
    return digest([text, options])


def _room_asked_for(options: Mapping[str, Any]) -> int | None:
    """Where the options turn thinking on, in any vendor's words."""
    match options:
        case {"thinking": {"budget_tokens": int(budget)}}:
            return budget + ANSWER_ROOM
        case (
            {"reasoning_effort": level}
            | {"think": level}
            | {"thinking": {"type": level}}
            | {"reasoning": {"effort": level}}
            | {"output_config": {"effort": level}}
        ) if level not in ("none", "disabled", False):
            return THINKING_ROOM
    return None


def _check_options(request: Request) -> None:
    if not request.options:
        return
    for name in request.options:
        if name in OUR_OPTIONS:
            raise Unsendable(f"the option {name!r}, because Kibitzer sets it. Remove it from [request].")
    limits = [request.options[name] for name in LIMIT_OPTIONS if name in request.options]
    if any(type(limit) is not int or limit < 1 for limit in limits):
        raise Unsendable("a limit of tokens that isn't a whole number above 0.")
    if len({*limits, request.limit}) > 1:
        raise Unsendable("two different values of max_tokens. Set it in one place.")
    if (
        request.temperature is not None
        and request.options.get("temperature", request.temperature) != request.temperature
    ):
        raise Unsendable("two different temperatures. Set it in one place.")
    try:
        json.dumps(dict(request.options), allow_nan=False)
    except (TypeError, ValueError):
        raise Unsendable("an option that JSON can't hold, such as a date. Put it in quotes.") from None
