import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.running_site import kibitzer
from tests.servers import free_port

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("set_up", ["site_env", pytest.param("team_env", marks=pytest.mark.services)])
def test_several_commands_may_set_up_one_database_at_once(request, set_up):
    env = request.getfixturevalue(set_up)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda name: kibitzer("token", name, env=env), "abcd"))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 4


def test_a_migration_that_is_due_is_applied(site_env):
    kibitzer("login", env=site_env, check=True)
    subprocess.run([sys.executable, "manage.py", "migrate", "sessions", "zero"], env=site_env, check=True)
    subprocess.run([sys.executable, "manage.py", "login"], env=site_env, check=True)
    database = sqlite3.connect(Path(site_env["KIBITZER_HOME"]) / "kibitzer.sqlite3")
    assert database.execute("SELECT count(*) FROM django_session").fetchone() == (0,)
    assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_the_settings_of_the_users_own_project_are_neither_used_nor_lost(site_env):
    script = "import os, kibitzer_site.bootstrap as b; b.setup(); print(os.environ['DJANGO_SETTINGS_MODULE'])"
    env = site_env | {"DJANGO_SETTINGS_MODULE": "theirs.settings"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"theirs.settings\n"


@pytest.mark.parametrize("command", [["login"], ["serve", "--no-browser", "--port", "0"]])
def test_an_unreachable_database_is_named(site_env, command):
    url = f"postgresql://kibitzer:hunter2@127.0.0.1:{free_port()}/kibitzer"
    result = kibitzer(*command, env=site_env | {"KIBITZER_DATABASE_URL": url})
    assert result.returncode == 75 and "Connection refused" in result.stderr
    assert "Traceback" not in result.stderr and "hunter2" not in result.stderr
