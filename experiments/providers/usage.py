"""Counting tokens: those that a reply used, and the most that a request could use."""

import json
import math
from dataclasses import dataclass, replace

from experiments.providers.base import Request
from experiments.providers.messages import arguments_text, write_tool

CHARACTERS_PER_TOKEN = 4
MESSAGE_OVERHEAD_TOKENS = 16
TOOLS_OVERHEAD_TOKENS = 1000  # The vendors add instructions of their own to tools and to a reply format.
LIKELY_IMAGE_TOKENS = 1500
MOST_IMAGE_TOKENS = 50_000  # gpt-4o-mini counts up to 48,169 for one image.


@dataclass(frozen=True)
class Usage:
    input_tokens: int  # All of them: the cached ones are a part.
    output_tokens: int  # Reasoning included.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # The part of those that is kept for an hour, at a higher price.

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def completed(self, request: Request, written: str) -> "Usage":
        """Estimate what the server didn't count, so that limits still bind."""
        input_tokens = self.input_tokens or likely_input_tokens(request)
        return replace(self, input_tokens=input_tokens, output_tokens=self.output_tokens or likely_tokens(written))

    def possible(self) -> "Usage":
        """With no part greater than its whole."""
        read = min(self.cache_read_tokens, self.input_tokens)
        kept = min(self.cache_write_tokens, self.input_tokens - read)
        return Usage(self.input_tokens, self.output_tokens, read, kept, min(self.cache_write_1h_tokens, kept))

    def uncached(self) -> "Usage":
        return replace(self, cache_read_tokens=0, cache_write_tokens=0, cache_write_1h_tokens=0)


def count(usage: object, *path: str) -> int:
    """A number of tokens, or 0 where the server gave none: a paid reply isn't thrown away over its usage block."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 <= usage < 10**9 else 0


def read_usage(usage: object) -> Usage:
    """In any vendor's spelling. Anthropic's `input_tokens` alone leaves out the cached ones."""
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    prompt = count(usage, "prompt_tokens")
    # Some servers bill reasoning tokens but show them only in the total.
    beyond_prompt = count(usage, "total_tokens") - prompt if prompt else 0
    input_tokens = max(prompt, count(usage, "input_tokens") + read + written)
    for details in ("prompt_tokens_details", "input_tokens_details"):
        read = count(usage, details, "cached_tokens") or read
        written = count(usage, details, "cache_write_tokens") or written
    return Usage(
        input_tokens,
        max(count(usage, "completion_tokens"), count(usage, "output_tokens"), beyond_prompt),
        read or count(usage, "prompt_cache_hit_tokens"),
        written,
        count(usage, "cache_creation", "ephemeral_1h_input_tokens"),
    ).possible()


def dollars(figure: object) -> float | None:
    """A cost as a provider reported it, if it is one."""
    return float(figure) if isinstance(figure, int | float) and 0 <= figure < 10**6 else None


def likely_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def likely_input_tokens(request: Request) -> int:
    return likely_tokens(prompt_text(request)) + LIKELY_IMAGE_TOKENS * image_count(request)


def most_tokens(request: Request) -> Usage:
    """The bound under which every budget is kept. No token is shorter than a byte."""
    size = len(prompt_text(request).encode(errors="replace")) + MOST_IMAGE_TOKENS * image_count(request)
    overhead = MESSAGE_OVERHEAD_TOKENS * (len(request.messages) + 1)
    if request.tools or any(isinstance(value, dict) for value in request.options.values()):
        overhead += TOOLS_OVERHEAD_TOKENS
    return Usage(size + overhead, request.limit)


def prompt_text(request: Request) -> str:
    """All the text that the model reads, with any schema among the options."""
    texts = [message.text for message in request.messages]
    texts += [call.name + arguments_text(call) for message in request.messages for call in message.tool_calls]
    tables = [*map(write_tool, request.tools), *(each for each in request.options.values() if isinstance(each, dict))]
    return "".join([*texts, *map(json.dumps, tables)])


def image_count(request: Request) -> int:
    return sum(len(message.images) for message in request.messages)
