from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from experiments.models import Experiment, Problem, ProblemSet
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.runner import webhook
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.experiments import get_experiment
from experiments.services.limits import Limits
from experiments.services.loading import reload
from experiments.services.problems import import_problems
from experiments.services.tour import propose_to_classifier
from tests.browser.threads import apart
from tests.experiments.runner.test_webhook import chat  # noqa: F401
from tests.experiments.services.test_importing import HEADER, sums  # noqa: F401
from tests.quiz import make_quiz

pytestmark = pytest.mark.browser


def csv(text):
    return {"name": "cases.csv", "mimeType": "text/csv", "buffer": text.encode()}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_an_import_is_previewed_and_keeps_the_other_columns(page, assert_accessible):
    make_quiz(model="practice")
    page.goto("/admin/experiments/problem/import/")
    page.get_by_label("File", exact=True).set_input_files(csv("id,expected\ncase-1,mended\n"))
    page.get_by_label("Problem set").fill("quiz")
    press(page, "Preview")
    expect(page.get_by_role("status")).to_contain_text("0 would be added and 1 changed")
    expect(page.locator("pre")).to_have_text(["Now answer-1", "After mended"])
    assert Problem.objects.get(name="case-1").revision.number == 1
    assert_accessible(page)
    press(page, "Import")
    expect(page.get_by_role("status")).to_contain_text("Imported 1")
    assert Problem.objects.get(name="case-1").revision.data == {"question": "riddle #1#", "expected": "mended"}


@pytest.mark.parametrize(("column", "words"), [("expected", "quiz couldn't run"), ("question", "no input")])
def test_the_admin_refuses_a_case_that_could_not_be_run(page, column, words):
    make_quiz(model="practice")
    page.goto(f"/admin/experiments/problem/{Problem.objects.first().pk}/change/")
    page.get_by_label(column, exact=True).fill("")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_case_with_a_capital_in_a_key_is_saved(page):
    import_problems("agents", ProblemFile("cases", [ProblemSpec("bond", {"userName": "James", "expected": "7"})]))
    page.goto(f"/admin/experiments/problem/{Problem.objects.get().pk}/change/")
    page.get_by_label("expected", exact=True).fill("8")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved bond, revision 2.")
    assert Problem.objects.get().revision.data == {"userName": "James", "expected": "8"}


def test_a_case_made_on_the_site_outlasts_a_reload_of_the_file(page, sums, tmp_path):  # noqa: F811
    page.goto(f"/trials/{start.start_run(sums, 1, Limits()).trials.earliest('id').pk}/new-case/")
    page.get_by_label("Question").fill("5+5")
    press(page, "Add the case")
    expect(page.get_by_role("status")).to_contain_text("Added the case")
    (tmp_path / "cases.csv").write_text(f"{HEADER}a,1+1,easy,2\n")
    reload(get_experiment("sums"))
    page.goto("/experiments/sums/problems/")
    expect(page.get_by_role("row", name="2+2")).to_contain_text("retired")
    expect(page.get_by_role("row", name="5+5")).not_to_contain_text("retired")


def test_the_webhooks_message_leads_to_what_awaits(page, chat):  # noqa: F811
    apart(finish, propose_to_classifier().work)
    apart(webhook.send_news)
    [body] = chat.bodies
    page.goto(urlsplit(body["text"].split()[-1]).path)
    expect(page.get_by_role("heading", level=1)).to_have_text("Ask for the label alone")


def test_a_refused_new_experiment_leaves_no_set_and_keeps_its_file(page):
    page.goto("/new/?kind=prompt")
    page.get_by_label("Name", exact=True).fill("mine")
    page.get_by_label("Or upload a file").set_input_files(csv("word,expected\nhi,hi\nho,ho\n"))
    page.get_by_label("User prompt").fill("Say {{wrod}}")
    press(page, "Create and see the estimate")
    expect(page.get_by_role("alert")).to_contain_text("wrod")
    assert not ProblemSet.objects.exists()
    page.get_by_label("User prompt").fill("Say {{word}}")
    press(page, "Create and see the estimate")
    expect(page.get_by_text("Imported 2 problems")).to_be_visible()
    assert ProblemSet.objects.get().experiments.get().name == "mine"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_admins_page_numbers_can_be_read(signed_in, admin_user, scheme):
    make_quiz(model="practice", size=120)
    page = signed_in(admin_user, color_scheme=scheme)
    page.goto("/admin/experiments/problem/")
    colours = page.locator(".paginator a").first.evaluate(
        "link => [getComputedStyle(link).color, getComputedStyle(link).backgroundColor]"
    )
    text, ground = (sum(map(int, colour[4:-1].split(","))) for colour in colours)
    assert abs(text - ground) > 300


def test_renaming_archiving_and_deleting(page, assert_accessible):
    make_quiz(model="practice")
    page.goto("/experiments/quiz/")
    page.get_by_role("link", name="Manage").click()
    assert_accessible(page)
    page.get_by_label("New name").fill("riddles")
    press(page, "Rename")
    press(page, "Archive")
    expect(page.get_by_role("status")).to_have_text("riddles is archived.")
    page.goto("/experiments/")
    expect(page.get_by_role("link", name="riddles")).to_have_count(0)
    page.get_by_role("link", name="Archived (1)").click()
    page.get_by_role("link", name="riddles").click()
    page.get_by_role("link", name="Manage").click()
    page.get_by_label("Type its name").fill("quiz")
    press(page, "Delete for good")
    expect(page.locator(".errorlist")).to_have_text("Its name is riddles.")
    page.get_by_label("Type its name").fill("riddles")
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_have_text("riddles is deleted.")
    page.goto("/admin/experiments/problemset/")
    page.get_by_role("link", name="Rename, archive or delete").click()
    page.get_by_label("Type its name").fill("quiz")
    press(page, "Delete for good")
    expect(page.get_by_role("status")).to_have_text("quiz is deleted.")
    assert not Experiment.objects.exists() and not ProblemSet.objects.exists()


def test_the_first_classifier_is_exported_and_read_offline(page, new_page, tmp_path, assert_accessible):
    iteration = propose_to_classifier()
    apart(finish, iteration.work)
    page.goto(iteration.get_absolute_url())
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML file").click()
    download.value.save_as(tmp_path / "review.html")
    reader = new_page(offline=True)
    reader.context.unroute_all()
    reader.goto((tmp_path / "review.html").as_uri())
    for shown in (".sentence", ".diff ins", ".badge.simulated", ".case .answer"):
        expect(reader.locator(shown).first).to_be_visible()
    assert_accessible(reader)
