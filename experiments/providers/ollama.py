"""`ollama:MODEL`, by Ollama's own API: its chat-completions one silently cuts a long prompt to the default context."""

from experiments.providers.base import Json, Message, Request, Unsendable
from experiments.providers.environment import Variables
from experiments.providers.http import HttpProvider
from experiments.providers.messages import inline_image, read_tool_call, refuse_names, write_tool
from experiments.providers.provider import THINKING_ROOM, Completion
from experiments.providers.usage import Usage, count, likely_input_tokens

# Ollama ignores a field that it doesn't know, so only these are sent.
FIELDS = ("think", "format", "keep_alive", "logprobs", "top_logprobs")
OPTIONS = (
    *("temperature", "seed", "stop", "top_k", "top_p", "min_p", "typical_p", "repeat_last_n", "repeat_penalty"),
    *("presence_penalty", "frequency_penalty", "num_keep", "num_ctx", "num_batch", "num_gpu", "main_gpu"),
    *("num_thread", "use_mmap"),
)
CONTEXT_MARGIN = 2  # Code and other languages than English take more tokens than is likely.


class OllamaProvider(HttpProvider):
    variables = Variables(
        "OLLAMA_HOST", "http://127.0.0.1:11434", {"OLLAMA_API_KEY": "Authorization"}, "OLLAMA_CUSTOM_HEADERS", 11434
    )
    concurrency = 1  # It answers one request at a time unless told otherwise.
    default_timeout = 3600.0  # Without a GPU, just reading a long prompt takes many minutes.
    is_free = True
    most_room = THINKING_ROOM  # The context, and so the memory, grows with the room.
    # Each change of the context's size reloads the model, so it only grows, and by doubling.
    _context = 8192

    def translate(self, request: Request) -> tuple[str, Json]:
        refuse_names(request)
        while self._context < CONTEXT_MARGIN * likely_input_tokens(request) + request.limit:
            self._context *= 2
        called = {call.id: call.name for message in request.messages for call in message.tool_calls}
        body: Json = {
            "model": self.model,
            "messages": [_message(message, called) for message in request.messages],
            "options": {"num_predict": request.limit, "num_ctx": self._context},
            **{"stream": False, "truncate": False, "shift": False},
        }
        if any(tool.strict for tool in request.tools):
            raise Unsendable("a tool that is 'strict'. Remove that key from the tool.")
        if request.tools:
            body["tools"] = [{"type": "function", "function": write_tool(tool)} for tool in request.tools]
        for name, value in self.settings(request).items():
            match name, value:
                case "stop", str():
                    body["options"]["stop"] = [value]
                case _ if name in OPTIONS:
                    body["options"][name] = value
                case _ if name in FIELDS:
                    body[name] = value
                case "reasoning_effort", _:
                    body["think"] = value != "none" and value
                case "response_format", {"type": "json_schema", "json_schema": {"schema": schema}}:
                    body["format"] = schema
                case "response_format", {"type": "json_object"}:
                    body["format"] = "json"
                case ("response_format", {"type": "text"}) | ("tool_choice", "auto") | ("parallel_tool_calls", True):
                    pass  # It is what Ollama does anyway.
                case _:
                    raise Unsendable(f"the option {name!r} as it is written: Ollama would ignore it.")
        return "/api/chat", body

    def read(self, answer: Json) -> Completion:
        if not answer["done"]:
            raise ValueError("The model stopped before its reply was done.")
        message = answer["message"]
        return Completion(
            message["content"],
            "length" if answer.get("done_reason") == "length" else "stop",
            Usage(count(answer, "prompt_eval_count"), count(answer, "eval_count")),
            answer.get("model") or "",
            message.get("thinking") or "",
            tuple(map(read_tool_call, message.get("tool_calls") or ())),
        )


def _message(message: Message, called: dict[str, str]) -> Json:
    written: Json = {"role": message.role, "content": message.text}
    for image in message.images:
        if not (inline := inline_image(image)) or image.detail not in ("", "auto"):
            raise Unsendable("an image by its web address, or with a 'detail'. Give it as data:image/png;base64,…")
        written.setdefault("images", []).append(inline[1])
    if message.tool_calls:
        written["tool_calls"] = [
            {"function": {"name": call.name, "arguments": call.arguments}} for call in message.tool_calls
        ]
    if message.tool_call_id in called:
        written["tool_name"] = called[message.tool_call_id]
    return written
