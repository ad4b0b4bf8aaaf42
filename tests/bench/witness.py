"""CPU per model call of `kibitzer run` on the witness pipeline: start-up, HTTP, sandbox, scoring and stored traces."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random

import psutil

from experiments.pipelines.witness.task import Task
from experiments.problems.files import read_problems
from experiments.problems.problem import builtin_path
from experiments.sandbox import as_expression, run_calls
from tests.bench._harness import peer_cpu_per_call
from tests.mock_model import MockModel, prompt_of


def measure(large: bool) -> list[tuple[str, str, str, bool]]:
    with tempfile.TemporaryDirectory() as home, MockModel(_model(), record=False) as mock:
        env = os.environ | mock.env | {"KIBITZER_HOME": home}
        kibitzer = str(Path(sys.executable).with_name("kibitzer"))
        subprocess.run([kibitzer, "new", "bench", "--model", "openai:mock"], env=env, check=True, capture_output=True)
        command = [kibitzer, "run", "bench", "--seeds", "100" if large else "20", "--concurrency", "64", "--json"]
        output, seconds = _run([*command, "--max-tokens", "1000000000"], env)
        calls = mock.count
        _, start_up = _run([kibitzer, "run", "bench", "--seeds", "1", "--max-trials", "1"], env)
    report = json.loads(output)
    assert report["state"] == "finished" and "RUNTIME_ERROR" not in report["statuses"], report
    ms, peer = (seconds - start_up) / (2 * calls - mock.count) * 1000, peer_cpu_per_call("inspect", 1000)
    what = f"witness pipeline, CPU per model call ({report['planned']:,} trials, {calls:,} calls)"
    measured = f"{ms:.1f} ms ({seconds / calls * 1000:.1f} with start-up); Inspect's bare call {peer:.1f} ms"
    return [(what, measured, "half of Inspect's", ms <= peer / 2)]


def _model():
    """No two replies have the same code, so no result is remembered from another trial."""
    readings = {}
    for task in map(Task.of, read_problems(builtin_path()).problems):
        for source in task.sources:
            results = zip(task.inputs, map(as_expression, run_calls(source, task.inputs)), strict=True)
            witnesses = [f"assert {call} == {result}" for call, result in results if result]
            readings.setdefault(task.function, []).append((source, witnesses))
    serial, rng = count(), Random(0)

    def reply(body):
        prompt = prompt_of(body)
        if "<disputes>" in prompt:
            return "\n".join(f"{number}: A - So be it." for number in range(1, 25))
        source, witnesses = rng.choice(readings[re.search(r"^def (\w+)", prompt, re.MULTILINE)[1]])
        return f"```python\nVARIANT = {next(serial)}\n{source}\n" + "\n".join(rng.sample(witnesses, 4)) + "\n```"

    return reply


def _run(command, env):
    """Fork servers outlive their parent's wait, so each process's time is read while it lives."""
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, env=env, stdout=output, stderr=subprocess.DEVNULL)
        seconds = {}
        while process.status() != psutil.STATUS_ZOMBIE:
            with suppress(psutil.Error):
                for child in process.children():
                    seconds[child.pid] = sum(child.cpu_times()[:4])
            time.sleep(0.05)
        own = sum(process.cpu_times()[:2])
        process.wait()
        output.seek(0)
        return output.read(), own + sum(seconds.values())
