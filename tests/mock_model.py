"""A model on loopback that speaks OpenAI's, Anthropic's and Ollama's shapes, and fails on request.

    with MockModel(lambda body: QUOTA if "chunk" in prompt_of(body) else "42") as mock:
        subprocess.run([...], env=os.environ | mock.env)

As a script, `python -m tests.mock_model --delay 0.2` prints its address and serves until it is stopped.
"""

import argparse
import asyncio
import json
import threading
from dataclasses import dataclass, field, replace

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


@dataclass(frozen=True)
class Said:
    """A reply with more than text. It is cut off if its thinking doesn't fit the request's limit."""

    text: str = ""
    calls: tuple = ()  # Each a tool's name and its arguments.
    reasoning: str = ""
    thinking_tokens: int = 0
    reason: str | None = None


@dataclass(frozen=True)
class Tokens:
    sent: int  # The cached ones included.
    written: int
    cache_read: int = 0
    cache_write: int = 0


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
    messages = body.get("messages") or body["input"]
    parts = [body.get("system") or "", *(message.get("content") or "" for message in messages)]
    texts = [part if isinstance(part, str) else "\n".join(block.get("text", "") for block in part) for part in parts]
    return "\n".join(filter(None, texts))


def limit_of(body):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next((body[name] for name in names if name in body), None) or body.get("options", {}).get("num_predict")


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

    def tokens(self, body, said):
        return Tokens(len(prompt_of(body)) // 4 + 1, max(1, said.thinking_tokens) + len(said.text) // 4)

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
            said = None if isinstance(reply, Fault) else _said(reply, body, request.path)
            tokens = said and self.tokens(body, said)
            if self.delay:
                await asyncio.sleep(self.delay)
            if said is None:
                return await _fail(request, reply)
            return SHAPES[request.path](body, said, tokens)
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


def _said(reply, body, path):
    if not isinstance(reply, Said):
        return Said(reply.text, reason=reply.reason) if isinstance(reply, Stopped) else Said(reply)
    if reply.thinking_tokens < limit_of(body):
        return reply
    reason = "max_tokens" if path == "/v1/messages" else "length"
    return replace(reply, text="", calls=(), thinking_tokens=limit_of(body), reason=reason)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _stream(events, end=""):
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    text = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
    return web.Response(text=text + end, content_type="text/event-stream")


def _openai(body, said, tokens):
    usage = {
        "prompt_tokens": tokens.sent,
        "completion_tokens": tokens.written,
        "total_tokens": tokens.sent + tokens.written,
    }
    usage["prompt_tokens_details"] = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    head = {"id": "chatcmpl-mock", "object": "chat.completion", "created": 0, "model": body["model"]}
    head["service_tier"] = body.get("service_tier", "default")
    calls = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(said.calls)
    ]
    opening = {"role": "assistant"} | ({"reasoning_content": said.reasoning} if said.reasoning else {})
    end = {"index": 0, "finish_reason": said.reason or ("tool_calls" if calls else "stop")}
    if not body.get("stream"):
        message = opening | {"content": said.text} | ({"tool_calls": calls} if calls else {})
        return web.json_response({**head, "choices": [{**end, "message": message}], "usage": usage})
    deltas = [opening, *({"content": half} for half in _halves(said.text))]
    for n, call in enumerate(calls):
        first, second = _halves(call["function"]["arguments"])
        pieces = [call | {"function": call["function"] | {"arguments": first}}, {"function": {"arguments": second}}]
        deltas += [{"tool_calls": [{"index": n, **piece}]} for piece in pieces]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{**end, "delta": {}}]})
    if body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return _stream([head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks], "data: [DONE]\n\n")


def _responses(body, said, tokens):
    text = {"type": "output_text", "text": said.text, "annotations": []}
    output = [
        {"type": "reasoning", "id": "rs_mock", "summary": [{"type": "summary_text", "text": said.reasoning}]},
        {"type": "message", "id": "msg_mock", "role": "assistant", "status": "completed", "content": [text]},
        *(
            {
                "type": "function_call",
                "id": f"fc_{n}",
                "call_id": f"call_{n}",
                "name": name,
                "arguments": json.dumps(given),
            }
            for n, (name, given) in enumerate(said.calls)
        ),
    ]
    usage = {"input_tokens": tokens.sent, "output_tokens": tokens.written, "total_tokens": tokens.sent + tokens.written}
    usage["input_tokens_details"] = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
    usage["output_tokens_details"] = {"reasoning_tokens": said.thinking_tokens}
    status = "incomplete" if said.reason else "completed"
    reason = {"reason": said.reason.replace("length", "max_output_tokens")} if said.reason else None
    head = {"id": "resp_mock", "object": "response", "created_at": 0, "model": body["model"], "error": None}
    head["service_tier"] = body.get("service_tier", "default")
    answer = head | {"status": status, "incomplete_details": reason, "output": output, "usage": usage}
    if not body.get("stream"):
        return web.json_response(answer)
    begun = {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    return _stream([begun, {"type": f"response.{status}", "response": answer}])


def _anthropic(body, said, tokens):
    usage = {"input_tokens": tokens.sent - tokens.cache_read - tokens.cache_write, "output_tokens": tokens.written}
    usage |= {"cache_read_input_tokens": tokens.cache_read, "cache_creation_input_tokens": tokens.cache_write}
    head = {"id": "msg_mock", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    end = {"stop_reason": said.reason or ("tool_use" if said.calls else "end_turn"), "stop_sequence": None}
    blocks = [
        *([{"type": "thinking", "thinking": said.reasoning, "signature": "mock"}] if said.reasoning else []),
        {"type": "text", "text": said.text},
        *(
            {"type": "tool_use", "id": f"call_{n}", "name": name, "input": given}
            for n, (name, given) in enumerate(said.calls)
        ),
    ]
    if not body.get("stream"):
        return web.json_response({**head, **end, "content": blocks})
    begun = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(blocks):
        kind = block["type"]
        if kind == "tool_use":
            empty, piece, whole = {"input": {}}, "partial_json", json.dumps(block["input"])
        else:
            empty, piece, whole = {kind: ""}, kind, block[kind]
        deltas = [{"type": f"{kind}_delta".replace("tool_use", "input_json"), piece: half} for half in _halves(whole)]
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events += [
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": tokens.written}},
        {"type": "message_stop"},
    ]
    return _stream(events)


def _ollama(body, said, tokens):
    end = {
        "done": True,
        "done_reason": said.reason or "stop",
        "prompt_eval_count": tokens.sent,
        "eval_count": tokens.written,
    }
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in said.calls]
    message = {"role": "assistant", "content": said.text, "thinking": said.reasoning, "tool_calls": calls}
    return web.json_response({"model": body["model"], "message": message, **end})


SHAPES = {
    "/v1/chat/completions": _openai,
    "/v1/responses": _responses,
    "/v1/messages": _anthropic,
    "/api/chat": _ollama,
}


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
