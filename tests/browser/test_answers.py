import re

import pytest
from playwright.sync_api import expect

from experiments.models import Correction, Iteration, Problem, Trial, Work
from experiments.practice.advice import CALLING
from experiments.runner.foreground import finish
from experiments.services.experiments import create_experiment
from tests.bench._history import measured_iteration
from tests.browser.threads import apart
from tests.experiments.views.test_answers import trading
from tests.quiz import make_quiz, measured, run, saying

pytestmark = pytest.mark.browser
PHONE, LAPTOP = ({"width": width, "height": 800} for width in (390, 1280))


@pytest.fixture
def iteration(quiz, mock):
    mock.reply = trading
    return apart(measured, quiz, saying(quiz, "Think\u00a0hard"))


def press(page, *keys):
    """The last key loads a page."""
    for key in keys[:-1]:
        page.keyboard.press(key)
    with page.expect_event("load"):
        page.keyboard.press(keys[-1])


def test_reading_and_correcting_by_keyboard_then_topping_up(iteration, page, mock, assert_accessible):
    page.goto(iteration.get_absolute_url())
    expect(page.locator(".case ins")).to_have_text("It is <b>wrong</b>")
    expect(page.locator(".diff .unseen")).to_have_text("U+00A0")
    assert_accessible(page)
    press(page, "3")
    press(page, "j", "j", "g", "Enter")
    assert Correction.objects.get().revision.problem.name == "case-16"
    expect(page.get_by_role("link", name="case-16")).to_be_focused()
    press(page, "j", "x")
    assert Problem.objects.get(critical=True).name == "case-17"
    page.keyboard.press("j")
    page.keyboard.press("e")
    page.keyboard.type("no idea")
    press(page, "Enter")
    expect(page.locator(".case:focus-within")).to_contain_text("now expects no idea")

    page.get_by_role("link", name="Top up…").click()
    expect(page.get_by_role("status")).to_contain_text("0 trials, free")
    assert_accessible(page)
    calls = mock.count
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("No verdict yet")).to_be_visible()
    apart(finish, Work.objects.latest("id"))
    page.reload()
    expect(page.get_by_role("link", name="Still failing 3")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    assert (mock.count, Iteration.objects.count()) == (calls, 1)

    page.keyboard.press("/")
    page.keyboard.type("#12#")
    press(page, "Enter")
    expect(page.locator(".case")).to_contain_text(["case-12"])


def test_after_correcting_a_grade_the_decision_offers_the_free_step(iteration, page):
    page.goto(iteration.get_absolute_url())
    press(page, "j", "g", "Enter")
    decision = page.get_by_role("region", name="Decision")
    expect(decision.get_by_role("button", name="Reapply")).to_have_count(0)
    decision.get_by_role("button", name="Recompute").click()
    expect(decision.get_by_role("button", name="Approve")).to_be_visible()


def test_one_metric_is_named_and_plotted_against_cost(iteration, page):
    for address in (iteration.runs.last().get_absolute_url(), "/", "/experiments/quiz/", iteration.get_absolute_url()):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(re.compile("correctness", re.IGNORECASE))
        assert not re.search(r"\bM\b|mtok", page.locator("main").inner_text()), address
    expect(page.get_by_label("Verdict").locator(".stats")).to_contain_text("50% → 70%")
    expect(page.locator(".chart .xtitle")).to_contain_text("cost of 1,000 trials")
    expect(page.get_by_role("slider")).to_have_count(0)


def test_a_run_groups_its_failures_and_one_becomes_a_case(iteration, quiz, page, assert_accessible):
    page.goto(apart(run, quiz).runs.get().get_absolute_url())
    expect(page.get_by_role("heading", name="Fails correctness 10")).to_be_visible()
    page.get_by_role("link", name="Never passed 5").click()
    assert_accessible(page)
    page.get_by_role("link", name="Answer", exact=True).first.click()
    page.get_by_role("link", name="Make a new case").click()
    page.get_by_role("button", name="Add the case").click()
    expect(page.get_by_role("alert")).to_contain_text("already has this case")
    page.get_by_label("question").fill("Once more, #15#")
    assert_accessible(page)
    page.get_by_role("button", name="Add the case").click()
    expect(page.get_by_role("heading", name="Top up the evidence")).to_be_visible()
    assert Problem.objects.latest("id").revision.data == {"question": "Once more, #15#", "expected": "answer-15"}


def test_on_a_phone_nothing_overflows_and_the_after_trace_has_a_link(iteration, signed_in, admin_user):
    page = signed_in(admin_user, viewport=PHONE)
    runs = iteration.runs.order_by("id")
    tabs = ("", "runs/", "problems/", "models/", "spending/", "checks/")
    for address in (
        *(f"/experiments/quiz/{tab}" for tab in tabs),
        f"/runs/compare/?a={runs[0].pk}&b={runs[1].pk}",
        runs[1].get_absolute_url(),
        iteration.get_absolute_url(),
    ):
        page.goto(address)
        boxes = page.locator("html, .subnav, .scroll")
        assert set(boxes.evaluate_all("boxes => boxes.map(box => box.scrollWidth - box.clientWidth)")) == {0}, address
    page.locator(".case [data-item]").click()
    page.get_by_role("link", name="After", exact=True).click()
    link = page.locator("#after").get_by_role("link", name="Its trace")
    expect(link).to_be_in_viewport()
    link.click()
    assert Trial.objects.get(pk=page.url.split("/")[-2]).version == iteration.candidate


def test_what_moved_the_score_fits_a_laptop(transactional_db, signed_in, admin_user):
    iteration = apart(measured_iteration, create_experiment("functions"), "writer", CALLING, 1)
    page = signed_in(admin_user, viewport=LAPTOP)
    page.goto(iteration.get_absolute_url())
    expect(page.get_by_role("slider").first).to_be_visible()
    assert page.locator(".scroll:has(.terms)").evaluate("box => box.scrollWidth - box.clientWidth") == 0


def test_runs_from_one_file_pair_their_cases(quiz, page):
    a, b = (apart(run, experiment).runs.get().pk for experiment in (quiz, make_quiz("other")))
    page.goto(f"/runs/compare/?a={a}&b={b}")
    expect(page.locator("#problems tbody tr")).to_have_count(20)
    expect(page.get_by_text("not run")).to_have_count(0)
