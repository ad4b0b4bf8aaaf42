"""Write this release's small database: python -m tests.releases.make"""

import gzip
import os
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path


def fill(folder):
    from click.testing import CliRunner

    from coach.sample import load_sample
    from experiments.access.roles import local_owner
    from experiments.models import Iteration
    from experiments.services.approval import roll_back
    from experiments.services.review import comment, decide
    from kibitzer_site.cli import main

    def kibitzer(line, status=0):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == status, result.output

    for template in ("witness", "prompt", "command"):
        kibitzer(f"init {folder}/{template} --template {template}")
        kibitzer(f"new {template} --from {folder}/{template}/experiment.toml")
        kibitzer(f"run {template} --seeds 1")
    kibitzer("optimize witness --steps 1")
    kibitzer("optimize prompt --steps 2")
    kibitzer("run prompt --seeds 1 --max-trials 5", status=75)
    approved, rejected, _ = Iteration.objects.order_by("id")
    comment(approved.item, local_owner(), "Reads well.")
    decide(approved.item, local_owner(), approve=True, reason="Worth a try.")
    decide(rejected.item, local_owner(), approve=False, reason="Not now.")
    roll_back(approved.experiment, approved.parent, local_owner(), "Back to the start.")
    load_sample()


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(KIBITZER_HOME=f"{folder}/home", KIBITZER_DATABASE_URL="")
        from kibitzer_site import bootstrap

        bootstrap.setup()
        fill(folder)
        with closing(sqlite3.connect(f"{folder}/home/kibitzer.sqlite3")) as database:
            dump = "\n".join(database.iterdump()).replace(folder, "/example")
    Path(__file__).with_name(f"{version('kibitzer-site')}.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))


if __name__ == "__main__":
    main()
