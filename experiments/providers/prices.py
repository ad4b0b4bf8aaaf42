"""Dollars from tokens, by the price list that ships with genai-prices. Nothing is fetched."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from experiments.providers.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

SHORT_CALL_TOKENS = 10_000


def cost(model: str, url: str, usage: Usage) -> float | None:
    if (listing := _listing(model, url)) is None:
        return None
    provider, info = listing
    return float(info.calc_price(usage, provider).total_price)


def estimate(model: str, url: str, input_tokens: int, output_tokens: int) -> float | None:
    """The price of a total over many calls, which must not be taken for one long prompt at the dearer rate."""
    calls = max(1, input_tokens // SHORT_CALL_TOKENS)
    each = cost(model, url, Usage(round(input_tokens / calls), round(output_tokens / calls)))
    return None if each is None else each * calls


@lru_cache(maxsize=16)
def expand_claude_alias(model: str) -> str:
    """The newest listed model of a family, for the `claude` client's names such as "sonnet"."""
    from genai_prices.data_snapshot import get_snapshot

    name = model.removesuffix("[1m]")
    family = re.compile(rf"claude-{re.escape(name)}(-\d\d?)+")
    listed = [info.id for info in get_snapshot().find_provider(None, "anthropic", None).models]
    return max(filter(family.fullmatch, listed), key=lambda id: [int(n) for n in re.findall(r"\d+", id)], default=name)


@lru_cache(maxsize=256)
def _listing(model: str, url: str) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    seller = None  # Behind an address that the list doesn't know, such as a gateway, the model's name decides.
    with suppress(LookupError):
        seller = snapshot.find_provider(None, None, url)
    try:
        return snapshot.find_provider_model(model, seller, None, None)
    except LookupError:
        return None
