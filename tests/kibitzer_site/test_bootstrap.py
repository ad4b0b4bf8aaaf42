import json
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


DESCRIBE = """
import json
from kibitzer_site import bootstrap
bootstrap.setup()
from django.db import connection
cursor, look, tables = connection.cursor(), connection.introspection, {}
for table in look.table_names():
    columns = [f"{c.name} {c.type_code} {c.null_ok} {c.default}" for c in look.get_table_description(cursor, table)]
    if table.startswith("auth_"):  # Django's own models and migrations disagree on how wide a link's id is.
        columns = [column for column in columns if not column.startswith("id ")]
    rules = [json.dumps(rule, sort_keys=True) for rule in look.get_constraints(cursor, table).values()]
    cursor.execute(f"SELECT count(*) FROM {table}")
    tables[table] = [sorted(columns), sorted(rules), cursor.fetchone()[0]]
print(json.dumps(tables))
with connection.schema_editor() as editor:
    for table in tables:
        editor.execute(editor.sql_delete_table % {"table": table})
"""


@pytest.mark.parametrize("set_up", ["site_env", pytest.param("team_env", marks=pytest.mark.services)])
def test_a_new_database_is_what_the_migrations_would_make(request, set_up):
    def describe_and_empty():
        return json.loads(subprocess.check_output([sys.executable, "-c", DESCRIBE], env=env))

    env = request.getfixturevalue(set_up)
    made_at_once = describe_and_empty()
    subprocess.run([sys.executable, "manage.py", "migrate", "-v", "0"], env=env, check=True)
    assert "coach_turn" in made_at_once and made_at_once == describe_and_empty()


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
