import time

import pytest
from django.utils import timezone

from experiments.models import StoredReply, Trace, Trial, Work
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.runner.foreground import finish
from experiments.services import start
from experiments.services.control import resume
from experiments.services.experiments import create_experiment
from experiments.services.limits import Limits
from experiments.services.outcomes import outcome
from experiments.services.problems import import_problems
from tests.mock_model import BAD_KEY, CUT_OFF, HTML, QUOTA, SERVER_ERROR, UNKNOWN_MODEL, error, prompt_of, throttled
from tests.quiz import PRICED, SIZE, answer, run, saying


def failing_after(mock, calls, fault):
    first = mock.count
    mock.reply = lambda body: answer(body) if mock.count - first <= calls else fault


@pytest.mark.parametrize("fault", [QUOTA, BAD_KEY, UNKNOWN_MODEL, SERVER_ERROR])
def test_an_outage_midway_loses_no_problem_and_makes_no_score(quiz, mock, fault):
    failing_after(mock, 13, fault)
    work = run(quiz, concurrency=2)

    paused = outcome(work)
    assert (paused["state"], paused["planned"], paused["statuses"]["PENDING"]) == ("paused", SIZE, SIZE - 13)
    assert paused["train"] is None and paused["held_out"] is None
    assert fault.body["error"]["message"] in work.message

    mock.reply, mock.count = answer, 0
    done = outcome(finish(resume(work, Limits())))
    assert done["statuses"] == {"PASSED": 10, "FAILED": 10}
    assert done["held_out"]["correctness"] == 0.5
    assert mock.count == SIZE - 13
    assert Trace.objects.count() == SIZE


def test_no_verdict_while_planned_trials_are_missing(quiz, mock):
    failing_after(mock, 15, QUOTA)
    iteration = start.propose(quiz, saying(quiz, "Think twice"), "", None, Limits())
    work = finish(iteration.work)

    iteration.refresh_from_db()
    assert iteration.measurement is None and iteration.item.state == "measuring"
    assert outcome(work)["verdict"] == "incomplete"

    mock.reply = answer
    assert outcome(finish(resume(work, Limits())))["verdict"] == "better"


def test_passing_faults_only_delay(quiz, mock):
    faults = [SERVER_ERROR, CUT_OFF, HTML, throttled(0), SERVER_ERROR]
    mock.reply = lambda body: faults.pop() if faults and mock.count % 3 == 0 else answer(body)
    assert outcome(run(quiz))["statuses"] == {"PASSED": 10, "FAILED": 10}
    assert not faults and StoredReply.objects.count() == SIZE


def test_retry_after_is_honoured_and_rate_limits_cut_the_concurrency(quiz, mock):
    times = []

    def reply(body):
        if "#0#" in prompt_of(body):
            times.append(time.monotonic())
            if len(times) == 1:
                return throttled(0.4)
        return answer(body)

    mock.reply = reply
    work = run(quiz, concurrency=64)
    assert times[1] - times[0] > 0.35
    assert work.state == "finished" and work.throttle < 0.6


def test_a_long_retry_after_pauses_until_that_time(quiz, mock):
    mock.reply = lambda body: throttled(3600)
    work = run(quiz)
    assert (work.resume_at - timezone.now()).total_seconds() == pytest.approx(3600, abs=30)


def test_waiting_goes_on_when_the_reset_time_has_come(quiz, mock):
    failing_after(mock, 3, QUOTA)
    work = run(quiz)
    mock.reply = answer
    Work.objects.update(resume_at=timezone.now())
    assert finish(work, wait=True).state == "finished"


def test_a_bad_key_is_not_waited_for(quiz, mock):
    mock.reply = lambda body: BAD_KEY
    assert finish(start.start_run(quiz, 1, Limits()), wait=True).state == "paused"


def test_a_request_that_the_provider_rejects_is_a_failure_in_plain_sight(quiz, mock):
    too_long = error(400, "context_length_exceeded", "This model's maximum context length is 128000 tokens.")
    mock.reply = lambda body: too_long if "#1#" in prompt_of(body) else answer(body)
    result = outcome(run(quiz))
    assert result["statuses"] == {"PASSED": 9, "FAILED": 10, "RUNTIME_ERROR": 1}
    assert result["train"]["correctness"] == 7 / 16
    assert "maximum context length" in Trial.objects.get(status="RUNTIME_ERROR").error


def test_a_trial_of_many_calls_buys_none_of_them_twice(transactional_db, mock):
    reference = 'def twice(x):\n    """Double x."""\n    return 2 * x\n'
    problem = ProblemSpec("twice", {"reference": reference, "inputs": ["twice(3)"], "rivals": []})
    problems = import_problems("one", ProblemFile("functions", [problem])).problem_set
    writer = "```python\ndef twice(x):\n    return {0} * x\nassert twice(1) == {0}\n```"
    script = [writer.format(2), writer.format(3), QUOTA, "1: A - So be it.", QUOTA]
    mock.reply = lambda body: script.pop(0) if script else writer.format(2)

    work = run(create_experiment("witness", problem_set=problems, model=PRICED))
    for replies in (2, 3):
        assert (work.state, StoredReply.objects.count()) == ("paused", replies)
        work = finish(resume(work, Limits()))
    assert work.state == "finished" and mock.count == StoredReply.objects.count() + 2
    assert Trial.objects.get().cost == pytest.approx(work.cost)
