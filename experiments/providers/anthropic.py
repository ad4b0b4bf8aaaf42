"""`anthropic:MODEL`: the Messages API."""

from experiments.providers.base import Request
from experiments.providers.claude_messages import finish_of, usage_of
from experiments.providers.http import Completion, HttpProvider, Json

HIGHEST_TEMPERATURE = 1.0


class AnthropicProvider(HttpProvider):
    path = "/v1/messages"
    headers = {"anthropic-version": "2023-06-01"}

    def write(self, request: Request) -> Json:
        messages = [{"role": "user", "content": request.user}]
        body: Json = {"model": self.model, "messages": messages, "max_tokens": request.max_tokens}
        if request.system.strip():
            body["system"] = request.system
        if request.temperature is not None and "temperature" not in self.unsupported:
            body["temperature"] = min(request.temperature, HIGHEST_TEMPERATURE)
        return body

    def read(self, answer: Json) -> Completion:
        text = "".join(block["text"] for block in answer["content"] if block["type"] == "text")
        return Completion(text, finish_of(answer), usage_of(answer))
