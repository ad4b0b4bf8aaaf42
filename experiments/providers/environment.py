"""Addresses and keys. They come from the environment alone, so nothing typed into a page can send a key elsewhere."""

import base64
import math
import os
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from experiments.errors import InputError
from experiments.providers.base import Outage
from experiments.text import storable

ADDRESSES = {
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "ollama": ("OLLAMA_HOST", "http://127.0.0.1:11434"),
}
# Variable, header and the value's prefix. The first variable is the one to tell people about.
KEYS = {
    "openai": [("OPENAI_API_KEY", "Authorization", "Bearer ")],
    "anthropic": [("ANTHROPIC_API_KEY", "x-api-key", ""), ("ANTHROPIC_AUTH_TOKEN", "Authorization", "Bearer ")],
    "ollama": [("OLLAMA_API_KEY", "Authorization", "Bearer ")],
}
ACCOUNTS = {"openai": {"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"}}
CALL_TIMEOUT = 600.0
# Local servers are given keys like "test" or "not-needed". Blanking those out of replies would change scores.
SHORTEST_SECRET_IN_A_REPLY = 12
SHORTEST_SECRET_IN_AN_ERROR = 4


@dataclass(frozen=True)
class Endpoint:
    url: str = ""  # Without credentials or query, so it can be shown.
    query: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    fault: Outage | None = None  # Why no call can be made.

    def clean(self, text: str, shortest_secret: int = SHORTEST_SECRET_IN_A_REPLY) -> str:
        """Text from the provider as it may be stored: no secrets, and nothing that PostgreSQL refuses."""
        for secret in self.secrets:
            if len(secret) >= shortest_secret:
                text = text.replace(secret, "[hidden]")
        return str(storable(text))

    def quote(self, message: str) -> str:
        """A provider's error as one short, printable line."""
        line = " ".join(self.clean(message, SHORTEST_SECRET_IN_AN_ERROR).split())[:500]
        return "".join(filter(str.isprintable, line))


def read_endpoint(kind: str) -> Endpoint:
    variable, default = ADDRESSES[kind]
    try:
        address = _parse_address(kind, _setting(variable) or default)
    except ValueError:
        return Endpoint(fault=Outage("model", f"{variable} isn't an http or https address."))
    url = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"
    keys = [key for name, _, _ in KEYS[kind] if (key := _setting(name))]
    headers = {header: prefix + _setting(name) for name, header, prefix in KEYS[kind] if _setting(name)}
    headers |= {header: _setting(name) for name, header in ACCOUNTS.get(kind, {}).items() if _setting(name)}
    secrets = [*keys, address.query, *(value for _, value in parse_qsl(address.query))]
    if address.username is not None:
        login = [unquote(address.username), unquote(address.password or "")]
        token = base64.b64encode(":".join(login).encode(errors="replace")).decode()
        headers["Authorization"] = f"Basic {token}"
        secrets += [*login, address.password or "", token]

    fault = None
    key_variable = KEYS[kind][0][0]
    if not all(value.isascii() and value.isprintable() for value in headers.values()):
        fault = Outage("key", f"{key_variable} holds a character that no key has. Copy it again.")
    elif not keys and url == default and kind != "ollama":
        fault = Outage("key", f"{key_variable} isn't set.")
    return Endpoint(url, address.query, headers, tuple(sorted(secrets, key=len, reverse=True)), fault)


def call_timeout(default: float = CALL_TIMEOUT) -> float:
    try:
        seconds = float(_setting("KIBITZER_MODEL_TIMEOUT") or default)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InputError("KIBITZER_MODEL_TIMEOUT must be a number of seconds above 0.")
    return seconds


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _parse_address(kind: str, text: str) -> SplitResult:
    if kind == "ollama" and "://" not in text:  # Ollama's own notation: host, host:port or :port.
        bare = urlsplit(f"http://127.0.0.1{text}" if text.startswith(":") else f"http://{text}")
        return bare if bare.port else bare._replace(netloc=f"{bare.netloc}:11434")
    address = urlsplit(text)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError
    return address
