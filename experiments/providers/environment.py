"""Addresses and keys. They come from the environment alone, so nothing typed into a page can send a key elsewhere."""

import base64
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from experiments.errors import InputError
from experiments.providers.base import Outage
from experiments.text import storable

CALL_TIMEOUT = 600.0
# Local servers are given keys like "test" or "not-needed". Blanking those out of replies would change scores.
SHORTEST_SECRET_IN_A_REPLY = 12
SHORTEST_SECRET_IN_AN_ERROR = 4
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
SECRET_HEADER = re.compile(r"key|token|auth|secret|cookie|password|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Variables:
    """The environment variables that lead to a provider. A server named `local` has each with `_LOCAL` after it."""

    address: str
    default_address: str
    # Variable → header. The first is the key to tell people about.
    headers: Mapping[str, str]
    custom_headers: str
    local_port: int | None = None  # For a server on one's own machine, which needs no key and no "http://".

    @property
    def names(self) -> list[str]:
        return [self.address, *self.headers, self.custom_headers]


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


def read_endpoint(variables: Variables, server: str = "") -> Endpoint:
    """A named server shares no variable with the unnamed one, so that a key goes only where it was meant to."""
    named = {name: variable_of(name, server) for name in variables.names}
    values = {name: _setting(named[name]) for name in named}
    key = next(iter(variables.headers))
    if server and not any(values.values()):
        missing = f"Neither {named[variables.address]} nor {named[key]} is set, so there is no server named {server}."
        return Endpoint(fault=Outage("model", missing))
    try:
        address = _parse_address(values[variables.address] or variables.default_address, variables.local_port)
    except ValueError:
        return Endpoint(fault=Outage("model", f"{named[variables.address]} isn't an http or https address."))
    url = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"

    given = [(name, header, values[name]) for name, header in variables.headers.items() if values[name]]
    headers = {header.lower(): f"Bearer {value}" if header == "Authorization" else value for _, header, value in given}
    for line in values[variables.custom_headers].split("\n"):
        header, colon, value = map(str.strip, line.partition(":"))
        if colon:
            given.append((variables.custom_headers, header, value))
            headers[header.lower()] = value
    keys = [value.split()[-1] for _, header, value in given if value and SECRET_HEADER.search(header)]
    secrets = [*keys, address.query, *(value for _, value in parse_qsl(address.query))]
    if address.username is not None:
        login = [unquote(address.username), unquote(address.password or "")]
        token = base64.b64encode(":".join(login).encode(errors="replace")).decode()
        headers["authorization"] = f"Basic {token}"
        secrets += [*login, address.password or "", token]

    fault = None
    for name, header, value in given:
        if not (HEADER_NAME.fullmatch(header) and value.isascii() and value.isprintable()):
            fault = Outage("key", f"{named[name]} holds a character that can't be sent in a header. Copy it again.")
    if not keys and url == variables.default_address and not variables.local_port:
        fault = Outage("key", f"{named[key]} isn't set.")
    return Endpoint(url, address.query, headers, tuple(sorted(secrets, key=len, reverse=True)), fault)


def variable_of(name: str, server: str) -> str:
    return f"{name}_{server.upper().replace('-', '_')}" if server else name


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


def _parse_address(text: str, local_port: int | None) -> SplitResult:
    if local_port and "://" not in text:  # Ollama's own notation: host, host:port or :port.
        bare = urlsplit(f"http://127.0.0.1{text}" if text.startswith(":") else f"http://{text}")
        return bare if bare.port else bare._replace(netloc=f"{bare.netloc}:{local_port}")
    address = urlsplit(text)
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError
    return address
