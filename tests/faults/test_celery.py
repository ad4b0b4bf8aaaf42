"""Celery's own `celery` command as the worker, on real Redis and PostgreSQL."""

import json
import signal
import subprocess
import sys

import pytest
from redis import Redis

from experiments.runner.broker import QUEUE
from tests.faults.lab import Lab
from tests.mock_model import HANG
from tests.quiz import answer
from tests.servers import wait_until

pytestmark = pytest.mark.services
CELERY = [sys.executable, "-m", "celery", "-A", "kibitzer_site"]
WITHOUT_SWEEP = "import kibitzer_site.celery as c, celery.__main__ as m; c.dispatcher.due = lambda: []; m.main()"


@pytest.fixture
def team(team_env, model, tmp_path, postgres, redis):
    with Lab(team_env | model.env, tmp_path) as lab:
        lab.postgres, lab.redis = postgres, redis
        lab.quiz("quiz", 20)
        model.reply = answer
        yield lab


def start_worker(lab, name="one", sweep=True, **env):
    """With a home of its own, as on another machine."""
    program = CELERY if sweep else [sys.executable, "-c", WITHOUT_SWEEP, *CELERY[-2:]]
    log = lab.folder / f"{name}.log"
    log.touch()
    command = [*program, "worker", "--hostname", name, "--loglevel", "info", "--without-mingle"]
    env = lab.env | {"KIBITZER_HOME": str(lab.folder / name)} | env
    with log.open("w") as output:
        lab.started.append(subprocess.Popen(command, env=env, cwd=lab.folder, stdout=output, stderr=output))
    wait_until(lambda: " ready." in log.read_text() or lab.started[-1].poll() is not None)
    assert " ready." in log.read_text(), log.read_text()
    return lab.started[-1]


def queued(lab):
    with Redis.from_url(lab.redis.url) as redis:
        return redis.llen(QUEUE)


def finished(lab):
    return not lab.count("work WHERE state != 'finished'")


def test_starting_and_resuming_work_publish_a_task_that_a_stock_worker_takes(team):
    team.command("run quiz --seeds 1 --max-trials 5 --detach")
    assert queued(team) == 1
    start_worker(team, sweep=False, CELERY_BROKER_URL="another-project://", CELERY_RESULT_BACKEND="django-db")
    wait_until(lambda: team.count("work WHERE state = 'paused'") and not team.count("lease"))
    team.command("resume --max-trials 100 --detach")
    wait_until(lambda: finished(team))
    assert team.count("trial WHERE state = 'done'") == 20


def test_the_task_reaches_every_worker_and_shows_as_active(team, model):
    model.reply = lambda body: HANG
    for name in ("one", "two"):
        start_worker(team, name, sweep=False)
    team.spawn("worker", stderr=subprocess.PIPE).stderr.readline()
    work = team.command("run quiz --seeds 1 --detach")["work"]
    wait_until(lambda: team.count("lease") == 3 and not queued(team))
    inspect = [*CELERY, "inspect", "active", "--json", "--timeout", "5"]
    active = json.loads(subprocess.check_output(inspect, env=team.env, cwd=team.folder))
    assert [[(task["name"], task["args"]) for task in tasks] for tasks in active.values()] == [
        [("kibitzer.work_on", [work])]
    ] * 3


def test_a_warm_shutdown_waits_for_calls_in_flight_and_hands_back_the_rest(team, model):
    model.delay = 6
    worker = start_worker(team)
    team.command("run quiz --seeds 1 --concurrency 4 --detach")
    wait_until(lambda: model.in_flight == 4)
    worker.terminate()
    assert worker.wait(60) == 0
    assert (team.count("trial WHERE state = 'done'"), model.count, team.count("lease")) == (4, 4, 0)

    model.delay = 0
    start_worker(team, "two")
    wait_until(lambda: finished(team))
    assert model.count == 20 and not team.count("trial WHERE workers_lost > 0")


@pytest.mark.parametrize("signals", [[signal.SIGQUIT], [signal.SIGINT, signal.SIGINT]])
def test_a_cold_shutdown_does_not_wait(team, model, signals):
    model.reply = lambda body: HANG
    worker = start_worker(team)
    team.command("run quiz --seeds 1 --detach")
    wait_until(lambda: model.count)
    for number in signals:
        worker.send_signal(number)
        wait_until(lambda: worker.poll() is not None or "Warm shutdown" in (team.folder / "one.log").read_text())
    assert worker.wait(15)


def test_work_started_while_the_broker_is_down_is_swept_up(team):
    start_worker(team)
    team.redis.stop()
    team.command("run quiz --seeds 1 --detach")
    team.redis.start()
    wait_until(lambda: finished(team))


def test_a_worker_with_another_key_declines_a_commands_task(team, model):
    model.reply = lambda body: HANG
    start_worker(team, OPENAI_API_KEY="another")
    team.spawn("run quiz --seeds 1")
    wait_until(lambda: model.count and "succeeded" in (team.folder / "one.log").read_text())
    assert team.count("lease") == 1
