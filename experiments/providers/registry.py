"""From a model's spec, such as `openai:gpt-5`, to its provider and the facts about it."""

import re
import shutil

from experiments.digest import digest
from experiments.errors import InputError
from experiments.providers import prices
from experiments.providers.base import Provider
from experiments.providers.environment import Endpoint, call_timeout, read_endpoint

PRACTICE = "practice"
# A `claude` process is heavy, and Ollama answers one request at a time unless told otherwise.
CONCURRENCY = {PRACTICE: 32, "claude-cli": 4, "anthropic": 16, "openai": 16, "ollama": 1}
MODEL_NAME = re.compile(r"[\w@/][\w@/.:+\[\]-]{0,179}", re.ASCII)


def check_spec(spec: str) -> None:
    kind, _, model = spec.partition(":")
    if spec != PRACTICE and (kind == PRACTICE or kind not in CONCURRENCY or not MODEL_NAME.fullmatch(model)):
        raise InputError(
            f"{spec[:200]!r} doesn't name a model. "
            "Write practice, claude-cli:MODEL, anthropic:MODEL, openai:MODEL or ollama:MODEL."
        )
    call_timeout()


def open_provider(spec: str) -> Provider:
    check_spec(spec)
    kind, _, model = spec.partition(":")
    match kind:
        case "openai":
            from experiments.providers.openai import OpenAIProvider

            return OpenAIProvider(model, read_endpoint(kind))
        case "anthropic":
            from experiments.providers.anthropic import AnthropicProvider

            return AnthropicProvider(model, read_endpoint(kind))
        case "ollama":
            from experiments.providers.ollama import OllamaProvider

            return OllamaProvider(model, read_endpoint(kind))
        case "claude-cli":
            from experiments.providers.claude_cli import ClaudeCliProvider

            return ClaudeCliProvider(model, _endpoint(kind))
        case _:
            from experiments.practice import PracticeProvider

            return PracticeProvider()


def is_simulated(spec: str) -> bool:
    return spec == PRACTICE


def default_concurrency(spec: str) -> int:
    return CONCURRENCY[spec.partition(":")[0]]


def address_of(spec: str) -> str:
    """A digest of where this process would send the model's calls."""
    return digest(PRACTICE if is_simulated(spec) else _endpoint(spec.partition(":")[0]).url)


def account_of(spec: str) -> str:
    """A digest of that address, and of the key and client that this process would use. It gives no key away."""
    if is_simulated(spec):
        return digest(PRACTICE)
    kind = spec.partition(":")[0]
    has_client = kind == "claude-cli" and shutil.which("claude") is not None
    return digest([address_of(spec), _endpoint(kind).headers, _endpoint(kind).secrets, has_client])


def price(spec: str, input_tokens: int, output_tokens: int) -> float | None:
    """Dollars for that many tokens, or None where the price is unknown. Totals over many calls are welcome."""
    kind, _, model = spec.partition(":")
    if kind in (PRACTICE, "ollama"):
        return 0.0
    if kind == "claude-cli":
        model = prices.expand_claude_alias(model)
    return prices.estimate(model, _endpoint(kind).url, input_tokens, output_tokens)


def _endpoint(kind: str) -> Endpoint:
    return read_endpoint("anthropic" if kind == "claude-cli" else kind)
