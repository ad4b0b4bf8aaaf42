import pytest
from playwright.sync_api import expect

from experiments.models import Work
from experiments.runner.foreground import finish
from tests.browser.threads import apart

pytestmark = pytest.mark.browser


def test_from_a_sweep_to_an_approval(quiz, page, assert_accessible):
    page.goto("/experiments/quiz/")
    page.get_by_role("link", name="Start a sweep").click()
    page.get_by_label("Models").fill("openai:gpt-4o\nopenai:gpt-4o-mini\nopenai:gpt-4.1")
    page.get_by_role("button", name="Estimate").click()
    assert_accessible(page)
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("heading", name="Sweep of 3 rows")).to_be_visible()
    apart(finish, Work.objects.get())
    expect(page.locator(".chart")).to_contain_text("On the frontier", timeout=30_000)
    assert_accessible(page)

    page.set_viewport_size({"width": 390, "height": 800})
    rows = page.get_by_role("region", name="Rows of the sweep")
    assert rows.evaluate("box => box.scrollWidth - box.clientWidth") == 0
    assert_accessible(page)
    page.get_by_role("link", name="Propose row 2").click()
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/iterations/*/")
    apart(finish, Work.objects.latest("id"))
    page.reload()
    expect(page.get_by_label("Verdict", exact=True)).to_contain_text("94% cheaper; any loss is under")
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("main")).not_to_contain_text("needs a reason")
    assert quiz.iterations.get().item.state == "approved"
