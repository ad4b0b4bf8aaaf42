"""The workflow in docs/exports.md, as far as it runs without GitHub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.running_site import kibitzer

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")]
PAGE = (Path(__file__).parents[2] / "docs" / "exports.md").read_text()
STEPS = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])["jobs"]["compare"]["steps"]
SCRIPTS = {step["name"]: step["run"] for step in STEPS if "name" in step}
GH = """#!/bin/bash
if [ "$2" = --paginate ]; then jq "$5" <<< "$COMMENTS"; else echo "$*"; fi
"""


def step(name, folder, env):
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["bash", "-e", "-c", SCRIPTS[name]]
    return subprocess.run(command, cwd=folder, env=env | {"PATH": path}, stdout=subprocess.PIPE, text=True)


def test_the_documented_step_passes_unchanged_and_better_prompts(site_env, tmp_path):
    repository = tmp_path / "repository"
    kibitzer("init", repository / "evals", env=site_env, check=True)
    git = "git init -q && git add . && git -c user.name=ci -c user.email=ci@example.com commit -qm base"
    subprocess.run(git, shell=True, cwd=repository, check=True)

    def check(attempt, has_key="true", status=0):
        (temp := tmp_path / attempt).mkdir()
        files = {"RUNNER_TEMP": temp, "GITHUB_OUTPUT": temp / "output", "GITHUB_STEP_SUMMARY": temp / "shown"}
        assert step("Compare", repository, site_env | files | {"BASE": "HEAD", "HAS_KEY": has_key}).returncode == status
        return (temp / "output").read_text() + (temp / "shown").read_text()

    assert "changed=false" in check("unchanged")
    assert json.loads((tmp_path / "unchanged/result.json").read_text())["trials"] == 0
    assert "changed=false" in check("unchanged-fork", has_key="false")
    with (repository / "evals" / "prompts" / "system.md").open("a") as prompt:
        prompt.write("Reply with the name of the queue and nothing else.\n")
    assert "not measured" in check("edited-fork", has_key="false", status=1)
    assert "+Reply with the name" in check("edited")
    assert " 0 newly run" in check("pushed-again")

    summary = tmp_path / "edited/summary.md"
    assert "**Passed.**" in summary.read_text() and "mtok" not in summary.read_text()
    kibitzer("ci", repository / "evals/experiment.toml", "--base", "mistyped", "--summary", summary, env=site_env)
    assert summary.read_text().startswith("### Kibitzer: not measured")


@pytest.mark.parametrize(
    ("author", "changed", "call"),
    [
        ("github-actions[bot]", "true", "PATCH issues/comments/7"),
        ("github-actions[bot]", "false", "PATCH issues/comments/7"),
        ("someone", "true", "--silent issues/1/comments"),
        ("someone", "false", None),
    ],
)
def test_there_is_one_comment_and_none_where_nothing_changed(tmp_path, author, changed, call):
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    comments = json.dumps([{"id": 7, "user": {"login": author}, "body": "### Kibitzer: worse"}])
    done = step("Comment", tmp_path, {"COMMENTS": comments, "CHANGED": changed, "ISSUES": "issues", "NUMBER": "1"})
    assert done.returncode == 0 and (call in done.stdout if call else not done.stdout)
