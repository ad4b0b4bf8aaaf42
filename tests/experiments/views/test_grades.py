import re

import pytest

from experiments.models import Correction, Experiment, Measurement, Run, Trial, Work
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.runner.foreground import finish
from experiments.services import grades
from experiments.services.experiments import create_experiment, get_experiment
from experiments.services.problems import import_problems
from tests.experiments.views.reading import button_value, guard_of, initial_data, text_of
from tests.mock_model import prompt_of
from tests.quiz import PLAIN, PRICED, answer, measured, run, saying


def post_json(client, address, body, method="post"):
    return getattr(client, method)(f"/api{address}", body, content_type="application/json")


def test_a_correction_holds_for_that_answer_to_that_case_from_then_on(quiz, reviewer_client, viewer_client):
    run(quiz, seeds=2)
    trial = Trial.objects.filter(status="FAILED", revision__split="train").first()
    before, page = Run.objects.get().summary["train"]["score"], reviewer_client.get(trial.get_absolute_url())
    assert "Mark as" not in viewer_client.get(trial.get_absolute_url()).text
    form, address = (
        {"name": "correctness", "value": button_value(page, "value"), "seen": 0},
        f"/trials/{trial.pk}/correct/",
    )
    text = text_of(reviewer_client.post(address, form, follow=True))
    assert "Changed the grade of 2 trials" in text and "Graded by reviewer" in text
    assert "has changed since you saw it" in text_of(reviewer_client.post(address, form, follow=True))
    shown = reviewer_client.get(Run.objects.get().get_absolute_url()).context["run"]
    assert shown.summary["train"]["score"] == pytest.approx(before + 1 / 16)
    assert run(quiz).runs.get().summary["train"]["score"] == pytest.approx(before + 1 / 16)
    reviewer_client.post(address, form | {"value": "", "seen": 1})
    assert set(Trial.objects.filter(revision=trial.revision).values_list("status", flat=True)) == {"FAILED"}
    assert Correction.objects.count() == 2


def test_every_place_that_shows_a_run_counts_a_correction(quiz, reviewer, reviewer_client):
    work = run(quiz)
    pk, failed = work.runs.get().pk, iter(Trial.objects.filter(status="FAILED", revision__split="train"))
    score = Run.objects.get().summary["train"]["score"]
    for address, summary_in in {
        "/experiments/quiz/": lambda page: page.context["live_run"].summary,
        "/experiments/quiz/runs/": lambda page: page.context["runs"][0].summary,
        work.get_absolute_url(): lambda page: page.context["runs"][0].summary,
        f"/runs/compare/?a={pk}&b={pk}": lambda page: page.context["runs"][0].summary,
        f"/api/runs/{pk}": lambda page: page.json()["summary"],
        "/api/runs": lambda page: page.json()["items"][0]["summary"],
    }.items():
        grades.correct(next(failed), "correctness", 1, reviewer)
        score += 1 / 16
        assert summary_in(reviewer_client.get(address))["train"]["score"] == pytest.approx(score), address


def test_a_large_run_sorts_corrected_cases_at_once_and_is_scored_when_asked(quiz, reviewer, viewer_client, monkeypatch):
    monkeypatch.setattr("experiments.views.runs.SCORED_UNASKED", 10)
    run(quiz, 2)
    whole = run(quiz, 2).runs.get()
    address, score = whole.get_absolute_url(), whole.summary["train"]["score"]
    for name, value in (("case-11", 1), ("case-12", 1), ("case-1", 0), ("case-12", None)):
        grades.correct(whole.trials.filter(revision__problem__name=name).first(), "correctness", value, reviewer)
    quick = viewer_client.get(address)
    assert "Score it again" in text_of(quick) and "Train correctness" not in text_of(quick)
    scored = viewer_client.get(f"{address}?score", follow=True)
    assert scored.context["run"].summary["train"]["score"] == pytest.approx(score)
    assert "Train correctness" in text_of(scored)
    shown = [
        [(case.revision_id, case.cause, case.sides[0][:3]) for case in page.context["answers"]["page"]]
        for page in (quick, scored)
    ]
    assert shown[0] == shown[1] and "case-1 " in text_of(quick) and "case-11" not in text_of(quick)


def test_a_verdict_says_that_its_grades_changed_and_is_recomputed_without_a_call(quiz, mock, reviewer, reviewer_client):
    iteration = measured(quiz, saying(quiz, "Think twice"))
    address, calls = iteration.get_absolute_url(), mock.count
    assert "would come out the same" in text_of(reviewer_client.post(f"{address}recompute/", follow=True))
    assert post_json(reviewer_client, f"/queue/{iteration.item_id}/approve", {}).status_code < 300
    for trial in {trial.revision_id: trial for trial in Trial.objects.filter(status="FAILED")}.values():
        grades.correct(trial, "correctness", 1.0, reviewer)
    assert "Since this verdict, the grades of" in text_of(reviewer_client.get(address))
    text = text_of(reviewer_client.post(f"{address}recompute/", follow=True))
    assert "Since this verdict" not in text and "counts a person's grade" in text
    first, second = Measurement.objects.order_by("id")
    iteration.item.refresh_from_db()
    assert (first.verdict, iteration.item.state, iteration.item.verdict) == ("better", "approved", "better")
    assert second.verdict != "better" and mock.count == calls


def test_a_verdict_whose_grades_changed_is_recomputed_before_it_can_be_approved(quiz, reviewer, reviewer_client):
    iteration = measured(quiz, saying(quiz, "Think twice"))
    approve = f"/queue/{iteration.item_id}/approve"
    grades.correct(Trial.objects.filter(status="FAILED").first(), "correctness", 1.0, reviewer)
    assert "Grades under its verdict have changed" in text_of(reviewer_client.get("/?show=stale"))
    refusal = post_json(reviewer_client, approve, {"reason": "Fine."})
    assert refusal.status_code == 409 and "Recompute the verdict" in refusal.text
    grades.recompute(iteration)
    assert post_json(reviewer_client, approve, {"reason": "Fine."}).status_code < 300


@pytest.fixture
def judged(transactional_db, mock):
    """Half of the answers are right, and the judge passes all."""
    mock.reply = lambda body: "Secret reasons.\nGRADE: PASS" if "Rubric" in prompt_of(body) else answer(body)
    cases = [ProblemSpec(f"c{n}", {"question": f"#{n}#", "expected": f"answer-{n}"}) for n in range(8, 12)]
    problem_set = import_problems("cases", ProblemFile("cases", cases)).problem_set
    made = {"settings": {"check": "judge"}, "templates": {"user": PLAIN}}
    experiment = create_experiment("judged", kind="prompt", problem_set=problem_set, model=PRICED, **made)
    run(experiment, seeds=2)
    return experiment


def test_blind_grades_measure_the_judge(judged, reviewer_client):
    iteration = measured(judged, saying(judged, "Guess"))
    assert "The judge is not checked" in text_of(reviewer_client.get(iteration.get_absolute_url()))
    page = reviewer_client.get("/experiments/judged/checks/blind/")
    while dealt := page.context["dealt"]:
        assert "Secret reasons" not in page.text
        form = {
            "name": "correctness",
            "value": int(dealt.answer == dealt.expected),
            "blind": "",
            "back": page.request["PATH_INFO"],
        }
        page = reviewer_client.post(f"/trials/{dealt.trial_id}/correct/", form, follow=True)
    [judge] = reviewer_client.get("/api/experiments/judged/checks").json()["judges"]
    counts = [(judge[name]["count"], judge[name]["of"]) for name in ("agreed", "wrongly_passed", "wrongly_failed")]
    assert (counts, judge["kappa"]["value"]) == ([(2, 6), (4, 4), (0, 2)], 0)
    assert "agrees with people on 2 of 6" in text_of(reviewer_client.get(iteration.get_absolute_url()))


def test_checks_are_changed_and_answers_regraded_on_the_site(judged, mock, admin_client):
    address, calls = "/experiments/judged/checks/", mock.count
    form = initial_data(admin_client.get(address))
    stale = form | guard_of(admin_client.get(address))
    rubric = admin_client.post(address, form | {"checks": 'check = "judge"\nrubric = "Be fair."'}, follow=True)
    assert "passes it Be fair." in text_of(rubric)
    admin_client.post(address, stale)
    assert get_experiment("judged").settings["rubric"] == "Be fair."
    own_code = form | {"checks": '[[checks]]\ntype = "python"\nfunction = "a:b"'}
    assert "runs your own code" in text_of(admin_client.post(address, own_code))
    page = admin_client.post(address, form | {"checks": '[[checks]]\ntype = "label"\nmust = true'}, follow=True)
    assert "haven’t graded 8 of the 8" in text_of(page)
    admin_client.post(f"{address}regrade/", {"start": button_value(admin_client.get(f"{address}regrade/"), "start")})
    work = finish(Work.objects.get(kind="regrade"))
    assert "the grades of 8 changed" in text_of(admin_client.get(work.get_absolute_url()))
    assert re.search(
        r"answer-8 1 1\.00 1\.00 1\.00.*no label", text_of(admin_client.get(f"/runs/{Run.objects.get().pk}/"))
    )
    assert mock.count == calls and get_experiment("judged").metrics["label"].must


def test_the_api_changes_the_judge_regrades_and_corrects(judged, admin_client):
    changed = post_json(
        admin_client, "/experiments/judged/checks", {"check": "judge", "judge": "openai:gpt-4o-mini"}, "put"
    )
    assert (
        changed.json()["behind"] == admin_client.get("/api/experiments/judged/estimates/regrade").json()["trials"] == 8
    )
    simulated = post_json(admin_client, "/experiments/judged/checks", {"check": "judge", "judge": "practice"}, "put")
    assert "simulated" in simulated.json()["detail"]
    work = finish(Work.objects.get(pk=post_json(admin_client, "/experiments/judged/regrade", {}).json()["id"]))
    assert (work.answers_regraded, work.grades_changed, work.model_specs) == (8, 0, ["openai:gpt-4o-mini"])
    dealt = admin_client.get("/api/experiments/judged/blind-answer").json()
    assert post_json(admin_client, f"/trials/{dealt['trial_id']}/corrections", {"value": 0}).json()["changed"] == 2
    assert admin_client.get("/api/experiments/judged/corrections").json()["items"][0]["by"] == "admin"


@pytest.mark.parametrize(
    ("answers", "check"),
    [
        (["billing", "sales"] * 3, "label"),
        (["(A)", "(B)", "(C)"], "label"),
        (["18", "1,450,000", "$3.50"], "number"),
        (["Paris", "New York", "Kyiv"], "contains"),
        ([{"city": "Oslo"}, {"city": "Rome"}], "json-fields"),
        ([{"name": "refund", "arguments": {"order": 7}}], "tool-call"),
        (["We are sorry, and will send another parcel today."], "judge"),
    ],
)
def test_a_new_experiment_gets_the_check_that_fits(db, admin_client, answers, check):
    cases = [ProblemSpec(f"c{n}", {"question": f"q{n}", "expected": each}) for n, each in enumerate(answers)]
    chosen = import_problems("cases", ProblemFile("cases", cases)).problem_set
    form = {"name": "new", "problem_set": chosen.pk, "model": "practice", "template_user": PLAIN, "check": "suggested"}
    text = text_of(admin_client.post("/new/?kind=prompt", form | {"preview": "", "sample_reply": "No idea"}))
    assert f"Suggested: {check}." in text
    assert ("has no preview" if check == "judge" else "No idea ✕ fails") in text
    assert check == "judge" or "✓ passes" in text
    admin_client.post("/new/?kind=prompt", form | {"create": ""})
    assert Experiment.objects.get().settings["check"] == check
