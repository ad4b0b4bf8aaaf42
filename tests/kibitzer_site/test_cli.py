import errno
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from django.db import OperationalError

from experiments.access.tokens import find_token
from experiments.errors import InputError
from kibitzer_site import bootstrap
from kibitzer_site.cli import main


def run(*arguments):
    return CliRunner().invoke(main, arguments)


def test_help_imports_nothing_heavy(site_env):
    command = [sys.executable, "-X", "importtime", "-m", "kibitzer_site", "--help"]
    result = subprocess.run(command, env=site_env, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "serve" in result.stdout and "click" in imported
    assert imported.isdisjoint({"django", "numpy", "celery", "aiohttp", "rich", "pydantic"})


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (InputError("No such \x1b[2J set."), 2, "No such"),
        (OSError(errno.ENOSPC, "No space left on device"), 75, "disk is full"),
        (OperationalError("database or disk is full"), 75, "disk is full"),
        (OperationalError("connection refused"), 75, "connection refused"),
        (PermissionError(errno.EACCES, "Permission denied", "cases.csv"), 2, "cases.csv: Permission denied"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
)
def test_what_stops_a_command_is_said_without_a_traceback(monkeypatch, error, status, words):
    def fail():
        raise error

    monkeypatch.setattr(bootstrap, "setup", fail)
    result = run("token", "ci", "--json")
    assert result.exit_code == status
    assert words in json.loads(result.stdout)["error"]
    assert words in result.stderr and "Traceback" not in result.stderr and "\x1b" not in result.stderr


def test_a_crash_is_never_taken_for_a_verdict(monkeypatch):
    monkeypatch.setattr(bootstrap, "setup", lambda: 1 / 0)
    assert run("token", "ci").exit_code == 70


def test_a_wrong_option_is_json_too():
    result = run("token", "ci", "--scope", "root", "--json")
    assert result.exit_code == 2 and "root" in json.loads(result.stdout)["error"]


def test_a_token_is_printed_alone_and_can_be_revoked(db):
    secret = run("token", "ci").stdout.removesuffix("\n")
    assert find_token(secret).scope == "admin"
    assert run("token", "ci", "--revoke").exit_code == 0
    assert find_token(secret) is None
    assert run("token", "ci", "--revoke").exit_code == 2


def test_a_user_from_invitation_to_leaving(db, client):
    client.get(run("user", "add", "ada", "--role", "reviewer").stdout.strip())
    assert client.get("/tokens/").context["role"] == "reviewer"
    assert "already exists" in run("user", "add", "ada").stderr
    run("user", "role", "ada", "viewer")
    assert json.loads(run("user", "list", "--json").stdout) == {"users": [{"user": "ada", "role": "viewer"}]}
    run("user", "disable", "ada")
    assert client.get("/tokens/").status_code == 302
    assert run("login", "ada").exit_code == 2
