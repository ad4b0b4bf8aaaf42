from dataclasses import replace

import pytest

from experiments.models import Lease, StoredReply, Trace, Trial, Work
from experiments.providers.base import Reply, Request
from experiments.runner.dispatcher import Dispatcher
from experiments.runner.exchange import Exchange, Outbox, TrialResult
from experiments.runner.foreground import finish
from experiments.runner.leases import Reaper, environment_digest, take_lease
from experiments.runner.limits import Amount, Needs
from experiments.services import start
from experiments.services.limits import Limits
from tests.quiz import SIZE

ONE = Needs(slots_wanted=1, trials_per_slot=1)


@pytest.fixture
def work(quiz):
    return start.start_run(quiz, 1, Limits())


def holding_one(work):
    exchange = Exchange(take_lease(work), runs_users_program=False, only_trial=None)
    return exchange, exchange.make(1, Outbox(), ONE).claims[0]


def paid_reply(claim):
    request = Request.of("answerer", "", "Question: riddle #0#")
    reply = StoredReply.of(request, Reply("kept", "m", 1, 1, None), trial_id=claim.id, position="answer")
    return Outbox(replies=[reply], spent=Amount(0.5))


def test_a_worker_that_wakes_too_late_keeps_its_reply_but_not_its_result(work, mock):
    exchange, claim = holding_one(work)
    exchange.lease.release()

    late = replace(paid_reply(claim), results=[TrialResult(claim.id, "PASSED", {"correctness": 1})])
    assert not exchange.make(2, late, ONE).running
    assert not Trace.objects.exists()

    assert finish(work).state == "finished"
    assert Trace.objects.get(trial=claim.id).data["answer"] == "kept"
    assert mock.count == SIZE - 1 and work.cost > 0.5


def test_a_repeated_commit_counts_once(work):
    exchange, claim = holding_one(work)
    outbox = replace(paid_reply(claim), results=[TrialResult(claim.id, "PASSED", {"correctness": 1})])
    for _ in range(2):
        exchange.make(2, outbox, ONE)
    work.refresh_from_db()
    assert (work.cost, work.trials_done) == (0.5, 1)


def test_a_dead_process_loses_its_trials_at_once(work):
    _, claim = holding_one(work)
    Lease.objects.update(process_started=0)
    Reaper(take_lease(work)).look()
    trial = Trial.objects.get(pk=claim.id)
    assert (trial.state, trial.workers_lost) == ("pending", 1)


def test_a_silent_process_loses_its_trials_but_a_beating_one_keeps_them(work, settings):
    settings.KIBITZER_LEASE_SECONDS = 2
    exchange, claim = holding_one(work)
    reaper = Reaper(take_lease(work))
    for beat in range(2, 8):
        reaper.look()
        exchange.make(beat, Outbox(), replace(ONE, trials_held=1))
    assert Trial.objects.get(pk=claim.id).state == "leased"

    for _ in range(3):
        reaper.look()
    trial = Trial.objects.get(pk=claim.id)
    assert (trial.state, trial.workers_lost) == ("pending", 0)


@pytest.mark.parametrize("variable", ["OPENAI_BASE_URL", "OPENAI_API_KEY"])
def test_a_worker_with_another_address_or_key_leaves_a_commands_work_alone(work, monkeypatch, variable):
    Work.objects.update(environment=environment_digest(work))
    assert list(Dispatcher().due()) == [work.pk]
    monkeypatch.setenv(variable, "http://127.0.0.1:1/v1")
    assert list(Dispatcher().due()) == []


def test_a_duplicate_delivery_is_dropped():
    dispatcher = Dispatcher()
    with dispatcher.turn(1) as first, dispatcher.turn(1) as second:
        assert first and not second
    assert dispatcher.is_idle
