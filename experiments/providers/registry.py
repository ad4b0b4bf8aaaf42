"""From a model's spec, such as `openai:gpt-5` or `openai@local:qwen3`, to its provider."""

import pkgutil
import re

from experiments.digest import digest
from experiments.errors import InputError
from experiments.providers.base import Request, Unsendable
from experiments.providers.environment import call_timeout
from experiments.providers.prices import LIST_PRICES, Billing
from experiments.providers.provider import Provider

PRACTICE = "practice"
# Each is imported only when it is used.
PROVIDERS = {
    PRACTICE: "experiments.practice:PracticeProvider",
    "anthropic": "experiments.providers.anthropic:AnthropicProvider",
    "claude-cli": "experiments.providers.claude_cli:ClaudeCliProvider",
    "ollama": "experiments.providers.ollama:OllamaProvider",
    "openai": "experiments.providers.openai:OpenAIProvider",
    "openai-responses": "experiments.providers.openai:ResponsesProvider",
}
SPEC = re.compile(r"([a-z-]+)(?:@([a-z0-9][a-z0-9_-]{0,29}))?:([\w@/~][\w@/.:+\[\]-]{0,179})", re.ASCII)
LONGEST_SPEC = 200


def check_spec(spec: str) -> None:
    _parse(spec)
    call_timeout()


def open_provider(spec: str, billing: Billing = LIST_PRICES) -> Provider:
    """Opens no connection: that waits for the first call."""
    kind, server, model = _parse(spec)
    provider: type[Provider] = pkgutil.resolve_name(PROVIDERS[kind])
    return provider(model, server, billing.prices.get(spec), billing.flex)


def check_request(spec: str, *requests: Request) -> None:
    """Refuse by name whatever the model can't be sent. Makes no call."""
    provider = open_provider(spec)
    try:
        for request in requests:
            provider.check(request)
    except Unsendable as error:
        raise InputError(f"{spec} can't take {error}") from None


def is_simulated(spec: str) -> bool:
    return spec == PRACTICE


def default_concurrency(spec: str) -> int:
    return open_provider(spec).concurrency


def address_of(spec: str) -> str:
    """A digest of where this process would send the model's calls."""
    return digest(open_provider(spec).address)


def account_of(spec: str) -> str:
    """A digest of that address, and of the key and client that this process would use."""
    return open_provider(spec).account


def price(spec: str, input_tokens: int, output_tokens: int, *, billing: Billing = LIST_PRICES) -> float | None:
    """Undiscounted dollars for that many tokens, or None where the price is unknown. Totals are welcome."""
    return open_provider(spec, billing).price(input_tokens, output_tokens)


def _parse(spec: str) -> tuple[str, str, str]:
    if spec == PRACTICE:
        return PRACTICE, "", ""
    found = SPEC.fullmatch(spec)
    if not found or found[1] == PRACTICE or found[1] not in PROVIDERS or len(spec) > LONGEST_SPEC:
        kinds = ", ".join(f"{kind}:MODEL" for kind in PROVIDERS if kind != PRACTICE)
        raise InputError(
            f"{spec[:LONGEST_SPEC]!r} doesn't name a model. Write {kinds} or practice. "
            "To use a second server, put its name after the provider in lower case, as in openai@local:MODEL.",
            field="model",
        )
    return found[1], found[2] or "", found[3]
