import gzip
import re
import subprocess
import sys

import pytest
from django.db import OperationalError, connection
from django.test import Client


def test_another_host_name_is_refused(db, client):
    assert client.get("/healthz", headers={"Host": "rebound.example"}).status_code == 400
    assert client.get("/healthz", headers={"Host": "localhost:8421"}).json() == {"status": "ok"}


def test_a_session_needs_its_csrf_token_on_pages_and_in_the_api(admin_user):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin_user)
    assert client.post("/tokens/", {"name": "x", "scope": "admin"}).status_code == 403
    assert client.post("/api/experiments", {}, "application/json").status_code == 403
    headers = {"X-CSRFToken": str(client.get("/tokens/").context["csrf_token"])}
    assert client.post("/api/experiments", {}, "application/json", headers=headers).status_code == 422


@pytest.mark.parametrize("path", ["/sign-in/", "/nowhere", "/api/experiments"])
def test_scripts_come_from_this_site_alone(db, client, path):
    assert "script-src 'self';" in client.get(path)["Content-Security-Policy"]


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("path", ["/api/nowhere", "/api/experiments/", "/api/coach/nowhere"])
def test_an_unknown_api_path_is_a_json_404(db, method, path):
    response = Client(enforce_csrf_checks=True).generic(method, path)
    assert response.status_code == 404 and "/api/docs" in response.json()["detail"]


def test_an_unknown_page_is_still_a_page(viewer_client):
    response = viewer_client.get("/nowhere")
    assert response.status_code == 404 and response.templates[0].name == "404.html"


def test_the_api_documentation_needs_no_other_host(viewer_client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', viewer_client.get("/api/docs").text)
    assert any("swagger-ui-bundle" in asset for asset in assets)
    assert {viewer_client.head(asset).status_code for asset in assets if asset.startswith("/static/")} == {200}
    assert [asset for asset in assets if "//" in asset] == []


def test_plotly_is_served_compressed(db, client):
    response = client.get("/static/plotly/plotly.min.js", headers={"Accept-Encoding": "gzip"})
    assert b"plotly.js v" in gzip.decompress(response.getvalue())[:200]


@pytest.mark.parametrize("path", ["/api/experiments/a%00b", "/admin/experiments/problem/?q=%00"])
def test_a_nul_in_the_address_is_refused(admin_client, path):
    assert admin_client.get(path).status_code == 400


@pytest.mark.parametrize("path", ["/tokens/", "/api/experiments", "/healthz"])
def test_a_lost_database_is_said_plainly(viewer_client, path):

    def fail(*_):
        raise OperationalError("no route to db.internal")

    with connection.execute_wrapper(fail):
        response = viewer_client.get(path)
    assert response.status_code == 503
    assert "database" in response.text and "db.internal" not in response.text


@pytest.mark.slow
def test_the_team_set_up_passes_djangos_deployment_check(site_env):

    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    assert subprocess.run(command, env=site_env | {"KIBITZER_URL": "https://kibitzer.example.com"}).returncode == 0


@pytest.mark.parametrize(
    ("request_has", "status"),
    [({"CONTENT_LENGTH": str(33 * 2**20)}, 413), ({"HTTP_TRANSFER_ENCODING": "chunked"}, 411)],
)
def test_a_body_that_cannot_be_read_is_refused_unread(client, request_has, status):
    assert client.post("/api/experiments", "{}", "application/json", **request_has).status_code == status
