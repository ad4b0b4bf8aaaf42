"""An action applies to what was seen, once, and what was typed is never lost."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from coach.models import Project
from experiments.access.models import Token
from experiments.models import Comment, Decision, Problem, Work
from experiments.services import control, start
from experiments.services.limits import Limits
from experiments.services.review import decide
from tests.browser.threads import apart
from tests.coach.reporting import failing_session
from tests.quiz import live_spec, make_quiz, measured, run, saying

pytestmark = pytest.mark.browser
PHONE = {"width": 390, "height": 844}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def reason(page):
    return page.get_by_label("Reason or comment")


def proposed(quiz, *advice):
    return [apart(measured, quiz, saying(quiz, words)) for words in advice]


@pytest.mark.parametrize(("name", "javascript"), [("Approve", True), ("Reject", False)])
def test_a_slow_double_click_does_not_decide_the_next_item(quiz, signed_in, reviewer, name, javascript):
    other = make_quiz("other")
    [first], [second] = proposed(quiz, "Think twice"), proposed(other, "Think twice")
    page = signed_in(reviewer, java_script_enabled=javascript)
    page.goto(first.get_absolute_url())
    # The page's clock stands still, so that a busy machine can't make the second click late.
    clock = page.context.new_cdp_session(page)
    clock.send("Animation.enable")
    clock.send("Animation.setPlaybackRate", {"playbackRate": 0})
    button(page, name).click()
    page.wait_for_url(second.get_absolute_url())
    button(page, name).click(force=True)
    page.wait_for_timeout(500)
    assert [decision.item_id for decision in Decision.objects.all()] == [first.item_id]
    clock.send("Animation.setPlaybackRate", {"playbackRate": 1})
    button(page, name).click()
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()


def test_a_campaign_starts_once_for_a_double_click_and_for_going_back(quiz, page):
    page.goto("/experiments/quiz/campaigns/new/")
    button(page, "Start").dblclick()
    page.wait_for_url("**/work/*/")
    expect(page.locator("body")).to_have_class("site")  # Pause no longer waits, however often it is redrawn.
    page.go_back()
    button(page, "Start").click()
    expect(page.get_by_text("had already been sent")).to_be_visible()
    assert Work.objects.count() == 1


def test_a_comment_is_made_once_and_its_draft_is_then_gone(quiz, page):
    [iteration] = proposed(quiz, "Think")
    page.goto(iteration.get_absolute_url())
    reason(page).fill("Once.")
    button(page, "Comment").dblclick()
    expect(page.locator("#comments")).to_contain_text("Once.")
    expect(reason(page)).to_have_value("")
    page.go_back()
    reason(page).fill("Once.")
    button(page, "Comment").click()
    expect(page.get_by_text("had already been sent")).to_be_visible()
    assert Comment.objects.count() == 1


def test_reloading_makes_no_second_token(transactional_db, page):
    page.goto("/tokens/")
    page.get_by_label("Name").fill("script")
    button(page, "Create token").dblclick()
    expect(page.get_by_role("button", name="Revoke script")).to_be_visible()
    assert Token.objects.count() == 1
    page.reload()
    expect(page.get_by_text("had already been sent")).to_be_visible()
    assert Token.objects.count() == 1


@pytest.mark.parametrize("javascript", [True, False])
def test_a_rollback_is_refused_with_the_new_diff(quiz, signed_in, reviewer, javascript):
    [first] = proposed(quiz, "Think")
    decide(first.item, reviewer, approve=True)
    page = signed_in(reviewer, java_script_enabled=javascript)
    page.goto("/experiments/quiz/versions/1/")
    page.get_by_label("Reason").fill("Complaints.")
    [second] = proposed(quiz, "Think twice")
    decide(second.item, reviewer, approve=True)
    button(page, "Roll back to v1").click()
    expect(page.get_by_role("alert")).to_contain_text("The live version is now v3.")
    expect(page.locator(".diff")).to_contain_text("Think twice")
    expect(page.get_by_label("Reason")).to_have_value("Complaints.")
    assert live_spec(quiz) == second.candidate.spec
    button(page, "Roll back to v1").click()
    expect(page.get_by_text("v1 is live again.")).to_be_visible()
    page.goto(second.get_absolute_url())
    expect(page.get_by_label("Decision")).to_contain_text("Rolled back")


def test_two_tabs_on_a_problem_keep_both_edits(quiz, page):
    problem, other = Problem.objects.get(name="case-1"), page.context.new_page()
    for tab in (page, other):
        tab.goto(f"/admin/experiments/problem/{problem.pk}/change/")
    other.get_by_label("Critical").check()
    button(other, "Save").click()
    expect(other.get_by_text("Saved case-1")).to_be_visible()
    page.get_by_label("Category").fill("odd")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("The problem is now critical.")
    button(page, "Save").click()
    expect(page.get_by_text("Saved case-1")).to_be_visible()
    problem.refresh_from_db()
    assert (problem.critical, problem.revision.category) == (True, "odd")


def test_two_tabs_on_a_coach_project(transactional_db, page):
    failing_session("one")
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(Project.objects.get().get_absolute_url())
    other.get_by_label("Mode", exact=True).first.select_option("off")
    button(other, "Save the rules").click()
    expect(other.get_by_text("Saved the rules.")).to_be_visible()
    saved = Project.objects.get().rule_settings
    button(page, "Save the rules").click()
    expect(page.get_by_role("alert")).to_contain_text("modes or thresholds have changed")
    assert Project.objects.get().rule_settings == saved


def test_typed_text_outlasts_other_pages_and_the_end_of_a_sign_in(quiz, page, admin_user, settings):
    [iteration] = proposed(quiz, "Think")
    address = iteration.get_absolute_url()
    page.goto(address)
    reason(page).fill("Half a thought")
    for elsewhere in (f"{address}?x=cost&y=correctness", "/", address):  # The first is where Plot leads.
        page.goto(elsewhere)
        if elsewhere != "/":
            expect(reason(page)).to_have_value("Half a thought")
    Session.objects.all().delete()
    button(page, "Comment").click()
    expect(page.get_by_role("alert")).to_contain_text("Your sign-in had ended")
    expect(page.get_by_text("Half a thought")).to_be_visible()
    admin_user.set_password("a long password")
    admin_user.save()
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("a long password")
    button(page, "Sign in").click()
    expect(reason(page)).to_have_value("Half a thought")
    button(page, "Discard it").click()
    page.reload()
    expect(reason(page)).to_have_value("")


def test_an_old_draft_does_not_replace_what_is_typed_while_the_page_loads(quiz, page):
    [iteration] = proposed(quiz, "Think")
    page.goto(iteration.get_absolute_url())
    reason(page).fill("An old thought")
    held = []
    page.route("**/forms*.js", lambda route: held.append(route), times=1)
    with page.expect_request("**/forms*.js"):
        page.reload(wait_until="commit")
    reason(page).fill("A new thought")
    held.pop().continue_()
    page.wait_for_load_state()
    expect(reason(page)).to_have_value("A new thought")
    expect(page.get_by_text("What you typed here earlier")).to_have_count(0)


def test_on_a_phone_an_error_is_in_sight_with_its_field(quiz, signed_in, admin_user):
    [iteration] = proposed(quiz, "Guess")
    page = signed_in(admin_user, viewport=PHONE)
    page.goto(iteration.get_absolute_url())
    button(page, "Approve").click()
    expect(page.get_by_role("alert").filter(has_text="needs a reason")).to_be_in_viewport()
    expect(reason(page)).to_be_in_viewport()
    page.goto("/experiments/quiz/versions/1/edit/")
    page.get_by_label("user template").fill("Think: {{question}}")
    page.get_by_label("What does it change").fill("Thinking.")
    button(page, "Preview and estimate").click()
    page.get_by_label("Budget").fill("-1")
    button(page, "Send to the gate").click()
    expect(page.locator(".errorlist")).to_be_in_viewport()
    expect(page.get_by_label("Budget")).to_be_focused()


def test_the_heading_follows_a_pause(quiz, page):
    work = start.start_run(quiz, 1, Limits())
    for address in (work.get_absolute_url(), work.runs.get().get_absolute_url()):
        control.resume(work, Limits())
        page.goto(address)
        expect(page.locator("h1")).to_contain_text("Running")
        control.pause(work)
        expect(page.locator("h1")).to_contain_text("Paused", timeout=20_000)


def test_resume_refuses_a_limit_that_is_reached(quiz, page):
    work = apart(run, quiz, max_trials=3)
    page.goto(work.get_absolute_url())
    page.get_by_label("Most trials").fill("3")
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("It was not resumed. The limit of 3 trials is reached.")
    page.get_by_label("Most trials").fill("30")
    button(page, "Resume").click()
    expect(page.locator("h1")).to_contain_text("Running")


def test_the_next_item_follows_the_queues_filter(quiz, page):
    other = make_quiz("other")
    proposed(other, "Think twice")
    _, second = proposed(quiz, "Think twice", "Think")
    page.goto("/?subject=quiz")
    page.locator("[data-item]").first.click()
    button(page, "Reject").click()
    page.wait_for_url(second.get_absolute_url())
    button(page, "Reject").click()
    expect(page.get_by_role("heading", name="Nothing matches these filters")).to_be_visible()


def test_a_later_draft_is_reapplied_and_an_equal_one_is_closed(quiz, page, reviewer):
    first, same, later = proposed(quiz, "Think.", "Think.", "Think. Think twice.")
    decide(first.item, reviewer, approve=True)
    page.goto(later.get_absolute_url())
    button(page, "Reapply…").click()
    button(page, "Start").click()
    expect(page.get_by_text("Reapplies")).to_be_visible()
    assert later.reapplied_as.get().candidate == later.candidate
    page.goto(same.get_absolute_url())
    button(page, "Reapply…").click()
    expect(page.get_by_label("Decision")).to_contain_text("Already live")
    page.goto("/?show=closed")
    expect(page.get_by_text("Already live")).to_be_visible()
