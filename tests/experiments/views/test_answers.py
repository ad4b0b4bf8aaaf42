import re

import pytest

from experiments.metric import Metric, Scale
from experiments.models import CaseIndex, Problem, ProblemSet, Trace, Trial
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.services import cases, start
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.outcomes import outcome
from experiments.services.problems import import_problems, save_problem
from kibitzer_site.commands._output import describe
from tests.experiments.views.reading import guard_of, initial_data, text_of
from tests.mock_model import prompt_of
from tests.quiz import answer, case, make_quiz, measured, run, saying
from tests.tickets import make_tickets


def trading(body):
    """With advice it learns cases 10 to 14, and forgets case 3."""
    prompt = prompt_of(body)
    return "<think>Long thought.</think>It is <b>wrong</b>" if "Think" in prompt and "#3#" in prompt else answer(body)


def names(page):
    return [row.revision.problem.name for row in page.context["answers"]["rows"]]


def tabs(page):
    return {title: number for _, title, number in page.context["answers"]["tabs"]}


def test_an_iteration_sorts_its_cases_as_the_verdict_does(quiz, mock, viewer_client):
    mock.reply = trading
    iteration = measured(quiz, saying(quiz, "Think"))
    address = iteration.get_absolute_url()
    page = viewer_client.get(address)
    assert tabs(page) == {"Broke": 1, "Fixed": 5, "Still failing": 5, "Passing": 9}
    assert names(page) == iteration.measurement.report["broken"] == ["case-3"]
    assert "riddle #3# Expected answer-3" in text_of(page)
    assert "<del>answer-3</del>" in page.text
    assert "<ins>It is &lt;b&gt;wrong&lt;/b&gt;</ins>" in page.text
    assert "Its reasoning Long thought." in text_of(page)
    assert not re.search(r"\bM\b|mtok|weights", text_of(page))
    assert "Mark as" not in page.text

    assert names(viewer_client.get(address, {"q": "RIDDLE #12#"})) == ["case-12"]
    assert names(viewer_client.get(address, {"q": "is <b>WRONG"})) == ["case-3"]
    assert names(viewer_client.get(address, {"q": "question"})) == []
    assert tabs(viewer_client.get(address, {"category": "hard"})) == {
        "Broke": 0,
        "Fixed": 5,
        "Still failing": 5,
        "Passing": 0,
    }
    assert (
        tabs(viewer_client.get(address, {"check": "correctness", "q": " ", "show": "x", "page": "y"}))["Passing"] == 0
    )

    CaseIndex.objects.all().delete()  # As with what an earlier release stored.
    assert tabs(viewer_client.get(address)) == tabs(page)


def test_the_rows_of_a_dropped_candidate_say_so(transactional_db, mock, viewer_client):
    quiz = make_quiz(size=80)
    mock.reply = lambda body: "no idea" if "Guess" in prompt_of(body) else f"answer-{prompt_of(body).split('#')[1]}"
    page = viewer_client.get(measured(quiz, saying(quiz, "Guess")).get_absolute_url(), {"show": "untried"})
    assert tabs(page) == {"Broke": 24, "Fixed": 0, "Still failing": 0, "Not tried": 56}
    assert "Not tried, because the candidate was dropped early." in text_of(page)
    assert "correctness 100% → 0% on the 24 that were tried" in text_of(page)


def test_a_run_finds_the_flaky_and_the_never_passed(quiz, mock, viewer_client):
    measured(quiz, saying(quiz, "Think"))
    replies = iter(["answer-1", ""])
    mock.reply = lambda body: next(replies) if "#1#" in prompt_of(body) else answer(body)
    address = run(quiz, seeds=2).runs.get().get_absolute_url()
    page = viewer_client.get(address)
    assert tabs(page) == {"Failing": 11, "Flaky": 1, "Never passed": 5, "Passing": 9}
    assert page.context["answers"]["causes"] == [("Fails correctness", 10), ("The reply was empty", 1)]
    assert names(viewer_client.get(address, {"cause": "The reply was empty"})) == ["case-1"]
    assert "passed 1 of 2" in text_of(viewer_client.get(address, {"show": "flaky"}))
    assert names(viewer_client.get(address, {"show": "never"})) == [f"case-{number}" for number in range(15, 20)]


def test_tool_calls_and_a_programs_log_are_answers_too(quiz, viewer_client):
    address = run(quiz).runs.get().get_absolute_url()
    traces = Trace.objects.filter(trial__revision__problem__name="case-12")
    for trace, shown in (
        (
            {"answer": "", "tool_calls": [{"name": "refund", "arguments": {"order": 7}}]},
            '[Calls refund with {"order": 7}]',
        ),
        ({"log": "Routed to CAFÉ", "metrics": {"correctness": 0}}, "Routed to CAFÉ correctness 0"),
    ):
        traces.update(data=trace)
        assert shown in text_of(viewer_client.get(address))


def test_the_command_line_names_the_one_metric(quiz):
    assert "    train  correctness 50%\n held-out  correctness 50%\n" in describe(outcome(run(quiz)))


def test_a_correction_from_an_old_page_is_refused_and_a_list_stays_a_list(quiz, admin_client):
    problem = save_problem(quiz.problem_set, case(12, data={"question": "riddle #12#", "expected": ["a", "b"]}))
    page = admin_client.get(run(quiz).runs.get().get_absolute_url())
    address = f"/experiments/quiz/problems/{problem.pk}/expected/"
    for expected in ('["a", "c"', '["a", "c"]', "late"):
        admin_client.post(address, guard_of(page, address) | {"expected": expected})
    problem.refresh_from_db()
    assert (problem.revision.number, problem.revision.data["expected"]) == (3, ["a", "c"])


def test_a_failure_becomes_a_case_through_the_api(quiz, token_client):
    run(quiz)
    trial, client = Trial.objects.get(revision__problem__name="case-15"), token_client("admin")

    def add(**body):
        return client.post("/api/experiments/quiz/cases", body, "application/json")

    revision = add(trial=trial.pk, columns={"question": "again #15#"}).json()["revision"]
    assert (revision["split"], revision["category"]) == ("held-out", "hard")
    assert revision["data"] == {"question": "again #15#", "expected": "answer-15"}
    assert add(columns={"question": "new #3#", "expected": "answer-3"}, critical=True).json()["critical"]
    assert add(trial=trial.pk, columns={"expected": "other"}).status_code == 409
    assert add(columns={"id": "case-1", "question": "x", "expected": "y"}).status_code == 409
    assert "question" in add(columns={"text": "lacks the prompt's column", "expected": "y"}).json()["detail"]
    assert Problem.objects.count() == 22


def test_runs_of_two_experiments_from_one_file_pair_their_cases(quiz, viewer_client):
    other = make_quiz("other")
    save_problem(ProblemSet.objects.get(name="other"), ProblemSpec("case-1", {"question": "#1#", "expected": "x"}))
    a, b = (run(experiment).runs.get().pk for experiment in (quiz, other))
    rows = viewer_client.get(f"/runs/compare/?a={a}&b={b}").context["rows"]
    assert [row.change for row in rows] == [0] * 19 + [None]
    assert rows[-1].edited


@pytest.mark.parametrize(
    ("score", "level", "change"),
    [(1.42, "71%", "+71 points"), (1.996, "99.8%", "+100 points"), (0.02, "1%", "+1 point"), (0, "0%", "0 points")],
)
def test_one_metric_is_written_in_its_own_terms(score, level, change):
    scale = Scale.of({"correctness": Metric(2.0), "mtok": Metric(0.0)})
    assert (scale.name, scale.level(score), scale.change(score)) == ("correctness", level, change)
    assert Scale.of({"correctness": Metric(2.0), "mtok": Metric(-0.1)}).name == "M"


def test_the_overview_outlasts_a_change_of_cases_and_says_so(quiz, viewer_client):
    measured(quiz, saying(quiz, "Think twice"))
    before = viewer_client.get("/experiments/quiz/")
    assert "before the problems changed" not in text_of(before)
    cases.set_critical(Problem.objects.get(name="case-1"), True)
    after = viewer_client.get("/experiments/quiz/")
    assert "50% in iteration 1, before the problems changed" in text_of(after)
    assert after.context["path"] == before.context["path"] is not None
    assert {trace["name"]: trace["y"] for trace in after.context["progress"]["data"]}["Better"] == [1]
    assert "what was measured before the problems changed" in text_of(after)


def test_a_label_that_no_other_case_has_is_questioned_wherever_it_is_typed(transactional_db, admin_client):
    tickets = make_tickets("tickets", "practice", 40)
    address, doubt = f"{run(tickets).runs.get().get_absolute_url()}?q=10001", "No other case expects “acount”."
    problem = Problem.objects.get(name="ticket-1")
    cases.correct_expected(problem, "acount")
    assert f"{doubt} Did you mean “account”?" in text_of(admin_client.get(address))
    cases.correct_expected(problem, "returns" if problem.revision.data["expected"] != "returns" else "billing")
    page = text_of(admin_client.get(address))
    assert "now expects" in page and "No other case" not in page

    new_case = f"/trials/{Trial.objects.first().pk}/new-case/"
    form = guard_of(admin_client.get(new_case)) | {"column-text": "Close it.", "column-expected": "acount"}
    assert doubt in text_of(admin_client.post(new_case, form, follow=True))
    edit = f"/admin/experiments/problem/{problem.pk}/change/"
    page = admin_client.get(edit)
    form = guard_of(page) | initial_data(page) | {"column-expected": "Biling"}
    assert "Did you mean “billing”?" in text_of(admin_client.post(edit, form, follow=True))
    body = {"columns": {"text": "Hire me.", "expected": "jobs"}}
    added = admin_client.post("/api/experiments/tickets/cases", body, "application/json")
    assert added.json()["warning"] == "No other case expects “jobs”."


def test_free_text_is_no_label(db):
    quiz = make_quiz(model="practice")
    assert not cases.KnownAnswers(quiz.problem_set).doubt(Problem.objects.first())


def test_a_witness_that_failed_becomes_a_hidden_input(transactional_db, admin_client):
    function = {"reference": 'def half(n):\n    """Halve it."""\n    return n // 2\n', "inputs": ["half(4)"]}
    halves = import_problems("halves", ProblemFile("functions", [ProblemSpec("half", function)])).problem_set
    trial = start.start_run(create_experiment("demo", problem_set=halves), 1, Limits()).trials.get()
    rows = [
        ("half(2)", "agreed", []),
        ("half(3)", "open", []),
        ("half(4)", "ruled", ["a"]),
        ("half(5)", "ruled", ["b"]),
    ]
    witnesses = [dict(zip(("call", "state", "failing"), row, strict=True)) for row in rows]
    Trace.objects.create(trial=trial, data={"rounds": [{"witnesses": witnesses}] * 2})

    address = f"/trials/{trial.pk}/new-case/"
    page = admin_client.get(address)
    assert initial_data(page) == {"inputs": "half(3)\nhalf(5)"}
    assert "is not a call of half" in text_of(admin_client.post(address, guard_of(page) | {"inputs": "third(3)"}))
    admin_client.post(address, guard_of(page) | {"inputs": "half(4)\r\nhalf(3)\r\n"})
    assert Problem.objects.get().revision.data["inputs"] == ["half(4)", "half(3)"]

    def add(**body):
        return admin_client.post("/api/experiments/demo/cases", body, "application/json")

    assert add(trial=trial.pk).json()["revision"]["data"]["inputs"] == ["half(4)", "half(3)", "half(5)"]
    assert [
        add(**body).status_code for body in ({"trial": trial.pk}, {}, {"trial": trial.pk, "columns": {"inputs": 1}})
    ] == [409, 400, 400]
