import pytest
from playwright.sync_api import expect

from experiments.models import Problem
from experiments.services.problems import builtin_set

pytestmark = pytest.mark.browser


def test_editing_a_problem(page, assert_accessible):
    builtin_set()
    page.goto("/admin/")
    assert_accessible(page)
    page.locator("#searchbar").fill("factorial")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="factorial", exact=True).click()
    inputs = page.get_by_label("Hidden inputs")
    before = inputs.input_value()

    inputs.fill(f"{before}\nfactorial(seven)")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("NameError")
    expect(inputs).to_have_value(f"{before}\nfactorial(seven)")
    assert_accessible(page)

    inputs.fill(f"{before}\nfactorial(17)")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_have_text("Saved factorial, revision 2.")
    first, second = Problem.objects.get(name="factorial").revisions.order_by("number")
    assert second.data == first.data | {"inputs": [*first.data["inputs"], "factorial(17)"]}


def test_a_token_made_on_its_page_works_in_the_api(page, assert_accessible):
    page.goto("/tokens/")
    page.get_by_label("Name").fill("dashboard")
    page.get_by_role("button", name="Create token").click()
    assert_accessible(page)
    headers = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    assert page.request.get("/api/experiments", headers=headers).status == 200
    page.get_by_role("button", name="Revoke dashboard").click()
    expect(page.get_by_role("status")).to_contain_text("no longer works")
    assert page.request.get("/api/experiments", headers=headers).status == 401


def test_the_api_documentation_draws_under_the_content_security_policy(page):
    page.goto("/api/docs")
    expect(page.get_by_text("Get Live Prompts")).to_be_visible(timeout=30_000)
