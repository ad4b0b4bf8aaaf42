"""The fields that Anthropic's API and the `claude` client's result have in common."""

from typing import Any

from experiments.providers.base import Finish
from experiments.providers.usage import Usage, count

FINISHES: dict[str, Finish] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}


def finish_of(message: dict[str, Any]) -> Finish:
    return FINISHES.get(str(message.get("stop_reason")), "stop")


def usage_of(message: dict[str, Any]) -> Usage:
    """Unlike OpenAI's, Anthropic's count of input tokens leaves out the cached ones."""
    usage = message.get("usage")
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    return Usage(count(usage, "input_tokens") + read + written, count(usage, "output_tokens"), read, written)
