import asyncio
import errno
import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from experiments.errors import InputError
from experiments.pipelines.base import RUNTIME_ERROR, TrialInput
from experiments.pipelines.program.command import CommandPipeline
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.problems.problem import ProblemSpec
from experiments.programs import process
from experiments.providers.base import Outage

CASE = ProblemSpec("one", {"Task": "007", "expected": "yes", "hidden_tests": "assert fixed()"}, "easy")
DONE = """echo '{"metrics": {"correctness": 1}}'"""
SLEEPER = "sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; "


def shell(folder, script, **settings):
    return CommandPipeline({"command": ["sh", "-c", script], "folder": str(folder), **settings})


def start(pipeline, problem=CASE):
    return pipeline.run(
        TrialInput(9, problem, 3, Setup({"main": "Do {{task}} {x} {{own}}"}, {"coach": True}, {}), None)
    )


def run(folder, script, **settings):
    return asyncio.run(start(shell(folder, script, **settings)))


def sleeper_ends(folder):
    with suppress(psutil.NoSuchProcess):
        sleeper, deadline = psutil.Process(int((folder / "pid").read_text())), time.monotonic() + 10
        while sleeper.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                sleeper.kill()
                return False
            time.sleep(0.01)
    return True


def test_the_program_gets_the_trial_and_its_last_line_is_the_result(tmp_path):
    line = {"metrics": {"ok": True}, "tokens": 1000, "cost": 0.5, "log": "hi", "session": "s", "flags": ["No events"]}
    script = f"cat > input; echo chatter; echo warning >&2; echo '{json.dumps(line)}'; echo"
    outcome = run(tmp_path, script, metrics={"mtok": {"weight": -0.1}})
    assert json.loads((tmp_path / "input").read_text()) == {
        "problem": CASE.data,
        "seed": 3,
        "prompts": {"main": "Do 007 {x} {{own}}"},
        "hyperparameters": {"coach": True},
        "trial": 9,
        "category": "easy",
    }
    assert (outcome.metrics, outcome.tokens, outcome.cost) == ({"ok": 1.0, "mtok": 0.032}, 1000, 0.5)
    assert [outcome.trace[key] for key in ("stderr", "log", "session")] == ["warning\n", "hi", "s"]
    assert [diagnosis.kind for diagnosis in outcome.diagnoses] == ["no-events"]


def test_a_program_need_not_read_its_input_or_report_a_cost(tmp_path):
    outcome = asyncio.run(start(shell(tmp_path, DONE), ProblemSpec("big", {"task": "x" * 1_000_000})))
    assert (outcome.status, outcome.cost) == ("DONE", None)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (f"{DONE}; echo broke >&2; exit 3", "exited with status 3. broke"),
        ("kill -9 $$", "signal 9"),
        ("true", "not one JSON object"),
        (f"{DONE}; printf '\\377'", "not one JSON object"),
        ("echo '{}'", 'needs "metrics"'),
        ("""echo '{"metrics": {"a": NaN}}'""", "not a finite number"),
        ("""echo '{"metrics": {"a": "1"}}'""", "not a finite number"),
        ("""echo '{"metrics": {}, "cost": -1}'""", "0 or more"),
    ],
)
def test_any_other_ending_is_a_runtime_error(tmp_path, script, message):
    outcome = run(tmp_path, script)
    assert (outcome.status, outcome.metrics) == (RUNTIME_ERROR, {})
    assert message in outcome.error


def test_a_failed_trial_still_counts_what_it_spent(tmp_path):
    assert run(tmp_path, """echo '{"cost": 2}'; exit 1""").cost == 2


def test_status_75_is_an_outage(tmp_path):
    with pytest.raises(Outage, match=r"^quota spent$") as caught:
        run(tmp_path, "echo starting >&2; echo quota spent >&2; exit 75")
    assert caught.value.kind == "quota"


def test_a_machine_out_of_processes_is_an_outage(tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    monkeypatch.setattr(subprocess, "Popen", refuse)
    with pytest.raises(Outage, match="lower concurrency"):
        run(tmp_path, DONE)


def test_secrets_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-swordfish")
    monkeypatch.setenv("OPENAI_API_KEY_LOCAL", "local-swordfish")
    monkeypatch.setenv("KIBITZER_BROKER_URL", "redis://:swordfish2@localhost")
    line = """{"metrics": {}, "log": "%s swordfish2", "flags": ["%s"]}"""
    outcome = run(tmp_path, f"env >&2; printf '{line}' $SOME_API_KEY $SOME_API_KEY")
    assert outcome.trace["log"] == "[SOME_API_KEY] [KIBITZER_BROKER_URL]"
    assert "swordfish" not in repr(outcome)


def test_output_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 3_000_000)
    outcome = run(tmp_path, "yes")
    assert "after printing more than" in outcome.error
    assert len(outcome.trace["stdout"]) < 21_000


@pytest.mark.parametrize(("rest", "timeout", "status"), [("wait", 0.5, RUNTIME_ERROR), (DONE, 30, "DONE")])
def test_nothing_outlives_a_trial(tmp_path, rest, timeout, status):
    outcome = run(tmp_path, SLEEPER + rest, timeout=timeout)
    assert (outcome.status, outcome.trace["timed_out"]) == (status, status == RUNTIME_ERROR)
    assert sleeper_ends(tmp_path)


async def stall(seconds):
    """One turn of a busy event loop."""
    await asyncio.sleep(0)
    time.sleep(10 * seconds)


@pytest.mark.parametrize("sleep", [asyncio.sleep, stall], ids=["running", "starting"])
def test_nothing_outlives_a_cancelled_trial(tmp_path, sleep):
    async def cancel():
        task = asyncio.create_task(start(shell(tmp_path, SLEEPER + "wait")))
        while not (tmp_path / "pid").exists() and not task.done():
            await sleep(0.01)
        task.cancel()
        assert (await asyncio.wait([task], timeout=30))[0]
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert sleeper_ends(tmp_path)


def test_nothing_outlives_a_killed_worker(tmp_path):
    code = (
        "import asyncio, sys; from experiments.programs.process import run_program;"
        "asyncio.run(run_program(['sh', '-c', sys.argv[1]], sys.argv[2], b'', 60))"
    )
    with subprocess.Popen([sys.executable, "-c", code, SLEEPER + "wait", tmp_path]) as worker:
        while not (tmp_path / "pid").exists() and worker.poll() is None:
            time.sleep(0.01)
        worker.kill()
    assert sleeper_ends(tmp_path)


def test_a_briefing_has_the_log_but_no_raw_output_or_hidden_column(tmp_path):
    pipeline = shell(tmp_path, """echo raw; echo raw >&2; echo '{"metrics": {}, "log": "tried twice"}'""")
    brief = pipeline.brief(CASE, asyncio.run(start(pipeline)).trace)
    assert "tried twice" in brief and "007" in brief
    assert "raw" not in brief and "fixed()" not in brief
    assert pipeline.answers(CASE) == ["yes", "assert fixed()"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": ["sh agent.sh"]}, "was not found"),
        ({"command": ["sh", "agent.sh"]}, "names agent.sh"),
        ({"watch": ["tasks"]}, "nothing in"),
        ({"own_placeholders": []}, "{{own}}"),
    ],
)
def test_what_could_not_run_is_reported_first(tmp_path, settings, message):
    sound = {"command": ["true"], "folder": str(tmp_path), "own_placeholders": ["Own"]}
    version = VersionSpec({"main": "{{task}} {{own}}"})
    CommandPipeline(sound).check(version, [CASE])
    with pytest.raises(InputError, match=message):
        CommandPipeline(sound | settings).check(version, [CASE])


def test_what_was_spent_before_an_outage_or_a_traceback_counts(tmp_path):
    bill = """echo '{"cost": 2, "tokens": 7}'; echo Traceback; """
    assert run(tmp_path, bill + "exit 1").cost == 2
    with pytest.raises(Outage) as caught:
        run(tmp_path, bill + "exit 75")
    assert (caught.value.cost, caught.value.tokens) == (2, 7)
