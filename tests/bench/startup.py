"""How soon the commands respond, and what an idle `serve` costs."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.mock_model import MockModel
from tests.running_site import KIBITZER, RunningSite, kibitzer, still_running
from tests.servers import wait_until

IDLE_SECONDS = 10


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def to_first_call(env):
    with MockModel() as mock:
        start = time.perf_counter()
        command = [*KIBITZER, "run", "bench", "--seeds", "1"]
        with subprocess.Popen(command, env=env | mock.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            wait_until(lambda: mock.requests)
            elapsed = time.perf_counter() - start
        assert run.returncode == 0
        return elapsed


def to_first_page(env):
    start = time.perf_counter()
    with RunningSite(env) as site:
        site.sign_in()
        return time.perf_counter() - start


def at_rest(env):
    """Percent of one core, resident megabytes summed over the processes, and seconds to stop."""
    with RunningSite(env) as site:
        site.sign_in()
        time.sleep(IDLE_SECONDS / 2)
        processes = site.processes()

        def cpu():
            return sum(sum(process.cpu_times()[:2]) for process in processes)

        before = cpu()
        time.sleep(IDLE_SECONDS)
        percent = 100 * (cpu() - before) / IDLE_SECONDS
        megabytes = sum(process.memory_info().rss for process in processes) / 1e6
        site.process.terminate()
        return percent, megabytes, seconds(lambda: wait_until(lambda: not still_running(processes)))


def measure(large):
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"KIBITZER_HOME": folder, "PYTHONPYCACHEPREFIX": str(Path(folder) / "bytecode")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # As installed: compiled once.
        kibitzer("new", "bench", "--model", "openai:gpt-4o-mini", env=env, check=True)

        def median(timing):
            timing()
            return statistics.median(timing() for _ in range(9 if large else 3))

        times = [
            ("`kibitzer --help`", median(lambda: seconds(lambda: kibitzer("--help", env=env, check=True))), 0.3),
            ("`run` to its first call", median(lambda: to_first_call(env)), 1.5),
            ("`serve` to its first page", median(lambda: to_first_page(env)), 2),
        ]
        percent, megabytes, stopping = at_rest(env)
    return [
        *(
            (what, f"{taken:.2f} s", f"{target} s", taken <= target)
            for what, taken, target in [*times, ("`serve` to stop", stopping, 5)]
        ),
        ("idle `serve`, CPU", f"{percent:.1f}%", "under 2%", percent < 2),
        ("idle `serve`, memory of all its processes", f"{megabytes:.0f} MB", "under 300 MB", megabytes < 300),
    ]
