"""A model on loopback that speaks OpenAI's, Anthropic's and Ollama's shapes, and fails on request.

    with MockModel(lambda body: QUOTA if "chunk" in prompt_of(body) else "42") as mock:
        subprocess.run([...], env=os.environ | mock.env)

As a script, `python -m tests.mock_model --delay 0.2` prints its address and serves until it is stopped.
"""

import argparse
import asyncio
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

KEY = "sk-mock-0123456789abcdef"


@dataclass(frozen=True)
class Fault:
    """An answer sent as it is. `body` is text, or else data to send as JSON."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Stopped:
    """A reply that ends for another reason than being complete, in the vendor's word for it."""

    text: str
    reason: str


def error(status, kind, message, headers=None):
    return Fault(status, {"type": "error", "error": {"type": kind, "message": message}}, headers or {})


def throttled(retry_after=1):
    return error(429, "rate_limit_error", "Too many requests.", {"Retry-After": str(retry_after)})


QUOTA = error(429, "insufficient_quota", "You exceeded your current quota.")
BAD_KEY = error(401, "authentication_error", "Incorrect API key provided.")
UNKNOWN_MODEL = error(404, "not_found_error", "The model does not exist.")
SERVER_ERROR = error(500, "api_error", "Internal server error.")
HTML = Fault(200, "<html><body>Sign in to this network</body></html>", {"Content-Type": "text/html"})
HANG = Fault(0, "hang")
CUT_OFF = Fault(0, "cut off")


def prompt_of(body):
    """The system and user text of a request in any of the shapes."""
    parts = [body.get("system") or "", *(message["content"] for message in body["messages"])]
    texts = [part if isinstance(part, str) else "\n".join(block.get("text", "") for block in part) for part in parts]
    return "\n".join(filter(None, texts))


class MockModel:
    def __init__(self, reply=lambda body: "ok", delay=0.0, port=0, record=True):
        self.reply = reply
        self.delay = delay
        self.port = port
        self.record = record
        self.requests = []
        self.headers = []
        self.count = self.in_flight = self.peak = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OLLAMA_HOST": self.url,
        }

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._start())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_get("/stats", self._stats)
        for path in SHAPES:
            app.router.add_post(path, self._answer)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start()
        self.port = self._runner.addresses[0][1]

    async def _stats(self, _):
        return web.json_response({"requests": self.count, "peak": self.peak})

    async def _answer(self, request):
        body = json.loads(await request.read())
        if self.record:
            self.requests.append(body)
            self.headers.append(request.headers)
        self.count += 1
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            reply = self.reply(body)
            if self.delay:
                await asyncio.sleep(self.delay)
            if isinstance(reply, Fault):
                return await _fail(request, reply)
            text, reason = (reply.text, reply.reason) if isinstance(reply, Stopped) else (reply, None)
            return SHAPES[request.path](body, text, reason, len(prompt_of(body)) // 4 + 1, len(text) // 4 + 1)
        finally:
            self.in_flight -= 1


async def _fail(request, fault):
    if fault is HANG:
        await asyncio.Event().wait()
    if fault is CUT_OFF:
        response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": "500"})
        await response.prepare(request)
        await response.write(b'{"choices": [{"message": {"content": "half a')
        request.transport.close()
        return response
    text = fault.body if isinstance(fault.body, str) else json.dumps(fault.body)
    return web.Response(status=fault.status, text=text, headers={"Content-Type": "application/json", **fault.headers})


def _openai(body, text, reason, tokens_in, tokens_out):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason or "stop"}
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
    head = {"id": "chatcmpl-mock", "object": "chat.completion", "created": 0, "model": body["model"]}
    return web.json_response({**head, "choices": [choice], "usage": usage})


def _anthropic(body, text, reason, tokens_in, tokens_out):
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
    head = {"id": "msg_mock", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    end = {"stop_reason": reason or "end_turn", "stop_sequence": None}
    if not body.get("stream"):
        return web.json_response({**head, **end, "content": [{"type": "text", "text": text}]})
    events = {
        "message_start": {"message": {**head, "content": [], "stop_reason": None}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": text}},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": end, "usage": usage},
        "message_stop": {},
    }
    stream = "".join(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in events.items())
    return web.Response(text=stream, content_type="text/event-stream")


def _ollama(body, text, reason, tokens_in, tokens_out):
    end = {"done": True, "done_reason": reason or "stop", "prompt_eval_count": tokens_in, "eval_count": tokens_out}
    return web.json_response({"model": body["model"], "message": {"role": "assistant", "content": text}, **end})


SHAPES = {"/v1/chat/completions": _openai, "/v1/messages": _anthropic, "/api/chat": _ollama}


def main():
    parser = argparse.ArgumentParser(description="Serve a mock model on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.0)
    parser.add_argument("--text", default="ok")
    options = parser.parse_args()
    with MockModel(lambda body: options.text, options.delay, options.port, record=False) as mock:
        print(mock.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
