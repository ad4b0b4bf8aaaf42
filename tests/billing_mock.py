"""A mock model that keeps a bill by the vendors' documented rules, with prices of its own.

Anthropic caches a prompt up to a `cache_control` mark. OpenAI from GPT-5.6 caches up to each explicit breakpoint and,
unless the mode is explicit, up to the end of the prompt. A write costs 1.25 times the input price and a read a tenth.
An entry exists only once the reply that wrote it has come. OpenAI's flex tier halves everything.
"""

import json
import time

from tests.mock_model import MockModel, Tokens

PRICES = {
    "claude-sonnet-4-6": (3, 15),
    "gpt-6-sol": (2, 10),
    "claude-haiku-4-5": (1, 5),
}  # Dollars per million tokens, in and out.
SHORTEST_ENTRY = 1024
WRITE, READ = 1.25, 0.1


class BillingModel(MockModel):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.bill = self.undiscounted = 0.0
        self._entries = {}  # prefix → when it can first be read

    def tokens(self, body, said):
        text, ends = "", []
        for block in _blocks(body):
            text += block.get("text") or json.dumps({key: block[key] for key in block if key != "cache_control"})
            if "cache_control" in block or "prompt_cache_breakpoint" in block:
                ends.append(len(text))
        if body["model"].startswith("gpt") and body.get("prompt_cache_options", {}).get("mode") != "explicit":
            ends.append(len(text))
        prefixes, now = [text[:end] for end in ends if end // 4 >= SHORTEST_ENTRY], time.monotonic()
        read = max((len(prefix) // 4 for prefix in prefixes if self._entries.get(prefix, now + 1) <= now), default=0)
        written = max((len(prefix) // 4 for prefix in prefixes), default=0) - read
        for prefix in prefixes:
            self._entries.setdefault(prefix, now + self.delay)

        tokens = Tokens(len(text) // 4 + 1, super().tokens(body, said).written, read, written)
        price_in, price_out = PRICES[body["model"]]
        discounted = tokens.sent - read - written + READ * read + WRITE * written
        tier = 0.5 if body.get("service_tier") == "flex" else 1
        self.bill += tier * (discounted * price_in + tokens.written * price_out) / 1e6
        self.undiscounted += (tokens.sent * price_in + tokens.written * price_out) / 1e6
        return tokens


def _blocks(body):
    yield from body.get("tools", ())
    messages = body.get("messages") or body["input"]
    for content in (body.get("system", ()), *(message.get("content") or [message] for message in messages)):
        yield from [{"text": content}] if isinstance(content, str) else content
