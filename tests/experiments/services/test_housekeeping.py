import pytest
from click.testing import CliRunner
from django.apps import apps

from coach.models import Principle, Project
from experiments.errors import InputError
from experiments.models import Experiment, ProblemSet, ReviewItem
from experiments.services import housekeeping, review, start
from experiments.services.approval import roll_back
from experiments.services.limits import Limits
from kibitzer_site.commands import problems
from kibitzer_site.commands.housekeeping import archive_command, delete_command, rename_command
from tests.quiz import make_quiz, measured, run, saying

JSON = {"content_type": "application/json"}


def row_counts():
    return {model: model.objects.count() for model in apps.get_app_config("experiments").get_models(True)}


def with_history(experiment, user):
    run(experiment)
    first = experiment.live_version
    item = measured(experiment, saying(experiment, "Think twice")).item
    review.comment(item, user, "Good.")
    review.decide(item, user, approve=True, reason="Good.")
    roll_back(experiment, first, user)
    return experiment


def test_deleting_takes_every_row_of_its_own_and_no_other(quiz, admin_user):
    with_history(quiz, admin_user)
    before = row_counts()
    other = with_history(make_quiz("other"), admin_user)
    with pytest.raises(InputError, match="used by other"):
        housekeeping.delete(other.problem_set)
    assert "Add --yes to delete other with its 2 versions" in str(
        CliRunner().invoke(delete_command, ["other"]).exception
    )
    CliRunner().invoke(delete_command, ["other", "--yes"], catch_exceptions=False)
    CliRunner().invoke(problems.command, ["delete", "other", "--yes"], catch_exceptions=False)
    assert row_counts() == before


def test_renaming_takes_the_review_items_along(quiz, admin_user, admin_client):
    with_history(quiz, admin_user)
    CliRunner().invoke(rename_command, ["quiz", "riddles"], catch_exceptions=False)
    assert [(item.subject, admin_client.get(item.url).status_code) for item in ReviewItem.objects.all()] == [
        ("riddles", 200)
    ] * 2


def test_an_archived_experiment_leaves_the_lists_and_still_serves_its_prompts(quiz, token_client):
    api = token_client("admin")
    measured(quiz, saying(quiz, "Think twice"))

    def listed():
        return [api.get(f"/api/{path}").json()["count"] for path in ("experiments", "queue", "problem-sets")]

    assert api.patch("/api/problem-sets/quiz", {"archived": True}, **JSON).status_code == 409
    assert api.patch("/api/experiments/quiz", {"archived": True}, **JSON).json()["archived"]
    assert api.patch("/api/problem-sets/quiz", {"archived": True, "name": "old/quiz"}, **JSON).status_code == 200
    assert listed() == [0, 0, 0] and api.get("/api/experiments/quiz/live").status_code == 200
    with pytest.raises(InputError, match="archived"):
        run(quiz)
    CliRunner().invoke(archive_command, ["quiz", "--restore"], catch_exceptions=False)
    assert listed() == [1, 1, 1]
    assert [api.delete(f"/api/{path}").status_code for path in ("experiments/quiz", "problem-sets/old/quiz")] == [
        204
    ] * 2
    assert not ProblemSet.objects.exists()


def test_what_is_refused(db):
    quiz, other = (make_quiz(name, model="practice", size=3) for name in ("quiz", "other"))
    start.start_run(quiz, 1, Limits())
    Principle.objects.create(project=Project.objects.create(), family="sonnet", experiment=other)
    for act, words in [
        (lambda: housekeeping.delete(quiz), "not over"),
        (lambda: housekeeping.change(quiz, archived=True), "not over"),
        (lambda: housekeeping.delete(other), "the coach needs it"),
        (lambda: housekeeping.change(quiz, name="other"), "already"),
        (lambda: housekeeping.change(quiz, name="a/b"), "letters"),
        (lambda: housekeeping.change(quiz.problem_set, name="other"), "taken"),
        (lambda: housekeeping.change(quiz.problem_set, name="builtin"), "built-in"),
    ]:
        with pytest.raises(InputError, match=words):
            act()
    assert [experiment.versions.count() for experiment in Experiment.objects.all()] == [1, 1]
