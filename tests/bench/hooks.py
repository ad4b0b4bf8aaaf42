"""A hook's round trip to `serve` while a run is going, over one long session.

It is measured beside PyPI's `kibitzer`, a process per hook, if KIBITZER_PEERS_PYTHON names a Python that has it.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

from tests.coach.payloads import bash, batch, call, edit, hook, miss, read
from tests.mock_model import MockModel
from tests.running_site import KIBITZER, RunningSite, kibitzer
from tests.servers import wait_until

PEER_USUAL_MS = 75.0
SOURCE = "def total(lines):\n    return sum(line.amount for line in lines)\n" * 150
PAUSE_SECONDS = 0.002


def payloads():
    """Work that makes several rules fire, with files of a usual size in it."""
    for number in cycle(range(100)):
        yield from (batch(call("Read", SOURCE, file_path=f"src/{name}{number}.py")) for name in "abc")
        yield from map(batch, (miss(), miss(), read(), *(edit() for _ in range(5))))
        for _ in range(6):
            yield from map(batch, (call("Grep", SOURCE[:500], pattern="total"), edit("README.md")))
        tests = bash("cd api && uv run pytest -q 2>&1 | tail -20", SOURCE[:2000])
        yield from (hook("PreToolUse", **tests), batch(tests))


def round_trips(site, token, count):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    times, spoken = [], 0
    with closing(HTTPConnection(site.url.removeprefix("http://"))) as connection:
        for payload in islice(payloads(), count):
            body = json.dumps(payload).encode()
            start = time.perf_counter()
            connection.request("POST", "/api/coach/claude-code", body, headers)
            response = connection.getresponse()
            answer = response.read()
            times.append((time.perf_counter() - start) * 1000)
            assert response.status == 200, answer
            spoken += b"[kibitzer]" in answer
            time.sleep(PAUSE_SECONDS)
    assert spoken
    return times


@contextmanager
def run_going(folder, env, mock):
    """64 calls at once to a model that takes 200 ms."""
    (folder / "prompts").mkdir()
    (folder / "prompts" / "user.md").write_text("{{question}}")
    (folder / "cases.csv").write_text("question,expected\n" + "".join(f"q{n},ok\n" for n in range(1000)))
    settings = {"pipeline": "prompt", "model": "openai:gpt-4o-mini", "problems": "cases.csv", "prompts": "prompts"}
    (folder / "bench.toml").write_text(
        "".join(f'{key} = "{value}"\n' for key, value in settings.items()) + 'check = "exact"'
    )
    kibitzer("new", "bench", "--from", folder / "bench.toml", env=env, check=True)
    command = [*KIBITZER, "run", "bench", "--seeds", "60", "--concurrency", "64"]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(lambda: mock.count > 200)
            yield
            assert run.poll() is None, "the run ended before the hooks did"
        finally:
            run.terminate()


def peer(folder):
    python = os.environ.get("KIBITZER_PEERS_PYTHON")
    if not python or subprocess.run([python, "-c", "import kibitzer.hooks"], capture_output=True).returncode:
        return PEER_USUAL_MS, "its usual figure"
    (folder / ".kibitzer").mkdir()
    (folder / ".kibitzer" / "config.toml").write_text("[docs]\ncontext7 = false\n")  # Or it would ask a web service.
    payload, times = json.dumps(hook("PostToolUse", **read())).encode(), []
    for _ in range(20):
        start = time.perf_counter()
        command = [python, "-m", "kibitzer.hooks.post_tool_use"]
        subprocess.run(command, input=payload, cwd=folder, capture_output=True, check=True)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times), "in this run"


def measure(large):
    count = 10_000 if large else 2_000
    with tempfile.TemporaryDirectory() as name, MockModel(delay=0.2, record=False) as mock:
        folder = Path(name)
        env = os.environ | mock.env | {"KIBITZER_HOME": str(folder / "home")}
        token = kibitzer("token", "bench", "--scope", "coach", env=env, check=True).stdout.strip()
        with RunningSite(env) as site, run_going(folder, env, mock):
            times = round_trips(site, token, count)
            peer_ms, origin = peer(folder)
    median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[98]
    first, last = (statistics.median(part) for part in (times[: count // 5], times[-count // 5 :]))
    return [
        ("hook round trip during a run, median", f"{median:.1f} ms", "5 ms", median <= 5),
        ("hook round trip during a run, p99", f"{p99:.1f} ms", "50 ms", p99 <= 50),
        (
            f"the first and last fifth of {count:,} hooks",
            f"{first:.1f}, {last:.1f} ms",
            "no growth",
            last <= 1.2 * first,
        ),
        (
            "hook beside a process per hook",
            f"{peer_ms / median:.0f} times faster",
            f"20 times its {peer_ms:.0f} ms ({origin})",
            peer_ms >= 20 * median,
        ),
    ]
