import pytest
from playwright.sync_api import expect

from experiments.models import Iteration
from experiments.runner.foreground import finish
from tests.browser.threads import apart
from tests.experiments.planning.test_search import WRITER, zoo  # noqa: F401

pytestmark = pytest.mark.browser


def test_a_search_is_drawn_as_it_goes_and_an_edit_is_left_out(zoo, page, assert_accessible):  # noqa: F811
    page.goto("/experiments/zoo/campaigns/new/")
    expect(page.locator("main")).to_contain_text("Steps suit these 50 problems")
    page.get_by_label("How it works").select_option("search")
    page.get_by_label("Optimizer model").fill(WRITER)
    page.get_by_role("button", name="Update the estimate").click()
    expect(page.get_by_role("status")).to_contain_text("A search of at most 700 trials")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("heading", name="The search")).to_be_visible()

    apart(finish, zoo.work.get())
    expect(page.locator(".chart")).to_contain_text("#1", timeout=30_000)
    page.get_by_text("What became of").click()
    assert_accessible(page)

    page.goto(Iteration.objects.get().get_absolute_url())
    assert_accessible(page)
    page.get_by_label("Leave out edit 2").check()
    page.get_by_role("button", name="Leave out the ticked edits").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#edits")).to_contain_text("1 edit from a search")
