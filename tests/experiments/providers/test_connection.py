"""Servers, headers, proxies and certificates."""

import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import StreamRequestHandler, TCPServer

import pytest
import truststore

from experiments.providers import connection
from experiments.providers.base import Outage
from experiments.providers.registry import address_of
from tests.experiments.providers.calling import call
from tests.mock_model import KEY, MockModel, error


def test_a_named_server_has_its_own_address_and_key(mock, monkeypatch):
    with MockModel(lambda body: "from afar") as other:
        monkeypatch.setenv("OPENAI_BASE_URL_MY_LAB", f"{other.url}/v1")
        assert (call("openai@my-lab:m").text, call("openai:m").text) == ("from afar", "ok")
        monkeypatch.setenv("OPENAI_API_KEY_MY_LAB", "its-own")
        call("openai@my-lab:m")
    assert [headers.get("Authorization") for headers in other.headers] == [None, "Bearer its-own"]
    assert address_of("openai@my-lab:m") != address_of("openai:m")


def test_a_server_that_the_environment_does_not_name(mock):
    with pytest.raises(Outage, match="OPENAI_BASE_URL_LAB") as raised:
        call("openai@lab:m")
    assert (raised.value.is_passing, mock.count) == (False, 0)


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
def test_custom_headers_are_sent_and_their_secrets_hidden(mock, monkeypatch, vendor):
    monkeypatch.setenv(
        f"{vendor.upper()}_CUSTOM_HEADERS", "X-Team: a: b\r\ncf-aig-authorization: Bearer gateway-pass\n"
    )
    mock.reply = lambda body: error(401, "x", "gateway-pass is wrong")
    with pytest.raises(Outage, match=r"\[hidden\] is wrong"):
        call(f"{vendor}:m")
    assert (mock.headers[0]["x-team"], mock.headers[0]["cf-aig-authorization"]) == ("a: b", "Bearer gateway-pass")
    assert KEY in str(mock.headers[0])


@pytest.fixture
def no_proxy(monkeypatch):
    for name in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name}_proxy".upper(), raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://model.invalid/v1")


@pytest.mark.parametrize(("name", "form"), [("ALL_PROXY", "http://{}"), ("all_proxy", "{}"), ("HTTP_PROXY", "{}")])
def test_proxies_as_the_sdks_read_them(mock, no_proxy, monkeypatch, name, form):
    monkeypatch.setenv(name, form.format(f"127.0.0.1:{mock.port}"))
    assert (call("openai:m").text, mock.headers[0]["Host"]) == ("ok", "model.invalid")


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_given_the_servers_name(mock, no_proxy, monkeypatch, scheme):
    asked = []

    class ToTheMock(StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            asked.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", mock.port)) as server:
                other = {server: self.connection, self.connection: server}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with TCPServer(("127.0.0.1", 0), ToTheMock) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
        assert (call("openai:m").text, asked) == ("ok", [b"model.invalid"])


@pytest.mark.parametrize(("scheme", "said"), [("socks5", "Can't reach"), ("gopher", "ALL_PROXY must name")])
def test_a_proxy_that_is_no_use_costs_nothing_and_keeps_its_password(mock, no_proxy, monkeypatch, scheme, said):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:swordfish@127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(Outage, match=said) as raised:
            call("openai:m")
    assert not raised.value.maybe_billed and "swordfish" not in str(raised.value)


class Answer(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"choices": [{"message": {"content": "ok"}}]}')


@pytest.fixture
def certificate(tmp_path, monkeypatch):
    """Of a server that signed it itself."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"https://127.0.0.1:{server.server_port}/v1")
        yield certificate
        server.shutdown()


@pytest.mark.parametrize("system", ["Linux", "Darwin"])
def test_a_bad_certificate_is_not_retried(certificate, monkeypatch, system):
    monkeypatch.setattr(connection.platform, "system", lambda: system)
    with pytest.raises(Outage, match=r"self.signed.*SSL_CERT_FILE") as raised:
        call("openai:m")
    assert (raised.value.is_passing, raised.value.maybe_billed) == (False, False)


@pytest.mark.slow
def test_an_authority_named_in_the_environment_is_trusted(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    script = "from tests.experiments.providers.calling import call; print(call('openai:m').text)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "ok\n"


def test_macos_uses_the_systems_certificates(monkeypatch):
    monkeypatch.setattr(connection.platform, "system", lambda: "Darwin")
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert isinstance(connection._trusted_certificates(), truststore.SSLContext)
