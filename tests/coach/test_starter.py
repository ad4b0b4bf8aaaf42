"""The claude-agent starter, through the commands that a user types."""

import json
import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import experiments
from tests.coach.scripted_model import client_environment, heeding, replace, scripted, suggestions_in
from tests.mock_model import QUOTA, MockModel
from tests.running_site import KIBITZER, kibitzer

STARTER = Path(experiments.__file__).with_name("starters") / "claude-agent"
TASKS = json.loads((STARTER / "tasks.json").read_text())
needs_claude = pytest.mark.skipif(not shutil.which("claude"), reason="claude isn't on PATH")
TASK = {
    "id": "double",
    "split": "train",
    "task": "It should double.",
    "files": {"a.py": ["def double(x):", "    return x"]},
    "checks": {"a.double(1)": 2},
    "hidden_checks": {"a.double(4)": 8},
}
LOOK, TEST = ("Read", {"file_path": "a.py"}), ("Bash", {"command": "run-tests"})


def test_every_task_starts_broken_but_loads(tmp_path):
    failures = runpy.run_path(STARTER / "checks.py")["failures"]
    for task in TASKS:
        (workspace := tmp_path / task["id"]).mkdir()
        for name, lines in task["files"].items():
            (workspace / name).write_text("\n".join(lines))
        failed = failures(workspace, task["checks"])
        assert failed
        assert not any("load" in failure for failure in failed)


@pytest.fixture
def create(tmp_path):
    """Makes the experiment `agent`, and gives the environment for commands on it."""

    def create(mock, coach, tasks, **changes):
        env = client_environment(mock, tmp_path) | {"KIBITZER_HOME": str(tmp_path / "home")} | changes
        folder = tmp_path / "starter"
        assert kibitzer("init", folder, "--template", "claude-agent", env=env).returncode == 0
        (folder / "tasks.json").write_text(json.dumps(tasks))
        file = folder / "experiment.toml"
        file.write_text(file.read_text().replace("default = true", f"default = {coach}"))
        made = kibitzer("new", "agent", "--from", file, env=env)
        assert made.returncode == 0, made.stderr
        return env

    return create


@pytest.fixture
def run(create):
    def run(mock, coach="true", **changes):
        env = create(mock, coach, [TASK], **changes)
        ended = kibitzer("run", "agent", "--seeds", "1", "--json", env=env)
        exported = kibitzer("export", "trials", "agent", "--format", "jsonl", env=env).stdout
        return ended, exported

    return run


@pytest.mark.client
@needs_claude
@pytest.mark.parametrize(("coach", "repair", "heard", "correct"), [("true", "2 * x", 1, 1), ("false", "x + 1", 0, 0)])
def test_a_trial_is_coached_graded_and_linked_to_its_session(run, tmp_path, coach, repair, heard, correct):
    misses = replace("a.py", "nope"), replace("a.py", "never")
    with scripted(LOOK, *misses, replace("a.py", "return x", f"return {repair}"), TEST) as mock:
        ended, exported = run(mock, coach)
    train = json.loads(ended.stdout)["train"]
    assert (train["correctness"], suggestions_in(mock)[3]) == (correct, heard)
    assert train["dollars"] > 0
    assert "make the smallest change" in json.dumps(mock.requests[0]["system"])
    assert "1 passed, 0 failed" in json.dumps(mock.requests[-1]["messages"][-1])
    [(key,)] = sqlite3.connect(next((tmp_path / "home").glob("*.sqlite3"))).execute("SELECT key FROM coach_session")
    assert key in exported
    assert "no events" not in exported


@pytest.mark.slow
@pytest.mark.client
@needs_claude
def test_coaching_an_agent_that_heeds_it_is_better(create, tmp_path):
    splits = ["train"] * 8 + ["held-out"] * 2
    tasks = [
        TASK | {"id": f"t{n}", "task": f"It should double ({n}).", "split": split} for n, split in enumerate(splits)
    ]
    with heeding(replace("a.py", "nope"), then=[LOOK, replace("a.py", "return x", "return 2 * x")]) as mock:
        env = create(mock, "false", tasks)
        kibitzer("prompts", "agent", tmp_path / "coached", env=env, check=True)
        (tmp_path / "coached" / "hyperparameters.toml").write_text("coach = true")
        command = [*KIBITZER, "propose", "agent", tmp_path / "coached", "--concurrency", "2", "--json"]
        ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=1200)
    result = json.loads(ended.stdout)
    assert (ended.returncode, result["verdict"]) == (0, "better"), result["sentence"]
    with closing(sqlite3.connect(tmp_path / "home" / "kibitzer.sqlite3")) as database:
        firings = database.execute("SELECT rule, delivery, followed FROM coach_suggestion").fetchall()
    assert len(firings) == result["trials"]
    assert set(firings) == {("failed-edits", "spoken", True), ("failed-edits", "observed", False)}


@pytest.mark.client
@needs_claude
def test_spent_quota_is_an_outage(run):
    with MockModel(lambda body: QUOTA) as mock:
        ended, _ = run(mock)
    assert (ended.returncode, json.loads(ended.stdout)["state"]) == (75, "paused")


@pytest.mark.slow
def test_a_coached_trial_that_sent_no_events_is_flagged(run, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "claude").write_text("""#!/bin/sh\necho '{"total_cost_usd": 0.01, "result": "Done."}'""")
    (programs / "claude").chmod(0o700)
    _, exported = run(MockModel(), PATH=f"{programs}:/usr/bin:/bin")
    assert "Coached, but no events reached the coach" in exported
