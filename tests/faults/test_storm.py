"""A thousand trials and a campaign, while everything that can fail does."""

import json
import random
import re
import signal
import time
from contextlib import suppress

import psutil
import pytest
from celery import Celery

from experiments.runner.broker import QUEUE
from tests.mock_model import CUT_OFF, HANG, HTML, SERVER_ERROR, prompt_of, throttled
from tests.quiz import answer
from tests.servers import wait_until

pytestmark = pytest.mark.slow

CONCURRENCY = 8
LEASE = 2
ADVICE = ["Think.", "Guess.", "Think twice."]


def truth(body):
    if not body["model"].startswith("claude"):
        return answer(body)
    return f"=== REASON ===\nTry.\n=== APPEND user ===\n{ADVICE[prompt_of(body).count('Attempt: Try.')]}"


def start(lab, name):
    lab.quiz(name, 100)
    lab.quiz(f"{name}-campaign", 20)
    limits = f"--concurrency {CONCURRENCY} --budget 1000 --detach"
    lab.command(f"run {name} --seeds 10 {limits}")
    lab.command(f"optimize {name}-campaign --steps 3 --model anthropic:claude-sonnet-4-5 {limits}")


def without_latency(figures):
    """It is read off the clock, so no two runs agree on it."""
    kept = {name: value for name, value in figures.items() if name != "latency"}
    if "sentence" in kept:
        kept["sentence"] = re.sub(r"takes .*? a case", "", kept["sentence"])
    return kept


def results(lab, name):
    def rows(column, table):
        owner = f"JOIN experiments_experiment e ON e.id = t.experiment_id WHERE e.name LIKE '{name}%'"
        found = lab.query(f"SELECT CAST({column} AS TEXT) FROM {table} {owner} ORDER BY e.name, t.id")
        return [json.loads(text, object_hook=without_latency) for (text,) in found]

    runs = [(summary["statuses"], summary["detail"]) for summary in rows("summary", "experiments_run t")]
    return runs, rows("report", "experiments_measurement m JOIN experiments_iteration t ON t.id = m.iteration_id")


class Storm:
    def __init__(self, lab, seed):
        self.lab, self.random, self.paid = lab, random.Random(seed), 0
        self.weather = random.Random(seed + 1)
        self.site, self.worker = self.serve(), lab.spawn("worker")
        self.blows = [self.kill_worker, self.kill_site, self.kill_a_child_of_the_site, self.freeze_worker]
        if lab.postgres:
            self.blows += [lab.redis.flush, lab.redis.restart, lab.postgres.restart, self.deliver_twice]
        self.random.shuffle(self.blows)

    def reply(self, body):
        if self.weather.random() < 0.03:
            return self.weather.choice([throttled(0), SERVER_ERROR, HANG, CUT_OFF, HTML])
        self.paid += 1
        return truth(body)

    def let_some_calls_through(self):
        enough = self.paid + self.random.randint(10, 40)
        wait_until(lambda: self.paid >= enough, 120)

    def serve(self):
        return self.lab.spawn("serve --no-browser --port 0")

    def kill_worker(self):
        self.lab.kill(self.worker)
        self.worker = self.lab.spawn("worker")

    def kill_site(self):
        self.lab.kill(self.site)
        self.site = self.serve()

    def kill_a_child_of_the_site(self):
        with suppress(psutil.NoSuchProcess):
            site = psutil.Process(self.site.pid)
            self.random.choice(wait_until(lambda: [child for child in site.children() if child.name() != "sh"])).kill()

    def freeze_worker(self):
        self.worker.send_signal(signal.SIGSTOP)
        time.sleep(LEASE + 2.5)
        self.worker.send_signal(signal.SIGCONT)

    def deliver_twice(self):
        with Celery(broker=self.lab.redis.url, set_as_current=False) as app:
            for work_id in (1, 2, 3, 3, 4, 4):
                app.send_task("kibitzer.work_on", [work_id], queue=QUEUE)


def test_nothing_is_lost_and_the_scores_are_those_of_a_calm_run(any_lab, model):
    lab = any_lab
    lab.env |= {"KIBITZER_LEASE_SECONDS": str(LEASE), "KIBITZER_MODEL_TIMEOUT": "1"}
    model.reply = truth
    start(lab, "calm")
    lab.command("resume")
    calls_needed = model.count

    start(lab, "storm")
    storm = Storm(lab, seed=7)
    model.reply, model.delay = storm.reply, 0.25
    for blow in storm.blows * 2:
        storm.let_some_calls_through()
        blow()
    struck, model.delay = 2 * len(storm.blows), 0.01
    assert lab.count("work WHERE state != 'finished'")
    wait_until(lambda: time.sleep(0.5) or not lab.count("work WHERE state != 'finished'"), 300)

    assert lab.count("trial") == lab.count("trial WHERE state = 'done'") == lab.count("trace") > 2000
    assert results(lab, "storm") == results(lab, "calm")
    assert [report["verdict"] for report in results(lab, "storm")[1]] == ["better", "worse", "better"]
    assert 0 <= storm.paid - calls_needed <= struck * CONCURRENCY
    print(f"{struck} blows; {storm.paid - calls_needed} of {calls_needed} calls were paid for twice")
