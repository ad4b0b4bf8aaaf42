"""`ollama:MODEL`, by Ollama's own API: its chat-completions one silently cuts a long prompt to the default context."""

from experiments.providers.base import Request
from experiments.providers.http import Completion, HttpProvider, Json, chat_messages
from experiments.providers.usage import Usage, count, most_tokens

BYTES_PER_TOKEN = 2  # On the safe side, even for code.


class OllamaProvider(HttpProvider):
    path = "/api/chat"
    default_timeout = 3600.0  # Without a GPU, just reading a long prompt takes many minutes.
    # Each change of the context's size reloads the model, so it only grows, and by doubling.
    _context = 8192

    def write(self, request: Request) -> Json:
        while self._context < most_tokens(request).input_tokens / BYTES_PER_TOKEN + request.max_tokens:
            self._context *= 2
        options: Json = {"num_predict": request.max_tokens, "num_ctx": self._context}
        if request.temperature is not None:
            options["temperature"] = request.temperature
        return {
            "model": self.model,
            "messages": chat_messages(request),
            "options": options,
            "stream": False,
            "truncate": False,
            "shift": False,
        }

    def read(self, answer: Json) -> Completion:
        if not answer["done"]:
            raise ValueError("The model stopped before its reply was done.")
        usage = Usage(count(answer, "prompt_eval_count"), count(answer, "eval_count"))
        return Completion(
            answer["message"]["content"], "length" if answer.get("done_reason") == "length" else "stop", usage
        )

    def cost(self, model: str, usage: Usage) -> float | None:
        return 0.0
