import os
import shutil
from urllib.parse import urlsplit

import pytest

from tests.browser.threads import apart
from tests.mock_model import MockModel
from tests.quiz import answer, quiz  # noqa: F401


@pytest.fixture(scope="module")
def browser():
    """Stopped after each module, since Playwright's event loop would get in the way of other tests' own."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium isn't on PATH")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setitem(os.environ, "DJANGO_ALLOW_ASYNC_UNSAFE", "true")  # Django mistakes that loop for ours.
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def new_page(browser):
    """Opens pages. The test fails if any of them logs an error or asks another host for anything."""
    contexts, faults = [], []

    def keep_local(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def open_page(**options):
        context = browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **options})
        contexts.append(context)
        context.route(lambda url: urlsplit(url).hostname not in ("localhost", "127.0.0.1"), keep_local)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def signed_in(new_page, live_server, client, settings):
    """Opens a page on the test's own site as the given user."""

    def open_page(user, **options):
        client.force_login(user)
        page = new_page(base_url=live_server.url, **options)
        name = settings.SESSION_COOKIE_NAME
        page.context.add_cookies([{"name": name, "value": client.cookies.pop(name).value, "url": live_server.url}])
        return page

    return open_page


@pytest.fixture
def page(signed_in, admin_user):
    return signed_in(admin_user)


@pytest.fixture
def assert_accessible():
    from axe_playwright_python.sync_playwright import Axe

    def check(page):
        violations = Axe().run(page).response["violations"]
        serious = [found for found in violations if found["impact"] in ("serious", "critical")]
        assert [(found["id"], [node["html"] for node in found["nodes"]][:3]) for found in serious] == [], page.url

    return check


@pytest.fixture
def mock(monkeypatch):
    model = apart(MockModel(answer).__enter__)
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    yield model
    apart(model.__exit__, None, None, None)
