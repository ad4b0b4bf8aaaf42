import pytest

from experiments.models import Experiment, Trace, Trial
from experiments.services import start
from experiments.services.limits import Limits
from tests.experiments.views.reading import text_of
from tests.quiz import make_quiz, run

MARKUP = "<img src=x>"


@pytest.fixture
def show(db, viewer_client):
    work = start.start_run(make_quiz(model="practice", size=1), 1, Limits())

    def page_of(kind, trace, **result):
        Experiment.objects.update(pipeline_kind=kind)
        Trial.objects.update(state="done", **{"status": "DONE", **result})
        Trace.objects.create(trial=work.trials.get(), data=trace)
        page = viewer_client.get(work.trials.get().get_absolute_url())
        assert MARKUP not in page.text
        return page

    return page_of


def witness_round(number, code, state, **more):
    turn = {"code": code, "positions": [], "ignored": [], "load_error": "", "contributed": False}
    options = [{"label": "A", "result": "2", "backers": ["b"]}, {"label": "B", "result": "1", "backers": ["a"]}]
    row = {
        "call": f"f('{MARKUP}')",
        "state": state,
        "claims": {},
        "results": {"a": "1", "b": "2"},
        "expected": "2",
        "failing": ["a"],
        "ruling": {"options": options, "choice": "A", "reason": "Two it is."} if state == "ruled" else None,
    }
    return {"number": number, "writers": {"a": turn, "b": turn}, "witnesses": [row], "escalations": [], **more}


def test_a_witness_trace_tells_the_story(show):
    escalations = [{"kind": "broken-witness", "writer": "a", "calls": ["f(1)"]}]
    trace = {
        "spec": f'def f(x):\n    "{MARKUP}"',
        "rounds": [witness_round(1, "old", "ruled", escalations=escalations), witness_round(2, "new", "frozen")],
        "deadlock": {"kind": "breaks-frozen", "cause": "A won't budge.", "calls": []},
        "judge": {"a": {"passed": 1, "total": 2, "misses": [{"call": "f(9)", "expected": "8", "result": "7"}]}},
    }
    trace["rounds"][0]["unrunnable"] = [{"call": "f(-1)", "results": {"a": "timed out", "b": "timed out"}}]
    page = show("witness", trace, status="DEADLOCK", diagnoses=[{"kind": "trading-sides", "text": MARKUP}])
    for told in (
        "ruled for B",
        "Two it is.",
        "f(-1) A: timed out",
        "None of its witnesses counts",
        "✕ Writer A: 1",
        "Escalation",
        "A won't budge.",
        "f(9) 7 8",
        "Trading sides",
    ):
        assert told in text_of(page)
    assert '<div class="removed"><span class="n">old</span></div><div class="added"><span class="n">new' in page.text


def test_a_prompt_trace_gives_the_judges_reasons(show):
    grade = {"name": "correctness", "type": "judge", "value": 0, "reason": "Off topic.", "judge": {"replies": []}}
    trace = {"user": "Q", "answer": MARKUP, "expected": "4", "grades": [grade]}
    assert "The judge’s reasons: Off topic." in text_of(show("prompt", trace))


def test_a_command_trace_gives_standard_error_and_the_session(show):
    trace = {"command": ["python", "my agent.py"], "exit_status": 3, "seconds": 1, "stderr": MARKUP, "session": "a/b c"}
    page = show("command", trace | {"log": "All \x1b[31mred\x1b[0m"})
    assert "All red" in text_of(page)
    assert "python 'my agent.py'" in text_of(page)
    assert "exit status 3" in text_of(page)
    assert "question riddle #0#" in text_of(page)
    assert "/coach/sessions/a/b%20c/" in page.text


@pytest.mark.parametrize(
    ("kind", "part"),
    [("witness", {"spec": "def f(): ..."}), ("prompt", {"user": "Q"}), ("command", {"command": ["x"]})],
)
def test_a_crash_is_in_plain_sight_with_what_there_is_of_the_trace(show, kind, part):
    text = text_of(show(kind, part, status="RUNTIME_ERROR", error="It broke."))
    assert "It crashed, and counts as a failure. It broke." in text
    assert "Simulated" in text


def test_the_practice_models_replies_are_marked(transactional_db, viewer_client):
    trial = run(make_quiz(model="practice", size=1)).trials.get()
    assert "Simulated" in text_of(viewer_client.get(f"/trials/{trial.pk}/calls/"))
