"""A private PostgreSQL and Redis on free loopback ports, which a test may stop and start.

`python -m tests.servers COMMAND...` runs a command with both, named in the KIBITZER_TEST_* variables.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psycopg


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return result


def postgres_program(name):
    """Debian keeps these off the PATH."""
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or shutil.which(name)


class Server:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="kibitzer-server-"))
        self.port = free_port()
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def restart(self):
        self.stop()
        self.start()


class Postgres(Server):
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        self.url = f"postgresql://kibitzer@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--username=kibitzer", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self):
        """As in a crash: connections are cut, and the next start recovers from the log."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [postgres_program(program), *arguments, "-D", self.folder / "data"]
        subprocess.run(command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL)


class Redis(Server):
    def prepare(self):
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_until(lambda: self._send("ping") == b"PONG\n")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def flush(self):
        assert self._send("flushall") == b"OK\n"

    def _send(self, word):
        return subprocess.run(["redis-cli", "-p", str(self.port), word], capture_output=True).stdout


def new_database(server_url):
    """The URL of an empty database on that server."""
    name = f"kibitzer_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url.rpartition('/')[0]}/{name}"


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped then too.
    with Postgres() as postgres, Redis() as redis:
        urls = {"KIBITZER_TEST_DATABASE_URL": postgres.url, "KIBITZER_TEST_BROKER_URL": redis.url}
        status = subprocess.call(sys.argv[1:], env=os.environ | urls)
    sys.exit(status)
