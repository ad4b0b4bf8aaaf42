"""`coach import` on one long session, at a usual size and at ten times that; `coach report` on a month of them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

from tests.coach.payloads import USAGE, bash, call, edit, miss, read, transcript
from tests.running_site import KIBITZER, kibitzer

SOURCE = "def total(lines):\n    return sum(line.amount for line in lines)\n" * 120
# A child's peak memory starts from its parent's, so a small process stands between.
PEAK = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss // 1024)"


def write_session(path, megabytes, day="2026-03-01", session=None, **fields):
    """About 3 KB a call. Real transcripts have about 10, which makes them quicker by the megabyte."""
    calls = 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            reads = [[call("Read", SOURCE, file_path=f"src/{name}.py")] for name in "abc"]
            edits = [[miss()], [miss()], [read()], *([edit()] for _ in range(5))]
            turns = [*reads, *edits, [bash(f"cd api && uv run pytest -k t{calls} | tail -20", SOURCE)]]
            file.write(transcript(turns, session or path.stem, USAGE, day, **fields))
            calls += len(turns)
    return calls


def imported(folder, megabytes):
    """Seconds and peak megabytes."""
    path, env = folder / f"{megabytes}.jsonl", os.environ | {"KIBITZER_HOME": str(folder / f"home-{megabytes}")}
    calls = write_session(path, megabytes)
    kibitzer("token", "bench", env=env, check=True)
    start = time.perf_counter()
    command = [sys.executable, "-c", PEAK, *KIBITZER, "coach", "import", path, "--json"]
    counts, peak = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.splitlines()
    seconds = time.perf_counter() - start
    assert json.loads(counts)["tool_calls"] == calls
    return seconds, int(peak)


def two_reports(folder, sessions, subagents):
    """Seconds for a newcomer's one command, on at least 200 MB with no database yet; and for the same again."""
    (projects := folder / "claude" / "projects").mkdir(parents=True)
    calls, size = 0, 200 / sessions / (1 + subagents)
    for n, agent in product(range(sessions), ["", *map(str, range(subagents))]):
        path = projects / f"s{n}-{agent}.jsonl"
        calls += write_session(path, size, f"2026-03-{n % 30 + 1:02}", f"s{n}", agentId=agent)
    homes = {"KIBITZER_HOME": "home", "CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex"}
    env = os.environ | {name: str(folder / home) for name, home in homes.items()}
    start = time.perf_counter()
    report = json.loads(kibitzer("coach", "report", "--json", env=env, check=True).stdout)
    seconds = time.perf_counter() - start
    assert (report["imported"]["tool_calls"], report["rules"][0]["rule"]) == (calls, "untested-edits")
    start = time.perf_counter()
    kibitzer("coach", "report", env=env, check=True)
    return seconds, time.perf_counter() - start


def measure(large):
    size = 100 if large else 10
    with tempfile.TemporaryDirectory() as folder:
        results = {megabytes: imported(Path(folder), megabytes) for megabytes in (size, 10 * size)}
        month, _ = two_reports(Path(folder, "a"), 200, 0)
        delegated, again = two_reports(Path(folder, "b"), 40, 39)
    (seconds, peak), (more_seconds, more_peak) = results.values()
    sizes = f"{size:,} and {10 * size:,} MB of transcript"
    return [
        ("a first `coach report` on 200 MB", f"{month:.1f} s", "10 s", month < 10),
        ("the same in 1,600 files, most of them subagents'", f"{delegated:.1f} s", "10 s", delegated < 10),
        ("a second report on those files", f"{again:.1f} s", "2 s", again < 2),
        ("importing 100 MB of transcript", f"{results[100][0]:.1f} s", "10 s", results[100][0] < 10),
        (f"{sizes}, time", f"{seconds:.1f}, {more_seconds:.1f} s", "in proportion", more_seconds <= 12 * seconds),
        (f"{sizes}, memory", f"{peak}, {more_peak} MB", "flat", more_peak <= 1.25 * peak),
    ]
