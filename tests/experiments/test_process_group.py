import subprocess
import sys

import pytest

from experiments.process_group import ProcessGroup, family
from tests.running_site import still_running
from tests.servers import wait_until

STUBBORN = "trap 'echo asked' TERM; echo ready; while :; do sleep 60 & wait; done"
PARENT = f"""
import subprocess, sys
from experiments.process_group import ProcessGroup
group = ProcessGroup(int(sys.argv[1]))
subprocess.run(["sh", "-c", {STUBBORN!r}], process_group=group.id)
"""


@pytest.mark.parametrize(("grace", "last_words"), [("0", b""), ("1", b"asked\n")])
def test_the_group_ends_with_a_parent_that_is_killed(grace, last_words):
    with subprocess.Popen([sys.executable, "-c", PARENT, grace], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"ready\n"
        processes = family(parent.pid)
        parent.kill()
        assert parent.stdout.read() == last_words
    wait_until(lambda: not still_running(processes))


def test_leaving_the_block_kills_the_group():
    with ProcessGroup(grace_seconds=60) as group:
        child = subprocess.Popen(["sleep", "60"], process_group=group.id)
    assert child.wait(10) == -9
    group.kill()
