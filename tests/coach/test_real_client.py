"""The real `claude` client, with the hooks that `coach install` writes."""

import json
import shutil
import subprocess

import pytest

from coach.importing import import_paths
from coach.install import install
from coach.models import Project, Session, Suggestion
from tests.coach.scripted_model import client_environment, replace, scripted, suggestions_in
from tests.servers import free_port

pytestmark = [pytest.mark.client, pytest.mark.skipif(not shutil.which("claude"), reason="claude isn't on PATH")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "my $project"
    folder.mkdir()
    (folder / "a.py").write_text("x = 1\n")
    return folder


def claude(folder, mock):
    command = ["claude", "-p", "--output-format", "json", "--model", "haiku", "--allowedTools", "Read,Edit,Bash"]
    environment = client_environment(mock, folder.parent)
    ended = subprocess.run(
        command, input="Go.", cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )
    assert json.loads(ended.stdout)["result"] == "Done."


def test_two_edits_fail_and_the_next_request_holds_the_suggestion(folder, live_server):
    install(folder, live_server.url)
    look = ("Read", {"file_path": str(folder / "a.py")})
    with scripted(look, replace(folder / "a.py", "nope"), replace(folder / "a.py", "never"), look) as mock:
        claude(folder, mock)
    assert suggestions_in(mock) == [0, 0, 0, 1, 1]
    assert "2 edits of a.py failed in a row" in json.dumps(mock.requests[3]["messages"][-1])
    assert Suggestion.objects.values_list("family", "followed", "project__folder").get() == ("haiku", True, str(folder))
    counts = import_paths([folder.parent / ".claude" / "projects"])
    assert (counts["tool_calls"], counts["known_calls"]) == (0, 4)


def test_a_redirect_stops_the_command(folder, live_server):
    install(folder, live_server.url)
    Project.objects.update(added_tools=["jetsam"], rule_settings={"haiku": {"shell-git": {"mode": "redirect"}}})
    with scripted(("Bash", {"command": "touch ran; git add ."})) as mock:
        claude(folder, mock)
    assert suggestions_in(mock) == [0, 1]
    assert not (folder / "ran").exists()
    assert Session.objects.get().turns.latest("id").calls[0]["outcome"] == "rejected"


def test_the_agent_works_on_with_the_site_down(folder, db):
    install(folder, f"http://127.0.0.1:{free_port()}")
    with scripted(("Bash", {"command": "touch ran"})) as mock:
        claude(folder, mock)
    assert (folder / "ran").exists()
