"""Running a command, ours or a peer's, and reading what it used."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.faults.lab import Lab
from tests.mock_model import MockModel
from tests.running_site import KIBITZER

UNLIMITED = "--budget 1000000"


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu: float
    megabytes: float


@contextmanager
def fresh_lab(mock=None, **env):
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | (mock.env if mock else {}) | {"KIBITZER_HOME": f"{folder}/home"} | env
        with Lab(env, Path(folder)) as lab:
            yield lab


def usage_of(command, lab):
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=lab.env, cwd=lab.folder, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = status
        log.seek(0)
        assert status == 0, log.read()[-2000:].decode()
    return Usage(time.perf_counter() - started, used.ru_utime + used.ru_stime, _megabytes(used))


def ours(line, lab):
    return usage_of([*KIBITZER, *line.split()], lab)


def peer_cpu_per_call(name, calls):
    """Milliseconds, with the peer's start-up subtracted."""
    script = Path(__file__).parent / "peers" / f"run_{name}.py"
    settings = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MOCK_API_KEY": "dummy"}
    with MockModel(lambda body: "<answer>42</answer>", record=False) as mock, fresh_lab(mock, **settings) as lab:
        command = [os.environ["KIBITZER_PEERS_PYTHON"], script, mock.url]
        _, start_up, whole = (usage_of([*command, str(count)], lab).cpu for count in (1, 1, calls + 1))
        assert mock.count == calls + 3
    return (whole - start_up) / calls * 1000


class TimedModel(MockModel):
    def __init__(self, delay):
        super().__init__(lambda body: self.times.append(time.perf_counter()) or "answer-1", delay, record=False)
        self.times = []

    @property
    def calls_per_second(self):
        return len(self.times) / (self.times[-1] + self.delay - self.times[0])


def _megabytes(used: resource.struct_rusage):
    return used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
