"""Whose fault a failure is, work in which everything crashes, and saying what is being waited for."""

import random
import re
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from experiments.models import Trial, Work
from experiments.runner import calls
from experiments.runner.foreground import finish
from experiments.runner.runner import work_on
from experiments.services import start
from experiments.services.control import resume, waiting_for
from experiments.services.limits import Limits
from experiments.services.outcomes import outcome
from tests.experiments.runner.test_limits import program
from tests.mock_model import HANG, SERVER_ERROR, error, prompt_of
from tests.quiz import SIZE, answer, make_quiz, measured, run, saying
from tests.servers import wait_until

UNKNOWN_400 = error(400, "odd_error", "Not today.")
TOO_LONG = error(400, "context_length_exceeded", "This model's maximum context length is 128000 tokens.")


def failing_on(numbers, fault):
    return lambda body: fault if int(re.search(r"#(\d+)#", prompt_of(body))[1]) in numbers else answer(body)


def crashed(work):
    return sorted(crash["problem"] for crash in outcome(work)["crashes"])


@pytest.mark.parametrize(
    ("fault", "numbers", "concurrency"),
    [(SERVER_ERROR, {0}, 1), (SERVER_ERROR, {SIZE - 1}, 1), (SERVER_ERROR, {0, 1, 2, 3}, 2), (UNKNOWN_400, {0, 7}, 16)],
)
def test_a_case_that_always_fails_while_others_succeed_is_a_named_crash(quiz, mock, fault, numbers, concurrency):
    mock.reply = failing_on(numbers, fault)
    work = run(quiz, concurrency=concurrency)
    assert work.state == "finished" and crashed(work) == [f"case-{number}" for number in sorted(numbers)]
    assert fault.body["error"]["message"] in outcome(work)["crashes"][0]["error"]


def test_that_holds_for_the_only_trial_left_to_a_new_process(quiz, mock):
    mock.reply = failing_on({SIZE - 1}, SERVER_ERROR)
    work = run(quiz, max_trials=SIZE - 1, concurrency=1)
    assert work.trials_outstanding == 1
    assert crashed(finish(resume(work, Limits(max_trials=SIZE)))) == [f"case-{SIZE - 1}"]


@pytest.mark.slow
def test_a_sorted_file_whose_first_cases_are_all_rejected_gets_through(transactional_db, mock):
    mock.reply = failing_on(range(12), UNKNOWN_400)
    work = run(make_quiz(size=30), concurrency=4)
    assert (work.state, work.trials_crashed) == ("finished", 12)


@pytest.mark.parametrize("fault", [UNKNOWN_400, SERVER_ERROR])
def test_a_fault_of_every_request_pauses_after_few_calls_and_is_no_score(transactional_db, mock, fault):
    mock.reply = lambda body: fault
    work = run(make_quiz(size=200), concurrency=8)
    assert (work.state, work.pause, work.trials_done) == ("paused", "outage", 0)
    assert mock.count < (20 if fault is SERVER_ERROR else 60)
    assert bool(work.resume_at) == (fault is SERVER_ERROR)


@pytest.mark.slow
def test_a_bad_spell_is_not_blamed_on_the_requests_that_meet_it(quiz, mock):
    weather = random.Random(1)
    mock.reply = lambda body: SERVER_ERROR if mock.count > 20 and weather.random() < 0.4 else answer(body)
    work = run(quiz, seeds=3, budget=100)
    while work.state == "paused":
        work = finish(resume(work, Limits()))
    assert (work.trials_done, work.trials_crashed) == (3 * SIZE, 0)


def test_work_in_which_everything_crashes_stops_early_and_is_no_baseline(quiz, mock, viewer_client):
    mock.reply = lambda body: TOO_LONG
    work = run(quiz, seeds=10, concurrency=2)
    assert work.state == "cancelled" and work.trials_done == mock.count == 12
    assert "every trial crashed" in work.message and "maximum context length" in work.message
    assert "every trial crashed" in viewer_client.get(work.runs.get().get_absolute_url()).text

    mock.reply = answer
    iteration = measured(quiz, saying(quiz, "Please."))
    assert not iteration.measurement.trials.filter(work=work).exists()


@pytest.mark.slow
def test_a_finished_run_of_crashes_is_no_baseline_either(transactional_db, mock):
    quiz = make_quiz(size=6)
    mock.reply = lambda body: TOO_LONG
    assert run(quiz).trials_crashed == 6
    mock.reply = answer
    assert not measured(quiz, saying(quiz, "Please.")).measurement.trials.filter(status="RUNTIME_ERROR").exists()


def test_a_comparison_or_campaign_of_crashes_has_no_verdict(quiz, mock):
    mock.reply = lambda body: TOO_LONG
    same = saying(quiz, "Please.")
    result = outcome(finish(start.compare(quiz, same, saying(quiz, "Think"), Limits(), require="no-worse").work))
    assert (result["state"], result["verdict"], result["passed"]) == ("cancelled", "incomplete", False)
    assert "every trial crashed" in result["sentence"]

    campaign = finish(start.start_campaign(quiz, 3, Limits()))
    assert (campaign.state, campaign.steps_done) == ("cancelled", 0)


@pytest.mark.slow
def test_crashes_at_the_top_of_a_file_do_not_stop_the_rest(transactional_db, mock):
    mock.reply = failing_on(range(20), TOO_LONG)
    work = run(make_quiz(size=40), concurrency=1)
    assert (work.state, work.trials_crashed, work.trials_done) == ("finished", 20, 40)


@contextmanager
def going(*pieces):
    stop = threading.Event()

    def worker(work):
        work_on(work.pk, stop, grace=0)
        connection.close()

    threads = [threading.Thread(target=worker, args=[work]) for work in pieces]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_a_hanging_provider_and_the_work_behind_it_are_explained(quiz, mock, monkeypatch, viewer_client, token_client):
    monkeypatch.setattr(calls, "LONG_WAIT", 0.05)
    mock.reply = lambda body: HANG
    first, second = (start.start_run(quiz, 1, Limits(concurrency=2)) for _ in range(2))
    with going(first):
        assert re.match(rf"Waiting for openai:gpt-4o at {mock.url}.* case-0 ", wait_until(lambda: waiting_for(first)))
        assert "Waiting for openai:gpt-4o" in viewer_client.get(first.get_absolute_url()).text
        assert "case-0" in token_client("viewer").get(f"/api/work/{first.pk}").json()["waiting_for"]
        with going(second):
            wait_until(lambda: f"behind work {first.pk} (run of quiz)" in waiting_for(second))
    first.refresh_from_db()
    assert first.uncertain_cost > 0 == first.cost and not Trial.objects.done().exists()
    assert "Uncertain" in viewer_client.get(first.get_absolute_url()).text


@pytest.mark.slow
def test_a_slow_program_is_named(transactional_db, tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "LONG_WAIT", 0.05)
    experiment = program(tmp_path, "{}")
    (tmp_path / "agent.py").write_text("import time; time.sleep(60)")
    work = start.start_run(experiment, 1, Limits())
    with going(work):
        assert "your program, which has been running on c0" in wait_until(lambda: waiting_for(work))


def test_work_that_no_worker_takes_says_so(quiz):
    work = start.start_run(quiz, 1, Limits())
    assert waiting_for(work) == ""
    Work.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    assert "Waiting for a worker" in waiting_for(Work.objects.get())
