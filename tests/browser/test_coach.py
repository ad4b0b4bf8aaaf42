import pytest
from playwright.sync_api import expect

from coach.models import Principle, Project
from coach.sample import load_sample
from experiments.models import Iteration
from experiments.services.experiments import create_experiment
from tests.coach.payloads import batch, miss, read, transcript
from tests.coach.reporting import failing_session, send

pytestmark = pytest.mark.browser
LINE = "Read a file just before you edit it"


@pytest.fixture
def recommended(transactional_db):
    for number in range(5):
        failing_session(str(number))


def test_a_recommendation_from_the_queue_to_its_export(recommended, signed_in, reviewer, assert_accessible):
    page = signed_in(reviewer)
    page.goto("/")
    page.get_by_role("link", name="Add to the principle for Haiku").click()
    address = page.url
    expect(page.locator(".diff .added")).to_contain_text(LINE)
    expect(page.get_by_text("Not benchmarked")).to_be_visible()
    expect(page.get_by_text("5 of 5 recent sessions")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_in_viewport()
    assert_accessible(page)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("approved")
    for number in range(5):
        send(batch(read(), session_id=f"later-{number}"))
    page.goto(address)
    expect(page.get_by_text("Rarer")).to_contain_text("−100 points")
    page.get_by_role("link", name="Export the principle").click()
    expect(page.locator("body")).to_contain_text(LINE)


def test_a_recommendation_is_sent_to_the_gate(recommended, page):
    experiment = create_experiment("linked")
    Principle.objects.create(project=Project.objects.get(), family="haiku", experiment=experiment, template="writer")
    page.goto("/")
    page.get_by_role("link", name="Add to the principle for Haiku").click()
    page.get_by_role("button", name="Send to the gate").click()
    expect(page.locator(".diff .added").last).to_contain_text(LINE)
    assert page.url.endswith(Iteration.objects.get().get_absolute_url())


def test_upload_and_settings_work_without_javascript(signed_in, admin_user):
    page = signed_in(admin_user, java_script_enabled=False)
    page.goto("/coach/import/")
    file = {"name": "a.jsonl", "mimeType": "text/plain", "buffer": transcript([[miss()], [miss()]])}
    page.get_by_label("Transcripts").set_input_files(file)
    page.get_by_role("button", name="Import").click()
    page.get_by_role("link", name="project one").click()
    expect(page.locator(".suggestion")).to_contain_text("2 edits of a.py failed")
    page.get_by_role("link", name="project", exact=True).click()
    page.get_by_label("Failed edits in a row").fill("4")
    page.get_by_role("button", name="Save the rules").click()
    expect(page.get_by_role("status")).to_have_text("Saved the rules.")
    assert Project.objects.get().rule_settings == {"opus": {"failed-edits": {"failures": 4}}}


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_pages_are_accessible_and_fit(recommended, signed_in, admin_user, assert_accessible, scheme, width):
    load_sample()
    page = signed_in(admin_user, color_scheme=scheme, viewport={"width": width, "height": 900})
    for name in (
        "",
        "sessions/sample/",
        "costs/",
        "rules/",
        "log/",
        "projects/",
        f"projects/{Project.objects.first().pk}/",
        "import/",
    ):
        page.goto(f"/coach/{name}")
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
