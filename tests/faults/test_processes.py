import json
import os
import resource
import signal
import subprocess
import time

import psutil
import pytest

from tests.mock_model import HANG, throttled
from tests.quiz import answer
from tests.running_site import kibitzer, still_running
from tests.servers import wait_until

pytestmark = pytest.mark.slow


def finished(lab):
    return not lab.count("work WHERE state != 'finished'")


def test_resume_finishes_a_run_that_was_killed(any_lab, model):
    model.reply, model.delay = answer, 0.05
    any_lab.quiz("quiz", 100)
    running = any_lab.spawn("run quiz --seeds 1 --concurrency 4")
    wait_until(lambda: model.count > 30)
    any_lab.kill(running)

    assert any_lab.command("resume")["statuses"] == {"PASSED": 50, "FAILED": 50}
    assert model.count <= 100 + 4


@pytest.mark.parametrize("line", ["run agent --seeds 1", "worker"])
def test_ctrl_c_stops_soon_and_leaves_no_child(lab, line):
    lab.program("agent", 4, "open('started.log', 'w').close(); time.sleep(600)")
    if line == "worker":
        lab.command("run agent --detach")
    running = lab.spawn(line, start_new_session=True)
    wait_until((lab.folder / "started.log").exists)
    children = psutil.Process(running.pid).children(recursive=True)

    os.killpg(running.pid, signal.SIGINT)
    running.wait(5)
    assert children and wait_until(lambda: not still_running(children), 1)
    assert lab.count("trial WHERE state != 'pending'") == lab.count("lease") == 0


def test_an_interrupted_command_pauses_so_that_no_worker_spends_on(lab, model):
    model.reply = lambda body: HANG
    lab.quiz("quiz", 10)
    running = lab.spawn("run quiz --json", stdout=subprocess.PIPE)
    wait_until(lambda: model.count)
    running.send_signal(signal.SIGINT)
    assert json.loads(running.communicate(timeout=5)[0])["state"] == "paused"


def test_only_the_trial_that_kills_a_worker_of_its_own_is_a_crash(lab):
    kill = "import psutil\nnext(p for p in psutil.Process().parents() if 'kibitzer_site' in p.cmdline()).kill()"
    lab.env["PYTHONPATH"] = os.path.dirname(os.path.dirname(psutil.__file__))  # noqa: PTH120
    lab.program("agent", 4, f"if case == 'c2':\n    exec({kill!r})\nif case != 'c0': time.sleep(1)")
    lab.command("run agent --seeds 1 --detach")

    statuses = [kibitzer("resume", env=lab.env).returncode for _ in range(4)]
    assert statuses == [-signal.SIGKILL] * 3 + [0]
    assert lab.query("SELECT status FROM experiments_trial ORDER BY id") == [("DONE",)] * 2 + [
        ("RUNTIME_ERROR",),
        ("DONE",),
    ]


def test_long_trials_keep_their_lease_through_a_sleep_of_the_whole_machine(lab):
    lab.env["KIBITZER_LEASE_SECONDS"] = "3"
    lab.program("agent", 1, "open('runs.log', 'a').write('x'); time.sleep(14)")
    lab.command("run agent --seeds 1 --detach")
    workers = [lab.spawn("worker") for _ in range(2)]
    wait_until(lambda: lab.count("lease") == 2 and (lab.folder / "runs.log").exists())
    for number in (signal.SIGSTOP, signal.SIGCONT):
        for worker in workers:
            worker.send_signal(number)
        time.sleep(5)

    wait_until(lambda: finished(lab))
    assert (lab.folder / "runs.log").read_text() == "x"
    assert lab.query("SELECT status, workers_lost FROM experiments_trial") == [("DONE", 0)]


def test_a_worker_goes_on_by_itself_after_an_outage(lab):
    lab.program("agent", 2, "if not os.path.exists('quota.log'): open('quota.log', 'w').close(); sys.exit(75)")
    assert lab.command("run agent --seeds 1", status=75)["resume_at"]
    lab.spawn("worker")
    wait_until(lambda: finished(lab))
    assert lab.count("trial WHERE status = 'DONE'") == 2


def test_a_providers_limit_holds_across_workers_and_backs_off(any_lab, model):
    model.reply, model.delay = answer, 1.5
    any_lab.quiz("quiz", 400)
    any_lab.command("run quiz --seeds 1 --concurrency 12 --detach")
    for _ in range(3):
        any_lab.spawn("worker --concurrency 6")
    wait_until(lambda: model.peak == 12 and any_lab.count("lease") == 3)

    refused, model.delay = [], 0.05
    model.reply = lambda body: refused.append(1) or throttled(0) if model.in_flight > 4 else answer(body)
    wait_until(lambda: finished(any_lab))
    assert model.peak == 12 and 0 < len(refused) < 150


def test_a_full_disk_is_a_clear_error_and_does_no_damage(lab, model):
    model.reply = lambda body: answer(body) + " " * 20_000
    lab.quiz("quiz", 200)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    line = "run quiz --seeds 1 --concurrency 2 --budget 20"
    full = kibitzer(*line.split(), env=lab.env, preexec_fn=small_disk)
    assert full.returncode == 75 and "disk is full" in full.stderr and "Traceback" not in full.stderr
    assert lab.query("PRAGMA integrity_check") == [("ok",)]
    assert lab.command("resume")["statuses"] == {"PASSED": 100, "FAILED": 100}
    assert model.count <= 200 + 2


def test_a_worker_never_runs_a_commands_program_in_another_environment(lab):
    lab.program("agent", 10, "os.environ['AGENT_SETTING']; time.sleep(0.2)")
    lab.spawn("worker", stderr=subprocess.PIPE).stderr.readline()
    lab.env = lab.env | {"AGENT_SETTING": "on"}
    assert lab.command("run agent --seeds 2")["statuses"] == {"DONE": 20}
