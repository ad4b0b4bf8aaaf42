"""Every page and every list of the API, over HTTP from a real `serve`, on a long history and on a wide problem set."""

import json
import statistics
import subprocess
import sys

from tests.bench._harness import fresh_lab
from tests.running_site import RunningSite

TARGET = 150
ITERATIONS = 1000
REQUESTS = 5


def measure(large):
    traces, problems = (100_000, 10_000) if large else (10_000, 1000)
    with fresh_lab() as lab:
        generator = [sys.executable, "-m", "tests.bench._history", str(traces), str(ITERATIONS), str(problems)]
        addresses, actions = json.loads(subprocess.check_output(generator, env=lab.env))
        with RunningSite(lab.env, "--no-worker") as site:
            site.sign_in()
            times = {name: {path: milliseconds(site, path) for path in paths} for name, paths in addresses.items()}
    rows = []
    for name, stored in (
        ("deep", f"{traces:,} traces and {ITERATIONS:,} iterations"),
        ("wide", f"{problems:,} cases and {10 * problems:,} traces"),
    ):
        for what, is_api in (("pages", False), ("API lists", True)):
            own = {path: ms for path, ms in times[name].items() if path.startswith("/api/") == is_api}
            slowest = max(own, key=own.get)
            measured = f"median {statistics.median(own.values()):.0f} ms; slowest {own[slowest]:.0f} ms (`{slowest}`)"
            rows.append(
                (f"{len(own)} {what}, {stored}", measured, f"each within {TARGET} ms of CPU", own[slowest] <= TARGET)
            )
    return rows + [
        (f"{what}, {problems:,} cases", f"{ms:.0f} ms", f"within {TARGET} ms of CPU", ms <= TARGET)
        for what, ms in actions.items()
    ]


def milliseconds(site, path):
    """The server's CPU time, as the mean of five requests after a first. A busy machine changes it little."""
    site.get(path)
    started = cpu_seconds(site)
    for _ in range(REQUESTS):
        site.get(path)
    return 1000 * (cpu_seconds(site) - started) / REQUESTS


def cpu_seconds(site):
    return sum(sum(process.cpu_times()[:2]) for process in site.processes())
