"""What a release stored must open whole in every later one."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.running_site import RunningSite, kibitzer

pytestmark = pytest.mark.slow

PAGES = {
    "experiments_experiment": "/experiments/{name}/",
    "experiments_iteration": "/iterations/{id}/",
    "experiments_run": "/runs/{id}/",
    "experiments_trial": "/trials/{id}/",
    "experiments_work": "/work/{id}/",
    "coach_session": "/coach/timeline/{id}/",
}


def contents(database):
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    ours = [name for (name,) in tables if name.startswith(("experiments_", "coach_"))]
    return {name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")] for name in ours}


@pytest.mark.parametrize("dump", sorted(Path(__file__).parent.glob("*.sql.gz")), ids=lambda path: path.name)
def test_it_migrates_whole_shows_every_page_and_resumes(dump, site_env):
    home = Path(site_env["KIBITZER_HOME"])
    home.mkdir()
    with closing(sqlite3.connect(home / "kibitzer.sqlite3")) as database:
        database.row_factory = sqlite3.Row
        database.executescript(gzip.decompress(dump.read_bytes()).decode())
        stored = contents(database)
        kibitzer("status", env=site_env, check=True)
        migrated = contents(database)
    for table, rows in stored.items():
        assert len(migrated[table]) == len(rows), table

    with RunningSite(site_env) as site:
        site.sign_in()
        for table, path in PAGES.items():
            assert stored[table]
            for row in stored[table]:
                assert "</html>" in site.get(path.format(**row))
        assert "Reads well." in site.get("/iterations/1/")

    resumed = json.loads(kibitzer("resume", "--max-trials", "1000", "--json", env=site_env, check=True).stdout)
    assert resumed["state"] == "finished" and resumed["train"]
