"""Follows docs/team.md and docs/api.md, with the very text of their examples."""

import json
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPSHandler, Request

import pytest

from kibitzer_site.serving.listening import is_listening
from tests.running_site import RunningSite, browser, kibitzer
from tests.servers import free_port, wait_until

pytestmark = pytest.mark.services
DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"^```\w+\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


def example(word):
    (found,) = [text for text in examples("team.md") if word in text]
    return found


def shell(script, env, folder):
    return subprocess.run(["bash", "-euc", script], env=env, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)


def installed(program):
    return shutil.which(program) or shutil.which(program, path="/usr/sbin") or pytest.skip(f"{program} is missing")


@contextmanager
def nginx(folder, port, site_port):
    name = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    shell(f"openssl req -x509 -newkey rsa:2048 -nodes {name} -keyout kibitzer.key -out kibitzer.crt", None, folder)
    server = example("proxy_pass").replace("443", f"127.0.0.1:{port}").replace(":8421", f":{site_port}")
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {temporary} {server.replace('/etc/ssl', str(folder))} }}"
    )
    with subprocess.Popen([installed("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]) as proxy:
        try:
            wait_until(lambda: is_listening("127.0.0.1", port))
            yield ssl.create_default_context(cafile=folder / "kibitzer.crt")
        finally:
            proxy.terminate()


def test_the_site_works_behind_the_documented_proxy(team_env, tmp_path):
    port, site_port = free_port(), free_port()
    env = team_env | {"KIBITZER_URL": f"https://localhost:{port}"}
    with nginx(tmp_path, port, site_port) as trust, RunningSite(env, "--port", str(site_port), "--no-worker") as site:
        site.browser = browser(HTTPSHandler(context=trust))
        welcome = site.browser.open(kibitzer("user", "add", "ada", "--role", "reviewer", env=env).stdout.strip())
        assert "max-age" in welcome.headers["Strict-Transport-Security"]
        csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', site.get("/tokens/"))[1]
        form = urlencode({"csrfmiddlewaretoken": csrf, "name": "ci", "scope": "reviewer"}).encode()
        assert b"kib_" in site.browser.open(Request(f"{site.url}/tokens/", form, {"Origin": site.url})).read()
        assert site.browser.open(f"http://127.0.0.1:{site_port}/tokens/").url == f"{site.url}/tokens/"
        assert site.browser.open(f"http://127.0.0.1:{site_port}/healthz").url.startswith("http:")


@pytest.mark.parametrize(
    ("set_up", "back_up", "restore"), [("site_env", '".backup', "install -m"), ("team_env", "pg_dump", "pg_restore")]
)
def test_a_backup_of_a_running_site_can_be_restored(request, tmp_path, set_up, back_up, restore):
    env = request.getfixturevalue(set_up)
    installed("sqlite3")
    with RunningSite(env, "--no-worker"):
        kibitzer("user", "add", "before", env=env, check=True)
        shell(example(back_up), env, tmp_path)
        kibitzer("user", "add", "after", env=env, check=True)
    shell(example(restore), env, tmp_path)
    with RunningSite(env) as site:
        site.sign_in()
        users = site.get("/admin/auth/user/")
        assert ">before<" in users and ">after<" not in users
        wait_until(lambda: json.loads(site.get("/api/trials?state=done"))["count"])


def test_the_site_outlasts_a_restart_of_its_database(team_env, postgres):
    with RunningSite(team_env, "--no-worker") as site:
        site.sign_in()
        postgres.stop()
        with pytest.raises(OSError, match="503"):
            site.get("/experiments/")
        postgres.start()
        wait_until(site.is_healthy)
        assert "practice-tour" in site.get("/experiments/")


def test_the_examples_of_the_api_page(site_env, tmp_path):
    installed("curl")
    env = site_env | {"PATH": f"{Path(sys.executable).parent}:{site_env['PATH']}", "NO_PROXY": "127.0.0.1"}
    with RunningSite(env, "--no-worker") as site:
        script = "".join(examples("api.md")).replace("http://127.0.0.1:8421", site.url).replace("curl", "curl -sSf")
        assert "Ask for edge cases" in shell(script, env, tmp_path).stdout
    assert (tmp_path / "trials.csv").read_text().startswith('"trial","problem"')
