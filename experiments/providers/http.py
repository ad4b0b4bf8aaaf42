"""What the providers that speak JSON over HTTP share: the connection, the timeout, errors and the bill."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from experiments.providers import prices
from experiments.providers.base import Finish, Outage, Reply, Request
from experiments.providers.environment import CALL_TIMEOUT, Endpoint, call_timeout
from experiments.providers.failures import failure
from experiments.providers.usage import Usage, most_tokens

Json = dict[str, Any]
LARGEST_BODY = 16 * 2**20
CONNECT_TIMEOUT = 15
UNSUPPORTED = re.compile(r"unsupported|not support|deprecated|unrecognized|not permitted|unknown", re.IGNORECASE)
# For an error that comes with status 200 and names no status of its own.
STATUS_OF_ERROR = {
    "rate_limit": 429,
    "insufficient_quota": 429,
    "authentication": 401,
    "not_found": 404,
    "invalid": 400,
}


@dataclass(frozen=True)
class Completion:
    text: str
    finish: Finish
    usage: Usage


class HttpProvider(ABC):
    path: str
    headers: Mapping[str, str] = {}
    default_timeout = CALL_TIMEOUT

    def __init__(self, model: str, endpoint: Endpoint) -> None:
        self.model = model
        self.endpoint = endpoint
        # Parameters that this model turned out not to take.
        self.unsupported: set[str] = set()
        self._url = f"{endpoint.url}{self.path}?{endpoint.query}".removesuffix("?")
        # Given with each call: aiohttp would show a session's headers to the proxy as well.
        self._headers = {"Content-Type": "application/json", **self.headers, **endpoint.headers}
        self._timeout = call_timeout(self.default_timeout)
        self._session: aiohttp.ClientSession | None = None

    @abstractmethod
    def write(self, request: Request) -> Json:
        """The request's body, without the `unsupported` parameters."""

    @abstractmethod
    def read(self, answer: Json) -> Completion:
        """May trip over an answer of the wrong shape, which is then an outage."""

    def cost(self, model: str, usage: Usage) -> float | None:
        return prices.cost(model, self.endpoint.url, usage)

    def worst_cost(self, request: Request) -> float | None:
        return self.cost(self.model, most_tokens(request))

    async def complete(self, request: Request) -> Reply:
        if fault := self.endpoint.fault:
            raise Outage(fault.kind, str(fault))
        body = self.write(request)
        response, text = await self._post(body)
        answer = _json_object(text)
        if response.status == 200 and not _error_in(answer):
            return self._reply(request, answer, text)
        message = _describe(response.status, answer, text)
        if response.status in (400, 422) and UNSUPPORTED.search(message):
            # Newer models keep dropping parameters, and say so for free. Other calls may have learnt it meanwhile.
            self.unsupported |= {name for name in ("temperature", "max_tokens") if name in message}
            if self.write(request).keys() != body.keys():
                return await self.complete(request)
        status = _inner_status(_error_in(answer)) if response.status == 200 else response.status
        headers = {name.lower(): value for name, value in response.headers.items()}
        raise failure(
            f"{self.endpoint.url} answered {response.status}", self.endpoint, request, status, message, headers
        )

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    def _open(self) -> aiohttp.ClientSession:
        address = urlsplit(self._url)
        is_direct = address.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(address.netloc)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=self._timeout, sock_connect=CONNECT_TIMEOUT),
            # Looked up once: `trust_env` does it for each call, in a thread.
            proxy=None if is_direct else getproxies().get(address.scheme),
        )

    async def _post(self, body: Json) -> tuple[aiohttp.ClientResponse, str]:
        self._session = self._session or self._open()
        url = self.endpoint.url
        data, received = json.dumps(body).encode(), bytearray()
        try:
            # A redirect would carry the key and the prompt to an address that nobody chose.
            async with self._session.post(
                self._url, data=data, headers=self._headers, allow_redirects=False
            ) as response:
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > LARGEST_BODY:
                        raise Outage("connection", f"{url} sent more than {LARGEST_BODY // 2**20} MB.")
        except TimeoutError:
            raise Outage("connection", f"{url} didn't answer in time (KIBITZER_MODEL_TIMEOUT).") from None
        except (aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
            # Their texts hold the proxy's address, password and all.
            raise Outage("connection", f"Can't reach {url}: {type(error).__name__}.") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Outage("connection", f"No reply from {url}: {self.endpoint.quote(str(error))}") from None
        return response, received.decode(errors="replace")

    def _reply(self, request: Request, answer: Json, raw: str) -> Reply:
        try:
            completion = self.read(answer)
            text = self.endpoint.clean(completion.text)
        except (LookupError, TypeError, AttributeError, ValueError):
            what = self.endpoint.quote(_describe(200, answer, raw))
            raise Outage("connection", f"{self.endpoint.url} sent something other than a reply: {what}") from None
        model = self.endpoint.clean(str(answer.get("model") or self.model))[:200]
        usage = completion.usage.completed(request, text)
        cost = self.cost(model, usage)
        if cost is None:
            cost = self.cost(self.model, usage)
        return Reply(text, model, usage.input_tokens, usage.output_tokens, cost, completion.finish)


def chat_messages(request: Request) -> list[Json]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    return [*system, {"role": "user", "content": request.user}]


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
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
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
            code = error.get("details") or error.get("code") or error.get("type")
            return f"{message} ({code})" if code else message
        case str(message):
            return message
    return text or "an empty body"
