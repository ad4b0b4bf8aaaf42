import pytest
from playwright.sync_api import expect

from tests.running_site import RunningSite

pytestmark = pytest.mark.browser


def test_a_new_user_approves_one_iteration_and_rejects_another(site_env, new_page):
    with RunningSite(site_env) as site:
        page = new_page()
        page.goto(site.link)
        iterations = page.locator(".queue > li", has_text="practice-tour")
        # The queue fills by itself.
        expect(iterations.nth(1)).to_be_visible(timeout=300_000)

        iterations.first.get_by_role("link").click()
        approve = page.get_by_role("button", name="Approve")
        for first_screen in (".sentence", ".diff ins", ".chart .scatterlayer"):
            expect(page.locator(first_screen).first).to_be_in_viewport(timeout=20_000)
        expect(approve).to_be_in_viewport(ratio=1)
        expect(page.get_by_text("Simulated")).to_be_visible()
        approve.click()
        expect(page.locator(".banner.success")).to_contain_text("You approved")

        page.goto(f"{site.url}/?subject=practice-tour&verdict=mixed")
        iterations.first.get_by_role("link").click()
        page.get_by_label("Reason or comment").fill("It breaks what worked.")
        page.get_by_role("button", name="Reject").click()
        expect(page.locator(".banner.success")).to_contain_text("You rejected")

        page.goto(f"{site.url}/experiments/practice-tour/versions/")
        expect(page.get_by_role("listitem").first).to_contain_text("v2")
        expect(page.get_by_role("listitem").first).to_contain_text("Live")
