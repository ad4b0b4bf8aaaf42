import json
import subprocess

import pytest
from click.testing import CliRunner

from coach.hook_settings import installed_token
from coach.models import Project
from experiments.access.tokens import create_token, find_token
from kibitzer_site.cli import main

pytestmark = pytest.mark.django_db
THEIRS = {
    "permissions": {"allow": ["mcp__dev__find_definitions", "mcp__gone__run_tests"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say fini ✓"}]}]},
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run(["git", "init", "-q", tmp_path / "project"], check=True)
    return tmp_path / "project"


@pytest.fixture
def file(folder):
    (folder / ".claude").mkdir()
    return folder / ".claude" / "settings.local.json"


def coach(*arguments):
    return CliRunner().invoke(main, ["coach", *map(str, arguments)])


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=True).stdout


def test_merges_repeats_and_is_undone(folder, file):
    file.write_text(json.dumps(THEIRS))
    (folder / ".mcp.json").write_text('{"mcpServers": {"dev": {}, "jetsam": {}}}')
    assert coach("install", folder, "--url", "http://localhost:9/").exit_code == 0
    first = file.read_text()
    settings = json.loads(first)
    theirs, ours = settings["hooks"]["Stop"]
    assert (theirs, settings["permissions"]) == (THEIRS["hooks"]["Stop"][0], THEIRS["permissions"])
    assert (ours["hooks"][0]["url"], ours["hooks"][0]["timeout"]) == ("http://localhost:9/api/coach/claude-code", 2)
    assert find_token(installed_token(settings)).scope == "coach"
    assert file.stat().st_mode & 0o077 == 0
    assert Project.objects.get().installed_tools == ["mcp__dev__find_definitions", "mcp__jetsam"]
    coach("install", folder, "--url", "http://localhost:9")
    assert file.read_text() == first
    coach("uninstall", folder)
    assert json.loads(file.read_text()) == THEIRS
    assert find_token(installed_token(settings)) is None


def test_git_sees_nothing_and_nothing_is_left(folder):
    coach("install", folder)
    assert (folder / ".claude").is_dir()
    assert git(folder, "status", "--porcelain") == ""
    coach("uninstall", folder)
    assert not (folder / ".claude").exists()


def test_an_ignore_file_that_is_there_is_kept(folder, file):
    ignore = file.with_name(".gitignore")
    ignore.write_text("cache")
    coach("install", folder)
    assert git(folder, "check-ignore", ".claude/cache", ".claude/settings.local.json").count("\n") == 2
    coach("uninstall", folder)
    assert ignore.read_text() == "cache"


@pytest.mark.parametrize(
    ("content", "message"),
    [("{,}", "not valid JSON"), ("[]", "JSON object"), ('{"hooks": 1}', "hooks"), ("{}", "git tracks")],
)
def test_refuses_and_changes_nothing(folder, file, content, message):
    file.write_text(content)
    git(folder, "add", "-f", ".")
    result = coach("install", folder)
    assert (result.exit_code, file.read_text(), list(file.parent.iterdir())) == (2, content, [file])
    assert message in result.stderr


def test_refuses_a_token_that_can_do_more(folder, admin_user):
    assert coach("install", folder, "--token", create_token(admin_user, "mine", "admin")).exit_code == 2
    assert not (folder / ".claude").exists()
