import pytest
from playwright.sync_api import expect

from experiments.models import Correction, Trial
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.services.experiments import create_experiment
from experiments.services.problems import import_problems
from tests.browser.threads import apart
from tests.mock_model import prompt_of
from tests.quiz import PLAIN, PRICED, measured, saying

pytestmark = pytest.mark.browser
QUEUES = ("billing", "sales", "technical")


def reply(body):
    prompt = prompt_of(body)
    if "Rubric" in prompt:
        return "It is courteous.\nGRADE: PASS"
    return f"This is for {next(queue for queue in QUEUES if queue in prompt) if 'Think' in prompt else 'billing'}."


@pytest.fixture
def iteration(transactional_db, mock):
    mock.reply = reply
    cases = [ProblemSpec(f"c{n}", {"question": f"{QUEUES[n % 3]} {n}", "expected": QUEUES[n % 3]}) for n in range(18)]
    checks = [{"type": "label", "name": "queue"}, {"type": "judge", "name": "polite", "rubric": "It is polite."}]
    problem_set = import_problems("tickets", ProblemFile("cases", cases)).problem_set
    made = {"settings": {"checks": checks}, "templates": {"user": PLAIN}}
    experiment = create_experiment("tickets", kind="prompt", problem_set=problem_set, model=PRICED, **made)
    return apart(measured, experiment, saying(experiment, "Think"))


def test_one_key_corrects_a_grade_and_one_grades_blind(iteration, page, assert_accessible):
    page.goto(Trial.objects.filter(status="FAILED").first().get_absolute_url())
    page.keyboard.press("1")
    expect(page.get_by_text("Graded by admin")).to_be_visible()
    assert_accessible(page)
    page.goto("/experiments/tickets/checks/blind/")
    for graded, key in enumerate("pf", 1):
        page.keyboard.press(key)
        expect(page.get_by_text(f"of {graded} answers")).to_be_visible()
        page.wait_for_load_state()
    assert list(Correction.objects.order_by("id").values_list("value", "blind")) == [(1, False), (1, True), (0, True)]
    assert_accessible(page)
    for address in ("/experiments/tickets/checks/", iteration.get_absolute_url()):
        page.goto(address)
        assert_accessible(page)
    page.get_by_role("button", name="Recompute the verdict").click()
    expect(page.get_by_text("With the present grades")).to_be_visible()
    page.goto("/new/?kind=prompt")
    page.get_by_label("Problem set").select_option(label="tickets")
    page.get_by_role("button", name="Suggest and preview").click()
    expect(page.get_by_text("Suggested: label.")).to_be_visible()
    assert_accessible(page)
