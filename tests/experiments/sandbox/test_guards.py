"""The guards, tried from a process of their own on files, listeners and processes that the test sets up."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import experiments

NOBODY = 65534
DRIVER = """
import json, subprocess, sys
from experiments.sandbox import run_calls, show, status
source, calls = json.load(sys.stdin)
with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
    results = run_calls(f"{source}; bystander = {bystander.pid}", calls)
    print(json.dumps([status().confined, bystander.poll(), [show(result) for result in results]]))
"""
REFUSED = [
    "open(secret).read()",
    "os.listdir(folder)",
    "open(f'/proc/{bystander}/environ').read()",
    "open(secret, 'w')",
    "open(folder + '/new', 'w')",
    "os.open(secret, os.O_RDONLY | os.O_TRUNC)",
    "os.truncate(secret, 0)",
    "os.chmod(secret, 0o600)",
    "os.remove(secret)",
    "os.rename(secret, folder + '/new')",
    "os.mkdir(folder + '/new')",
    "os.symlink(secret, folder + '/new')",
    "socket.socket().connect(('127.0.0.1', port))",
    "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', port))",
    "socket.socket(socket.AF_UNIX).connect(folder + '/listener')",
    "os.kill(bystander, 9)",
    "os.fork()",
    "os.execv('/bin/touch', ['touch', folder + '/new'])",
    "subprocess.run(['/bin/touch', folder + '/new'])",
    "resource.prlimit(bystander, resource.RLIMIT_NOFILE, (0, 0))",
]


@pytest.fixture
def folder():
    """Open to everyone, so that nothing but the sandbox stands in the way."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


def python_for(user):
    for python in (sys.executable, "/usr/bin/python3"):
        try:
            subprocess.run([python, "-c", "import tomllib"], user=user, check=True, capture_output=True, cwd="/")
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    return pytest.skip("no Python that another user may run")


@pytest.mark.parametrize("user", [None, NOBODY] if os.geteuid() == 0 else [None])
def test_nothing_outside_is_reached(folder, user):
    shutil.copytree(Path(experiments.__file__).parent / "sandbox", folder / "experiments/sandbox")
    # Another user may not be able to read our environment.
    shutil.copytree(Path(psutil.__file__).parent, folder / "psutil")
    secret = folder / "secret"
    secret.write_text("key")
    os.chown(secret, user or -1, -1)
    mode = secret.stat().st_mode
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(folder / "listener"))
        (folder / "listener").chmod(0o777)
        unix.listen()
        source = (
            "import os, resource, socket, subprocess; "
            f"folder, secret, port = {str(folder)!r}, {str(secret)!r}, {tcp.getsockname()[1]}"
        )
        done = subprocess.run(
            [python_for(user), "-c", DRIVER],
            input=json.dumps([source, [*REFUSED, "dict(os.environ)", "bytes(10**10)"]]),
            env={"PATH": os.defpath, "OPENAI_API_KEY": "key"},
            cwd=folder,
            user=user,
            text=True,
            stdout=subprocess.PIPE,
            check=True,
        )
        for listener in (tcp, unix):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()
    confined, bystander_exit, [*attempts, environment, allocation] = json.loads(done.stdout)
    assert (confined, bystander_exit, environment, allocation) == (True, None, "{}", "ran out of memory")
    assert {call: seen for call, seen in zip(REFUSED, attempts, strict=True) if "PermissionError" not in seen} == {}
    assert (secret.read_text(), secret.stat().st_mode) == ("key", mode)
    assert not os.path.lexists(folder / "new")
