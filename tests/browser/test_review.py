import pytest
from playwright.sync_api import expect

from experiments.models import Decision, Iteration
from experiments.models.versions import version_of
from experiments.planning.opening import open_iteration
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.approval import roll_back
from experiments.services.experiments import change_scoring
from experiments.services.limits import Limits
from experiments.services.review import decide
from tests.browser.threads import apart
from tests.quiz import live_spec, measured, saying

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("javascript", [True, False])
def test_approving_against_the_verdict_needs_a_reason_and_can_be_rolled_back(quiz, signed_in, reviewer, javascript):
    first = live_spec(quiz)
    iteration = apart(measured, quiz, saying(quiz, "Guess"))
    page = signed_in(reviewer, java_script_enabled=javascript)
    page.goto(iteration.get_absolute_url())
    page.get_by_label("Reason or comment").fill("Is this wise?")
    page.get_by_role("button", name="Comment").click()
    expect(page.locator("#comments")).to_contain_text("Is this wise?")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("needs a reason")
    page.get_by_label("Reason or comment").fill("The client insists.")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("heading", name="Nothing needs you")).to_be_visible()
    assert live_spec(quiz) == iteration.candidate.spec

    page.goto("/experiments/quiz/versions/")
    page.get_by_role("link", name="Roll back to v1").click()
    expect(page.locator(".diff del")).to_have_text("Guess")
    page.get_by_label("Reason").fill("It was worse.")
    page.get_by_role("button", name="Roll back to v1").click()
    expect(page.locator(".banner.success")).to_have_text("v1 is live again.")
    assert live_spec(quiz) == first
    assert Decision.objects.latest("id").reason == "It was worse."


def test_an_approval_from_a_page_gone_stale_is_refused(quiz, page, reviewer, assert_accessible):
    mine, theirs = (apart(measured, quiz, saying(quiz, advice)) for advice in ("Think twice", "Think"))
    page.goto(mine.get_absolute_url())
    page.get_by_label("Reason or comment").fill("Looks right.")
    decide(theirs.item, reviewer, approve=True, reason="First.")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("stale")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    expect(page.get_by_label("Reason or comment")).to_have_value("Looks right.")
    page.get_by_role("button", name="Reapply").click()
    expect(page.get_by_role("status")).to_contain_text("Estimate.")
    assert_accessible(page)
    assert live_spec(quiz) == theirs.candidate.spec


def test_a_stack_is_approved_whole(quiz, page):
    base = apart(measured, quiz, saying(quiz, "Think"))
    campaign = start.start_campaign(quiz, 1, Limits())
    top = open_iteration(campaign, base.candidate, version_of(quiz, saying(quiz, "Think twice")), base=base)
    apart(finish, campaign)
    page.goto(base.get_absolute_url())
    expect(page.get_by_label("Decision")).to_contain_text("Rejecting it makes what builds on it stale: iteration 2.")
    page.goto(top.get_absolute_url())
    page.get_by_role("button", name="Approve the stack of 2").click()
    expect(page.locator(".banner.success")).to_contain_text("stack of 2")
    assert Iteration.objects.filter(item__state="approved").count() == 2
    assert live_spec(quiz) == top.candidate.spec


def test_the_stack_button_leaves_out_a_base_that_is_live_already(quiz, page, reviewer):
    base, twin = (apart(measured, quiz, saying(quiz, "Think")) for _ in range(2))
    campaign = start.start_campaign(quiz, 1, Limits())
    top = open_iteration(campaign, base.candidate, version_of(quiz, saying(quiz, "Think twice")), base=base)
    apart(finish, campaign)
    decide(twin.item, reviewer, approve=True)
    page.goto(top.get_absolute_url())
    expect(page.get_by_label("Decision")).not_to_contain_text("also approves")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator(".banner.success")).to_contain_text("You approved")
    assert set(Iteration.objects.filter(item__state="approved")) == {twin, top}


def test_a_sentence_that_is_moved_and_deleted_conflicts_until_a_rollback(quiz, page, reviewer):
    first = apart(measured, quiz, saying(quiz, "Be brief.\n\nBe kind.\n\nBe exact."))
    decide(first.item, reviewer, approve=True, reason="To start from.")
    deletes = apart(measured, quiz, saying(quiz, "Be kind.\n\nBe exact."))
    moves = apart(measured, quiz, saying(quiz, "Be kind.\n\nBe exact.\n\nBe brief."))
    decide(deletes.item, reviewer, approve=True, reason="It is shorter.")
    page.goto(moves.get_absolute_url())
    page.get_by_role("button", name="Reapply…").click()
    page.get_by_role("link", name="See what went live meanwhile").click()
    expect(page.locator(".diff del")).to_contain_text(["Be brief."])

    roll_back(quiz, first.candidate, reviewer)
    page.goto(deletes.get_absolute_url())
    expect(page.get_by_label("Decision")).to_contain_text("Rolled back")
    page.goto(moves.get_absolute_url())
    expect(page.get_by_role("button", name="Approve")).to_be_visible()


def test_the_queue_by_keyboard(quiz, page):
    first, second = (apart(measured, quiz, saying(quiz, advice)) for advice in ("Think twice", "Guess"))
    page.goto("/")
    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(first.get_absolute_url())
    page.keyboard.press("r")
    assert not Decision.objects.exists()
    page.keyboard.press("Enter")
    page.wait_for_url(second.get_absolute_url())
    assert Decision.objects.get(item=first.item).approved is False


def test_a_slider_flips_the_sign_where_it_says_and_stores_nothing(quiz, page):
    change_scoring(quiz, {"correctness": 1, "mtok": -1000}, 0)
    iteration = apart(measured, quiz, saying(quiz, "Think twice"))
    added = iteration.measurement.report["contributions"]
    flip = -added["mtok"] / added["correctness"]
    page.goto(iteration.get_absolute_url())
    expect(page.locator(".flip").first).to_have_text(f"Sign flips at {flip:.3g}")
    total, slider = page.locator("output[name=total]"), page.get_by_role("slider", name="correctness")
    expect(total).to_have_text(f"{iteration.measurement.change:+.3f}")
    slider.fill(f"{round(flip - 0.02, 2):g}")
    expect(total).to_contain_text("−")
    slider.fill(f"{round(flip + 0.02, 2):g}")
    expect(total).to_contain_text("+")
    assert Iteration.objects.get().weights == iteration.weights
