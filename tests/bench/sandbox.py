"""A confined job of 20 inputs, beside evalplus if KIBITZER_PEERS_PYTHON names a Python that has it."""

import os
import statistics
import subprocess
import time

import psutil

from experiments.sandbox import Value, run_calls, same, status

SOURCE = "def chunk(xs, n):\n    return [xs[i:i + n] for i in range(0, len(xs), n)]\n"
INPUTS = [(list(range(length)), 3) for length in range(20)]
EXPECTED = [[xs[i : i + n] for i in range(0, len(xs), n)] for xs, n in INPUTS]
EVALPLUS_USUAL_MS = 10.0
EVALPLUS = """
import statistics, time
from evalplus.eval import untrusted_check
times = []
for _ in range({jobs}):
    start = time.perf_counter()
    outcome, _ = untrusted_check("humaneval", {source!r}, {inputs!r}, "chunk", {expected!r}, 0, [0.01] * 20)
    times.append(time.perf_counter() - start)
    assert outcome == "pass"
print(statistics.median(times) * 1000)
"""


def measure(large: bool) -> list[tuple[str, str, str, bool]]:
    jobs = 2000 if large else 200
    assert status().confined, status().detail
    calls = [f"chunk({xs}, {n})" for xs, n in INPUTS]
    expected = [Value.of(value) for value in EXPECTED]
    times = []
    cpu_before = _cpu_seconds()
    for _ in range(jobs):
        start = time.perf_counter()
        assert all(map(same, run_calls(SOURCE, calls), expected))
        times.append(time.perf_counter() - start)
    cpu_ms = (_cpu_seconds() - cpu_before) / jobs * 1000
    ms = statistics.median(times) * 1000
    peer_ms, origin = _evalplus(jobs // 4)
    target = f"at most half of evalplus's {peer_ms:.1f} ms ({origin})"
    return [("a confined sandbox job of 20 inputs", f"{ms:.1f} ms ({cpu_ms:.1f} ms of CPU)", target, ms <= peer_ms / 2)]


def _cpu_seconds() -> float:
    """Of this process, the fork servers and every child that they have reaped."""
    ours = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (ours, *ours.children()))


def _evalplus(jobs: int) -> tuple[float, str]:
    if not (python := os.environ.get("KIBITZER_PEERS_PYTHON")):
        return EVALPLUS_USUAL_MS, "not measured in this run"
    script = EVALPLUS.format(jobs=jobs, source=SOURCE, inputs=INPUTS, expected=EXPECTED)
    return float(subprocess.check_output([python, "-c", script])), "same run"
