"""One HTTP exchange with a model's server: the proxy, the certificates, the timeout and what each failure means."""

import asyncio
import json
import os
import platform
import re
import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import aiohttp_socks

from experiments.providers.base import Json, Outage
from experiments.providers.environment import Endpoint

CONNECT_TIMEOUT = 15
LARGEST_BODY = 16 * 2**20
LARGEST_STREAM = 64 * 2**20  # It spends some 300 bytes on each token.
SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)
NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, asyncio.IncompleteReadError, *SOCKS_ERRORS)


class Connection:
    def __init__(self, endpoint: Endpoint, headers: dict[str, str]) -> None:
        self._endpoint = endpoint
        # Given with each call: aiohttp would show a session's headers to the proxy as well.
        self._headers = {"content-type": "application/json", **headers, **endpoint.headers}
        self._session = open_session(endpoint.url)

    async def post(self, path: str, body: Json, silence: float, total: float) -> tuple[aiohttp.ClientResponse, str]:
        """`silence` is how many seconds the server may say nothing, and `total` how many the whole call may take."""
        url, received = self._endpoint.url, bytearray()
        largest = LARGEST_STREAM if body.get("stream") else LARGEST_BODY
        try:
            async with self._session.post(
                f"{url}{path}?{self._endpoint.query}".removesuffix("?"),
                data=json.dumps(body).encode(),
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(total, None, silence if silence < total else None, CONNECT_TIMEOUT),
                allow_redirects=False,  # It would carry the key and the prompt to an address that nobody chose.
            ) as response:
                async for chunk in response.content.iter_any():
                    received += chunk
                    if len(received) > largest:
                        too_much = f"{url} sent more than {largest // 2**20} MB."
                        raise Outage("connection", too_much, maybe_billed=True)
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            advice = "If your network or server has its own authority, name that one's file in SSL_CERT_FILE."
            raise Outage("key", f"The certificate of {url} isn't trusted: {cause}. {advice}") from None
        except (aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
            # Their texts hold the proxy's address, password and all.
            status = getattr(error, "status", None)
            cause = f"the proxy answered {status}" if status else "its address, or the proxy's, isn't valid"
            raise Outage("key" if status == 407 else "connection", f"Can't reach {url}: {cause}.") from None
        except NEVER_SENT as error:
            raise Outage("connection", f"Can't reach {url}: {self._endpoint.quote(str(error))}") from None
        except TimeoutError:
            late = f"{url} didn't answer in time (KIBITZER_MODEL_TIMEOUT)."
            raise Outage("connection", late, maybe_billed=True) from None
        except (aiohttp.ClientError, OSError) as error:
            lost = f"No reply from {url}: {self._endpoint.quote(str(error))}"
            raise Outage("connection", lost, maybe_billed=True) from None
        return response, received.decode(errors="replace")

    async def close(self) -> None:
        await self._session.close()


def open_session(url: str) -> aiohttp.ClientSession:
    variable, proxy = _proxy(url)  # Looked up once: `trust_env` does it for each call, in a thread.
    options: Json = {"limit": 0, "ssl": _trusted_certificates()}
    if proxy is None or proxy.lower().startswith(("http://", "https://")):
        connector = aiohttp.TCPConnector(**options)
    else:
        try:
            # Under either name the proxy looks up the server's address, as it does for the vendors' SDKs.
            socks = re.sub(r"(?i)^socks5?h?:", "socks5:", proxy)
            connector, proxy = aiohttp_socks.ProxyConnector.from_url(socks, rdns=True, **options), None
        except ValueError:
            raise Outage("model", f"{variable} must name an http, https or SOCKS proxy, with its port.") from None
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), proxy=proxy)


def _proxy(url: str) -> tuple[str, str | None]:
    """The variable that applies, and its proxy."""
    address, proxies = urlsplit(url), getproxies()
    scheme = address.scheme if proxies.get(address.scheme) else "all"
    if address.hostname in ("localhost", "127.0.0.1", "::1") or not proxies.get(scheme) or proxy_bypass(address.netloc):
        return "", None
    return f"{scheme.upper()}_PROXY", proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"


def _trusted_certificates() -> ssl.SSLContext | bool:
    """True stands for OpenSSL's own, which reads SSL_CERT_FILE and SSL_CERT_DIR but not the keychain of macOS."""
    if platform.system() == "Linux" or os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return True
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
