"""The workflow in docs/exports.md, as far as it runs without GitHub."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.running_site import kibitzer

pytestmark = pytest.mark.slow


def test_the_documented_step_passes_unchanged_and_better_prompts(site_env, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "exports.md").read_text()
    steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])["jobs"]["compare"]["steps"]
    [script] = [step["run"] for step in steps if step.get("name") == "Compare"]
    repository = tmp_path / "repository"
    kibitzer("init", repository / "evals", env=site_env, check=True)
    git = "git init -q && git add . && git -c user.name=ci -c user.email=ci@example.com commit -qm base"
    subprocess.run(git, shell=True, cwd=repository, check=True)

    def check(attempt):
        (tmp_path / attempt).mkdir()
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = site_env | {"BASE": "HEAD", "RUNNER_TEMP": str(tmp_path / attempt), "PATH": path}
        subprocess.run(["bash", "-e", "-c", script], cwd=repository, env=env, check=True)
        return (repository / "summary.md").read_text()

    assert " 0 newly run" in check("unchanged")
    with (repository / "evals" / "prompts" / "system.md").open("a") as prompt:
        prompt.write("Reply with the name of the queue and nothing else.\n")
    assert "+Reply with the name" in check("edited")
    assert " 0 newly run" in check("pushed-again")
