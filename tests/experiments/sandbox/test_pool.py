"""What happens when the machine, rather than the code, is at fault."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from experiments.sandbox import SandboxError, SandboxUnavailable, Value, forkserver, jobs, run_calls, status, watch
from experiments.sandbox.pool import Pool
from kibitzer_site.cli import main

ROOT = Path(__file__).parents[3]
NAP = ("import time", ["time.sleep(0.4)"])


@pytest.fixture
def servers(monkeypatch):
    """Gives the test a pool of its own, and a way to list that pool's servers."""
    pool, earlier = Pool(), set(psutil.Process().children())
    monkeypatch.setattr(jobs, "_pool", pool)
    yield lambda: [process for process in psutil.Process().children() if process not in earlier]
    pool.stop_idle_servers()


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def interfere(servers, action):
    run_calls("", ["1"])
    [server] = servers()
    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(run_calls, *NAP, cpu_seconds=0.7)
        time.sleep(0.15)
        action(server, min(eventually(server.children), key=lambda child: (child.create_time(), child.pid)))
        return result.result()


def start_with(monkeypatch, patch):
    monkeypatch.setattr(forkserver, "_START", forkserver._START.replace("del sys.path[0]", f"{patch}; del sys.path[0]"))


def test_no_server_starts_until_there_is_a_job(servers):
    assert run_calls("", []) == []
    assert servers() == []


def test_a_killed_server_is_replaced_unnoticed(servers):
    assert interfere(servers, lambda server, child: server.kill()) == [Value.of(None)]


def test_a_child_killed_from_outside_is_not_held_against_the_code(servers):
    assert interfere(servers, lambda server, child: child.kill()) == [Value.of(None)]


def test_time_without_the_processor_is_not_held_against_the_code(servers):
    def starve(server, child):
        child.suspend()
        time.sleep(1)
        child.resume()

    assert interfere(servers, starve) == [Value.of(None)]


def test_a_starved_job_is_an_error_and_not_a_result(servers, monkeypatch):
    def starve(server, child):
        child.suspend()
        monkeypatch.setattr(watch, "STARVED_SECONDS", 0)

    with pytest.raises(SandboxError, match="too busy"):
        interfere(servers, starve)


def test_a_sandbox_that_fails_correct_code_scores_nothing(servers, monkeypatch):
    start_with(monkeypatch, "import inside.child as c; c.may_leave_state = lambda k: 're' in k.co_names and [][0]")
    with pytest.raises(SandboxError, match=r"gets correct code wrong \(crashed"):
        run_calls("", ["1"], trusted=True)
    doctor = CliRunner().invoke(main, ["doctor"])
    assert doctor.exit_code == 75 and re.search("FAILED sandbox: .* gets correct code wrong", doctor.stdout)


def test_sleep_is_seen_where_psutil_calls_every_process_running(monkeypatch):
    monkeypatch.setattr(psutil.Process, "status", lambda self: psutil.STATUS_RUNNING)
    monkeypatch.setattr(watch, "STATE_NEEDS_PS", True)
    asleep, after = run_calls("import time", ["time.sleep(20)", "1"], cpu_seconds=0.1)
    assert (asleep.kind, after) == ("timeout", Value.of(1))


def test_a_lent_socket_stays_open_in_the_server_and_out_of_the_next_child():
    def sockets(process):
        return len(process.net_connections("unix"))

    server = forkserver.ForkServer()
    try:
        pid, channel = server.take_child()
        with channel:
            parent = psutil.Process(pid).parent()
            eventually(lambda: [sockets(child) for child in parent.children()] == [1, 1])
            eventually(lambda: sockets(parent) == 3)  # To the client, and to each child.
    finally:
        server.stop()


def test_a_server_that_cannot_start_says_why(servers, monkeypatch):
    start_with(monkeypatch, "sys.exit('no room')")
    with pytest.raises(SandboxError, match="no room"):
        run_calls("", ["1"], trusted=True)
    assert not status().confined


@pytest.mark.skipif(sys.platform != "linux", reason="takes Linux's guards away")
@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("linux._CREATE_RULESET = 9999", "Landlock"),
        ("linux._SECCOMP_MODE_FILTER = 99", "seccomp"),
        ("linux.MACHINES = {}", "processors"),
        ("linux._restrict_files = lambda *_: None", "read a file"),
        ("linux.REFUSE = linux.ALLOW", "use the network"),
        ("linux.OPENING = {}", "import the standard library"),
    ],
)
def test_without_confinement_only_trusted_code_runs(servers, monkeypatch, patch, cause):
    start_with(monkeypatch, f"from inside import linux; {patch}")
    assert not status().confined
    assert cause in status().detail
    with pytest.raises(SandboxUnavailable, match=cause):
        run_calls("", ["1 + 1"])
    assert run_calls("", ["1 + 1"], trusted=True) == [Value.of(2)]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_program(stop):
    script = """
from experiments.sandbox import run_calls, status
print(status(), flush=True)
run_calls("import time", ["time.sleep(600)"], cpu_seconds=600)
"""
    command = [sys.executable, "-c", f"import signal; signal.signal(2, signal.default_int_handler)\n{script}"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        program.stdout.readline()
        time.sleep(0.1)
        family = eventually(lambda: len(found := psutil.Process(program.pid).children(recursive=True)) == 3 and found)
        os.kill(program.pid, stop)
    assert eventually(lambda: all(map(is_gone, family)))
