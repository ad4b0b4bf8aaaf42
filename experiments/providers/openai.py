"""`openai:MODEL`: any server that speaks chat completions."""

import re
from dataclasses import replace

from experiments.providers.base import Finish, Request
from experiments.providers.environment import Endpoint
from experiments.providers.http import Completion, HttpProvider, Json, chat_messages
from experiments.providers.usage import Usage, count

REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")
# Hidden reasoning counts against the reply's limit. Without room for it the reply is empty, and would score as wrong.
REASONING_TOKENS = 25_000
FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class OpenAIProvider(HttpProvider):
    path = "/chat/completions"

    def __init__(self, model: str, endpoint: Endpoint) -> None:
        super().__init__(model, endpoint)
        self._reasoning_tokens = REASONING_TOKENS if REASONING_MODEL.match(model) else 0
        if self._reasoning_tokens:
            self.unsupported |= {"max_tokens", "temperature"}

    def worst_cost(self, request: Request) -> float | None:
        return super().worst_cost(replace(request, max_tokens=request.max_tokens + self._reasoning_tokens))

    def write(self, request: Request) -> Json:
        # The older name comes first: some servers ignore the newer one, and would write without a limit.
        limit = "max_completion_tokens" if "max_tokens" in self.unsupported else "max_tokens"
        body = {
            "model": self.model,
            "messages": chat_messages(request),
            limit: request.max_tokens + self._reasoning_tokens,
        }
        if request.temperature is not None and "temperature" not in self.unsupported:
            body["temperature"] = request.temperature
        return body

    def read(self, answer: Json) -> Completion:
        choice = answer["choices"][0]
        message, reason = choice["message"], choice.get("finish_reason")
        if reason in BROKEN_OFF:
            raise ValueError(reason)
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        finish = "refusal" if message.get("refusal") else FINISHES.get(reason, "stop")
        return Completion(text, finish, _usage(answer.get("usage")))


def _usage(usage: object) -> Usage:
    prompt = count(usage, "prompt_tokens")
    # Some servers bill reasoning tokens but show them only in the total.
    beyond_prompt = count(usage, "total_tokens") - prompt if prompt else 0
    return Usage(
        prompt,
        max(count(usage, "completion_tokens"), beyond_prompt),
        count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
        count(usage, "prompt_tokens_details", "cache_write_tokens"),
    )
