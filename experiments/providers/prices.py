"""Dollars from tokens, by a price that a person gave or by the list inside genai-prices. Nothing is fetched."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from operator import mul
from typing import TYPE_CHECKING, Any

from experiments.errors import InputError
from experiments.providers.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

CACHE_WRITE_FACTOR = 1.25
FLEX_FACTOR = 0.5
HIGHEST_PRICE = 100_000
# Amazon's names for other vendors' models, such as us.anthropic.claude-haiku-4-5-20251001-v1:0.
AMAZON_NAME = re.compile(r"(?:[a-z-]+\.)?(?:anthropic|openai)\.(.+?)(?:-v\d+(?::\d+)?)?")


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            if rate is not None and not 0 <= rate <= HIGHEST_PRICE:
                raise InputError(f"The {name} price must be from 0 to {HIGHEST_PRICE:,} dollars per million tokens.")


@dataclass(frozen=True)
class Billing:
    """How an experiment's calls are paid for. It changes no result, so it is no part of a version."""

    prices: Mapping[str, Price] = field(default_factory=dict)  # By model spec.
    flex: bool = False

    def tariff(self, model: str) -> "Tariff | None":
        """For a model that a program says it used, which comes without a provider or an address."""
        given = next((price for spec, price in self.prices.items() if model in (spec, spec.partition(":")[2])), None)
        return given_tariff(given) if given else listed_tariff(model, "")


LIST_PRICES = Billing()


@dataclass(frozen=True, eq=False)
class Tariff:
    """One model's prices, which may depend on the time, the prompt's length and the tier of service."""

    info: "ModelInfo"
    halves_for_flex: bool

    def cost(self, usage: Usage, tier: str = "") -> float:
        """`tier` is OpenAI's `service_tier` or Anthropic's `speed`."""
        if tier == "flex" and self.halves_for_flex:
            return self.cost(usage) * FLEX_FACTOR
        # The library's own sum costs a third as much CPU as a whole call, so it is asked only for the rates.
        bands = _bands(self, tier, int(time.time() // 60))
        fee, *rates = next(rates for start, rates in bands if usage.input_tokens > start)
        read, written, for_an_hour = usage.cache_read_tokens, usage.cache_write_tokens, usage.cache_write_1h_tokens
        counts = (usage.input_tokens - read - written, usage.output_tokens, read, written - for_an_hour, for_an_hour)
        return fee + sum(map(mul, rates, counts)) / 1e6


@lru_cache(maxsize=256)
def _bands(tariff: Tariff, tier: str, minute: int) -> list[tuple[int, tuple[float, ...]]]:
    """For each length of prompt above which the rates change, longest first: the fee for a call, then the rates."""
    from genai_prices.types import TieredPrices

    moment = datetime.fromtimestamp(minute * 60, UTC)
    prices = vars(tariff.info.get_prices(moment, {"service_tier": tier, "speed": tier} if tier else None))

    def rate(name: str, start: int, otherwise: float = 0.0) -> float:
        price = prices.get(name)
        if isinstance(price, TieredPrices):
            price = next((step.price for step in reversed(price.tiers) if step.start <= start), price.base)
        return otherwise if price is None else float(price)

    def rates(start: int) -> tuple[float, ...]:
        plain = rate("input_mtok", start)
        read, written = (rate(name, start, plain) for name in ("cache_read_mtok", "cache_write_mtok"))
        fee, for_an_hour = rate("requests_kcount", start) / 1000, rate("cache_write_1h_mtok", start, written)
        return fee, plain, rate("output_mtok", start), read, written, for_an_hour

    starts = {step.start for price in prices.values() if isinstance(price, TieredPrices) for step in price.tiers}
    return [(start, rates(start)) for start in sorted({-1, *starts}, reverse=True)]


@lru_cache(maxsize=64)
def given_tariff(price: Price) -> Tariff:
    from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice

    rates: dict[str, Any] = {
        "input_mtok": price.input,
        "output_mtok": price.output,
        "cache_read_mtok": price.input if price.cached_input is None else price.cached_input,
        "cache_write_mtok": price.input * CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write,
    }
    prices = ModelPrice(**{name: Decimal(str(rate)) for name, rate in rates.items()})
    return Tariff(ModelInfo("given", ClauseEquals("given"), prices=prices), halves_for_flex=True)


@lru_cache(maxsize=256)
def listed_tariff(model: str, url: str) -> Tariff | None:
    """The address picks the seller. Behind one that the list doesn't know, such as a gateway, the name does."""
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    seller = None
    with suppress(LookupError):
        seller = snapshot.find_provider(None, None, url)
    for prefix, name in _readings(model):
        with suppress(LookupError):
            found, info = snapshot.find_provider_model(name, seller, prefix, None)
            return Tariff(info, halves_for_flex=found.id in ("openai", "azure"))
    return None


@lru_cache(maxsize=16)
def expand_claude_alias(model: str) -> str:
    """The newest listed model of a family, for the `claude` client's names such as "sonnet"."""
    from genai_prices.data_snapshot import get_snapshot

    name = model.removesuffix("[1m]")
    family = re.compile(rf"claude-{re.escape(name)}(-\d\d?)+")
    listed = [info.id for info in get_snapshot().find_provider(None, "anthropic", None).models]
    return max(filter(family.fullmatch, listed), key=lambda id: [int(n) for n in re.findall(r"\d+", id)], default=name)


def _readings(model: str) -> Iterator[tuple[str | None, str]]:
    """The name with ever fewer of a gateway's prefixes, each of which may name the seller."""
    while "/" in model:
        yield None, model
        prefix, _, model = model.partition("/")
        yield prefix.lstrip("@"), model
    yield None, model
    if amazon := AMAZON_NAME.fullmatch(model):
        yield "aws", model
        yield None, amazon[1]
