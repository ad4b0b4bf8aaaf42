from experiments.models import Trace, Trial
from experiments.services import start
from experiments.services.limits import Limits
from tests.experiments.views.reading import text_of
from tests.quiz import make_quiz


def test_history_keeps_programs_apart_and_counts_disputes_once_a_trial(db, viewer_client):
    experiment = make_quiz(model="practice", size=1)
    trials = start.start_run(experiment, 3, Limits()).trials.order_by("seed")
    for trial, correctness, disputed in zip(trials, (0, 1, 1), (["f(0)", "f(1)", "f(1)"], ["f(0)"], []), strict=True):
        Trial.objects.filter(pk=trial.pk).update(state="done", status="DONE", metrics={"correctness": correctness})
        Trace.objects.create(trial=trial, data={"disputed": disputed})
    Trial.objects.filter(seed=3).update(fingerprint="of a changed program")
    page = viewer_client.get(f"/experiments/quiz/problems/{experiment.problem_set.problems.get().pk}/")
    assert [tally.levels["score"]["mean"] for *_, tally in page.context["rows"]] == [1, 0.5]
    assert page.context["disputed"] == [("f(0)", 2), ("f(1)", 1)]


def test_the_list_shows_and_searches_what_the_cases_ask(db, viewer_client):
    make_quiz(model="practice", size=3)
    for words in ("RIDDLE #1#", "answer-1", "case-1"):
        page = viewer_client.get("/experiments/quiz/problems/", {"q": words})
        assert "case-1 riddle #1# answer-1" in text_of(page) and len(page.context["page"]) == 1
    assert not viewer_client.get("/experiments/quiz/problems/", {"q": "question"}).context["page"]
