import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.db.models import Sum

from experiments.errors import InputError
from experiments.models import StoredReply
from experiments.runner import limits
from experiments.runner.foreground import finish
from experiments.runner.runner import work_on
from experiments.services import start
from experiments.services.control import resume
from experiments.services.experiments import get_experiment
from experiments.services.limits import Limits
from experiments.services.loading import create_from_file
from tests.quiz import SIZE, make_quiz, run

LONG_REPLY = "word " * 2000


def side_by_side(*pieces):
    def worker(work):
        work_on(work.pk, threading.Event())
        connection.close()

    with ThreadPoolExecutor(len(pieces)) as pool:
        list(pool.map(worker, pieces))


def test_the_budget_counts_calls_in_flight_across_workers(quiz, mock):
    mock.reply, mock.delay = lambda body: LONG_REPLY, 0.02
    work = start.start_run(quiz, 2, Limits(budget=0.3, concurrency=32))
    side_by_side(work, work, work)

    work.refresh_from_db()
    assert (work.state, work.pause) == ("paused", "limit")
    assert 0.2 < work.cost <= 0.3
    assert work.cost == pytest.approx(StoredReply.objects.aggregate(cost=Sum("cost"))["cost"])

    calls = mock.count
    assert finish(resume(work, Limits())).state == "paused" and mock.count == calls
    assert finish(resume(work, Limits(budget=5))).state == "finished" and mock.count == 2 * SIZE


def test_an_unknown_price_is_limited_in_tokens(transactional_db, mock):
    mock.reply = lambda body: LONG_REPLY
    work = run(make_quiz(model="openai:homemade"), max_tokens=20_000)
    assert work.pause == "limit" and 10_000 < work.tokens <= 20_000 and not work.cost_is_known


def test_no_more_trials_than_allowed_are_started(quiz, mock):
    work = start.start_run(quiz, 1, Limits(max_trials=7, concurrency=1))
    side_by_side(work, work)
    work.refresh_from_db()
    assert (work.state, work.trials_done, mock.count) == ("paused", 7, 7)


def test_a_limit_that_is_just_enough_finishes(quiz):
    assert run(quiz, max_trials=SIZE).state == "finished"


def test_concurrency_holds_across_workers_and_pieces_of_work(quiz, mock):
    mock.delay = 0.03
    first, second = (start.start_run(quiz, 1, Limits(concurrency=4)) for _ in range(2))
    side_by_side(first, first, second)
    assert 1 < mock.peak <= 4 and mock.count == 2 * SIZE


def program(tmp_path, last_line):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "main.md").write_text("Go.")
    (tmp_path / "cases.csv").write_text("id\n" + "\n".join(f"c{n}" for n in range(8)))
    (tmp_path / "agent.py").write_text(f"print({last_line!r})")
    (tmp_path / "e.toml").write_text(
        f'pipeline = "command"\ncommand = [{sys.executable!r}, "-S", "agent.py"]\n'
        'problems = "cases.csv"\nprompts = "prompts"\n[weights]\nspeed = 1\n'
    )
    create_from_file("agent", tmp_path / "e.toml")
    return get_experiment("agent")


def test_a_command_stays_within_its_budget(transactional_db, tmp_path):
    experiment = program(tmp_path, "a crash, which shows nothing of what a trial costs")
    run(experiment)
    (tmp_path / "agent.py").write_text("""print('{"metrics": {"speed": 1}, "cost": 3}')""")
    work = run(experiment, concurrency=8)
    assert (work.pause, work.cost, work.trials_done) == ("limit", 9, 3)


def test_a_command_that_reports_no_cost_is_limited_in_trials(transactional_db, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DEFAULT_UNPRICED_TRIALS", 5)
    work = run(program(tmp_path, '{"metrics": {"speed": 1}}'))
    assert (work.pause, work.trials_done) == ("limit", 5)
    assert finish(resume(work, Limits(max_trials=8))).state == "finished"


def test_a_missing_metric_is_a_crash(transactional_db, tmp_path):
    summary = run(program(tmp_path, '{"metrics": {"other": 1}}')).runs.get().summary
    assert summary["statuses"] == {"RUNTIME_ERROR": 8} and summary["train"]["score"] == 0


def test_trials_of_an_edited_program_are_not_mixed_with_the_old(transactional_db, tmp_path):
    work = run(program(tmp_path, '{"metrics": {"speed": 0}}'), max_trials=3)
    (tmp_path / "agent.py").write_text("""print('{"metrics": {"speed": 1.0}}')""")
    work = finish(resume(work, Limits(max_trials=20)))
    old, new = work.runs.order_by("id")
    assert (old.state, old.summary["train"]) == ("cancelled", None)
    assert new.summary["train"]["speed"] == 1


@pytest.mark.parametrize("limit", [{"budget": -1}, {"budget": float("nan")}, {"concurrency": 0}, {"max_trials": -1}])
def test_senseless_limits_are_refused(limit):
    with pytest.raises(InputError, match="must be from"):
        Limits(**limit)


def test_work_whose_program_has_gone_pauses_without_a_score(transactional_db, tmp_path):
    work = start.start_run(program(tmp_path, "{}"), 1, Limits())
    shutil.rmtree(tmp_path)
    assert (finish(work).state, work.trials_done) == ("paused", 0)
