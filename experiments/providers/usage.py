"""Counting tokens."""

import math
from dataclasses import dataclass

from experiments.providers.base import Request

CHARACTERS_PER_TOKEN = 4
CHAT_OVERHEAD_TOKENS = 32


@dataclass(frozen=True)
class Usage:
    input_tokens: int  # All of them: the cached ones are a part.
    output_tokens: int  # Reasoning included.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def completed(self, request: Request, reply: str) -> "Usage":
        """Estimate what the server didn't count, so that limits still bind."""
        input_tokens = self.input_tokens or likely_tokens(request.system + request.user)
        read = min(self.cache_read_tokens, input_tokens)
        written = min(self.cache_write_tokens, input_tokens - read)
        return Usage(input_tokens, self.output_tokens or likely_tokens(reply), read, written)


def count(usage: object, *path: str) -> int:
    """A number of tokens, or 0 where the server gave none: a paid reply isn't thrown away over its usage block."""
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 <= usage < 10**9 else 0


def likely_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def most_tokens(request: Request) -> Usage:
    """No token is shorter than a byte."""
    size = len((request.system + request.user).encode(errors="replace"))
    return Usage(size + CHAT_OVERHEAD_TOKENS, request.max_tokens)
