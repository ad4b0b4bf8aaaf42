"""Real `kibitzer` processes on one home, and a look at their database from outside."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import psycopg

from tests.running_site import KIBITZER, kibitzer


class Lab:
    postgres = redis = None

    def __init__(self, env, folder):
        self.env, self.folder, self.started = env, folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            self.kill(process)

    def command(self, line, status=0):
        result = kibitzer(*line.split(), "--json", env=self.env, cwd=self.folder)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)

    def spawn(self, line, **options):
        options.setdefault("stdout", subprocess.DEVNULL)
        self.started.append(subprocess.Popen([*KIBITZER, *line.split()], env=self.env, cwd=self.folder, **options))
        return self.started[-1]

    def kill(self, process):
        if process.poll() is None:
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()

    def query(self, sql):
        if self.postgres:
            connection = psycopg.connect(self.postgres.url)
        else:
            connection = sqlite3.connect(next(Path(self.env["KIBITZER_HOME"]).glob("*.sqlite3")), timeout=60)
        with closing(connection):
            return connection.execute(sql).fetchall()

    def count(self, rows):
        return self.query(f"SELECT COUNT(*) FROM experiments_{rows}")[0][0]

    def quiz(self, name, size):
        rows = "".join(f"c{n},#{n % 20}# of {n},answer-{n % 20}\n" for n in range(size))
        self._experiment(
            name, f"id,question,expected\n{rows}", 'pipeline = "prompt"\nmodel = "openai:gpt-4o"\ncheck = "exact"'
        )

    def program(self, name, size, source):
        (self.folder / "agent.py").write_text(
            "import json, os, sys, time\ncase = json.load(sys.stdin)['problem']['id']\n"
            f"{source}\nprint(json.dumps({{'metrics': {{'correctness': 1}}, 'cost': 0}}))\n"
        )
        settings = (
            f'pipeline = "command"\ncommand = [{sys.executable!r}, "-S", "agent.py"]\nweights = {{correctness = 1}}'
        )
        self._experiment(name, "id,question\n" + "".join(f"c{n},q\n" for n in range(size)), settings)

    def _experiment(self, name, cases, settings):
        (self.folder / "prompts").mkdir(exist_ok=True)
        (self.folder / "prompts" / "user.md").write_text("Question: {{question}}")
        (self.folder / f"{name}.csv").write_text(cases)
        (self.folder / f"{name}.toml").write_text(f'problems = "{name}.csv"\nprompts = "prompts"\n{settings}\n')
        self.command(f"new {name} --from {name}.toml")
