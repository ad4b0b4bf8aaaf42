"""What the providers that speak JSON over HTTP share: sending, reading a stream, and learning from a refusal."""

import json
import re
from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from experiments.errors import InputError
from experiments.providers.base import ANSWER_ROOM, Json, Origin, Outage, Request
from experiments.providers.failures import TOO_LONG, failure
from experiments.providers.provider import Completion, Provider

if TYPE_CHECKING:
    from experiments.providers.connection import Connection

LONGEST_UNSTREAMED = 8192  # Tokens. Networks drop a connection that stays silent for as long as more would take.
TOKENS_IN_A_TIMEOUT = 21_333  # What Anthropic's SDK expects a model to write in ten minutes.
ABOUT_THE_LIMIT = re.compile(r"max_?(completion_?|output_?|new_?)?tokens|request too large", re.IGNORECASE)
GIST = 300  # Characters. Further on, an error may be quoting the prompt.
STREAM = re.compile(r"\s*(event|data|id|retry|):")
EVENT = re.compile(r"^data: ?(\{.*)", re.MULTILINE)
# For an error that comes with status 200 and names no status of its own.
STATUS_OF_ERROR = {
    "rate_limit": 429,
    "insufficient_quota": 429,
    "authentication": 401,
    "not_found": 404,
    "invalid": 400,
    "policy": 400,
}


class HttpProvider(Provider):
    headers: ClassVar[dict[str, str]] = {}
    # Fields that Kibitzer adds of its own accord, mostly to save money or time. A server may do without them.
    extras: ClassVar[tuple[str, ...]] = ()
    refused: frozenset[str] = frozenset()
    _connection: "Connection | None" = None

    @abstractmethod
    def translate(self, request: Request) -> tuple[str, Json]:
        """The path and the body, without the `refused` fields."""

    @abstractmethod
    def read(self, answer: Json) -> Completion:
        """May trip over an answer of the wrong shape, which is then an outage."""

    def assemble(self, events: list[Json]) -> Json:
        """The answer that a stream adds up to. May trip over one that stops short."""
        raise ValueError("No stream was asked for.")

    def learn(self, refusal: str) -> None:
        """Take note of what a refusal says about how to ask."""
        self.refused |= {name for name in self.extras if re.search(rf"\b{name}\b", refusal)}

    def settings(self, request: Request) -> Json:
        if request.preferred_temperature is None or "temperature" in self.refused:
            return request.settings
        return {"temperature": request.preferred_temperature} | request.settings

    def streams(self, request: Request) -> bool:
        return request.limit > LONGEST_UNSTREAMED and "stream" not in self.refused

    async def send(self, request: Request, origin: Origin) -> Completion:
        if fault := self.endpoint.fault:
            raise Outage(fault.kind, str(fault))
        if self._connection is None:
            from experiments.providers.connection import Connection

            self._connection = Connection(self.endpoint, self.headers)
        path, body = self.translate(request)
        total = self.timeout * max(1, request.limit / TOKENS_IN_A_TIMEOUT)
        response, text = await self._connection.post(path, body, self.timeout, total)
        events = [_json_object(event) for event in EVENT.findall(text)] if STREAM.match(text) else None
        answer = _json_object(text) if events is None else next(filter(_error_in, events), {})
        if response.status == 200 and not _error_in(answer):
            try:
                return self.read(answer if events is None else self.assemble(events))
            except (LookupError, TypeError, AttributeError, ValueError, InputError):
                what = self.endpoint.quote(_describe(200, answer, text)) if events is None else "a broken stream"
                broken = f"{self.address} sent something other than a reply: {what}"
                raise Outage("connection", broken, maybe_billed=True) from None

        message = _describe(response.status, answer, text)
        if 400 <= response.status < 500 and (again := self._mended(request, (path, body), response.status, message)):
            return await self.send(again, origin)
        status = _inner_status(_error_in(answer)) if response.status == 200 else response.status
        headers = {name.lower(): value for name, value in response.headers.items()}
        error = failure(f"{self.address} answered {response.status}", self.endpoint, request, status, message, headers)
        error.maybe_billed |= response.status == 200
        raise error

    async def close(self) -> None:
        if self._connection is not None:
            await self._connection.close()
            self._connection = None

    def _mended(self, request: Request, sent: tuple[str, Json], status: int, refusal: str) -> Request | None:
        """The request to send again, where the server refused something that no person chose. Refusals are free."""
        if status in (400, 404, 422):
            self.learn(refusal[:GIST])
            # Other calls may have learnt it meanwhile.
            if self.translate(request) != sent:
                return request
        # Throttling and spent credit also speak of lengths, but an outage must not cost a reply its room.
        never_fits = status in (400, 413, 422) or "Request too large" in refusal
        if request.chosen_limit or request.room <= ANSWER_ROOM or not never_fits:
            return None
        smaller = replace(request, room=max(ANSWER_ROOM, request.room // 2))
        if TOO_LONG.search(refusal):
            return smaller
        if ABOUT_THE_LIMIT.search(refusal):
            self.most_room = min(self.most_room, smaller.room)
            return smaller
        return None


def _json_object(text: str) -> Json:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    match value:
        case dict():
            return value
        case [dict() as only]:  # Gemini wraps its errors in a list.
            return only
    return {}


def _error_in(answer: Json) -> object:
    match answer:
        case {"error": error} | {"response": {"error": error}} | {"choices": [{"error": error}, *_]} if error:
            return error
        case {"type": "error"}:
            return answer
    return None


def _inner_status(error: object) -> int:
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return next((status for name, status in STATUS_OF_ERROR.items() if name in str(error)), 500)


def _describe(status: int, answer: Json, text: str) -> str:
    if 300 <= status < 400:
        return "a redirect, which is never followed. Set the final address in the environment."
    if text.lstrip().startswith("<"):
        return "a web page"
    match _error_in(answer) or answer:
        case {"message": str(message), **error}:
            code = error.get("details") or error.get("metadata") or error.get("code") or error.get("type")
            notes = ", ".join(str(note) for note in (code, error.get("param")) if note)
            return f"{message} ({notes})" if notes else message
        case str(message):
            return message
    return text or "an empty body"
