import pytest
from playwright.sync_api import expect

from experiments.models import Work
from experiments.runner.foreground import finish
from tests.browser.threads import apart
from tests.quiz import PRICED, run

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("javascript", [True, False])
def test_from_a_spreadsheet_to_a_verdict_on_an_edit(signed_in, admin_user, mock, tmp_path, javascript):
    cases = tmp_path / "riddles.csv"
    cases.write_text("Question;Expected\r\n" + "".join(f"#{n}#;answer-{n}\r\n" for n in range(20)), "utf-8-sig")
    quiz_answer, mock.reply = mock.reply, lambda body: "ok"
    page = signed_in(admin_user, java_script_enabled=javascript)
    page.goto("/")
    page.get_by_role("link", name="Create an experiment").click()
    page.get_by_role("link", name="A prompt and cases").click()
    page.get_by_label("Name", exact=True).fill("riddles")
    page.get_by_label("Or upload a file").set_input_files(cases)
    page.get_by_label("User prompt").fill("Answer {{question}}")
    page.get_by_label("Model", exact=True).fill(PRICED)
    page.get_by_role("button", name="Test the connection").click()
    expect(page.get_by_text(f"{PRICED} answered")).to_be_visible()
    page.get_by_label("Name", exact=True).press("Enter")
    expect(page.get_by_role("status").filter(has_text="Estimate")).to_contain_text("60 trials, about $")
    assert len(mock.requests) == 1

    mock.reply = quiz_answer
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("a.waiting")).to_have_count(60)
    apart(finish, Work.objects.get())
    page.goto("/experiments/riddles/")
    expect(page.locator(".stats")).to_contain_text("50%")

    page.get_by_role("link", name="Edit the prompts").click()
    page.get_by_label("user template").fill("Think twice. Answer {{question}}")
    page.get_by_label("What does it change").fill("Ask for care")
    page.get_by_role("button", name="Preview and estimate").click()
    page.get_by_role("button", name="Send to the gate").click()
    expect(page.get_by_role("heading", name="No verdict yet")).to_be_visible()
    apart(finish, Work.objects.latest("id"))
    if not javascript:
        page.reload()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Better", timeout=15_000)


def test_the_grid_fills_in_by_itself(quiz, page):
    work = apart(run, quiz, seeds=2, max_trials=10)
    page.goto(work.runs.get().get_absolute_url())
    expect(page.locator("a.waiting")).to_have_count(30)
    page.get_by_label("Most trials").fill("25")
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    apart(finish, Work.objects.get())
    expect(page.locator("a.waiting")).to_have_count(15, timeout=15_000)
    expect(page.get_by_role("status").first).to_contain_text("Paused")
    page.get_by_text("Cancel…").click()
    page.get_by_role("button", name="Cancel for good").click()
    page.get_by_role("link", name="every seed in a grid").click()
    expect(page.locator("a.cancelled")).to_have_count(15)
    expect(page.locator(".stats")).to_contain_text("not measured in full")
