import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from experiments.access.models import SignInLink
from experiments.access.roles import local_owner
from experiments.access.tokens import create_token, find_token
from experiments.access.users import disable

pytestmark = pytest.mark.browser


def test_a_reviewer_comes_back_as_one_and_their_link_asks_before_it_replaces_you(page, reviewer, assert_accessible):
    disable(reviewer)
    page.goto(f"/admin/auth/user/{reviewer.pk}/change/")
    page.get_by_label("Active").check()
    page.get_by_role("button", name="Save", exact=True).click()
    page.goto(re.search(r"/sign-in/\S+", page.get_by_text("Send reviewer this link").inner_text())[0])
    expect(page.locator(".account")).to_contain_text("Signed in as admin")
    assert_accessible(page)
    page.get_by_role("button", name="Sign in as reviewer").click()
    expect(page.get_by_role("status")).to_have_text("You are signed in as reviewer, with the reviewer role.")
    expect(page.locator(".account")).to_contain_text("Signed in as reviewer")


def test_withdrawing_a_link(page, viewer, client):
    link = SignInLink.issue(viewer)
    page.goto("/admin/auth/user/")
    page.get_by_role("row", name="viewer").get_by_role("checkbox").check()
    page.locator("select[name=action]").select_option("withdraw")
    page.locator("button[name=index]").click()
    expect(page.get_by_role("status")).to_have_text("Withdrew 1.")
    assert client.get(link).status_code == 403


def test_a_link_ends_older_ones_and_leads_to_a_password(new_page, live_server, viewer):
    older, newer = (urlsplit(SignInLink.issue(viewer)).path for _ in range(2))
    page = new_page(base_url=live_server.url)
    page.goto(newer)
    page.goto(older)
    expect(page.get_by_role("status")).to_contain_text("That link no longer works.")
    page.goto("/password/")
    for label in ("New password", "New password confirmation"):
        page.get_by_label(label, exact=True).fill("a long enough phrase")
    page.get_by_role("button", name="Set password").click()
    expect(page.get_by_role("status")).to_have_text("Your password is set.")
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Username").fill("viewer")
    page.get_by_label("Password").fill("a long enough phrase")
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator(".account")).to_contain_text("Signed in as viewer")


def test_disabling_the_owner_names_the_hooks_first(page):
    owner = local_owner()
    secret = create_token(owner, "Coach in /srv/shop", "coach")
    page.goto(f"/admin/auth/user/{owner.pk}/change/")
    page.get_by_label("Active").uncheck()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".errorlist")).to_contain_text("/srv/shop")
    assert find_token(secret)
    page.get_by_label("Stop the owner's hooks").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".banner.warning")).to_contain_text("coach install")
    assert not find_token(secret)


def test_wrong_guesses_elsewhere_do_not_shut_out_your_browser(new_page, live_server, make_user, client):
    make_user("viewer", "ada", "a long enough phrase")
    page = new_page(base_url=live_server.url)
    page.goto("/sign-in/")
    for _ in range(2):
        page.get_by_label("Username").fill("ada")
        page.get_by_label("Password").fill("a long enough phrase")
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="Sign out").click()
        guesses = [client.post("/sign-in/", {"username": "ada", "password": "wrong"}) for _ in range(6)]
        assert guesses[-1].status_code == 429
