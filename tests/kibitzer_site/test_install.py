import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running_site import KIBITZER, RunningSite
from tests.servers import wait_until

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[2]
UV = os.environ.get("UV", "uv")  # `uv run` says where it is, which need not be on PATH.


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run(UV, "build", "--quiet", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    run("git", "init", "--quiet", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Copy", cwd=folder)
    return f"git+{folder.as_uri()}"


def users_packages(folder):
    for name in ("experiments", "coach", "click", "django"):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text("WHOSE = 'mine'")
    return folder


@pytest.mark.parametrize("program", [KIBITZER, [Path(sys.executable).with_name("kibitzer")]])
def test_a_users_packages_hide_none_of_ours_and_reach_the_users_command(program, tmp_path, site_env):
    (tmp_path / "work").mkdir()
    env = site_env | {"PYTHONPATH": str(users_packages(tmp_path))}
    options = {"env": env, "cwd": users_packages(tmp_path / "work")}
    run(*program, "init", "router", "--template", "command", **options)
    agent = tmp_path / "work/router/agent.py"
    agent.write_text(f"import coach, experiments\nassert coach.WHOSE == experiments.WHOSE\n{agent.read_text()}")
    run(*program, "new", "router", "--from", "router/experiment.toml", **options)
    result = json.loads(run(*program, "run", "router", "--seeds", "1", "--json", **options))
    assert result["train"]["score"] > 0 and "RUNTIME_ERROR" not in result["statuses"]


def test_celerys_own_command_finds_our_packages_too(tmp_path, site_env):
    celery = Path(sys.executable).with_name("celery")
    assert "kibitzer" in run(celery, "-A", "kibitzer_site", "report", env=site_env, cwd=users_packages(tmp_path))


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_elsewhere_and_serves(source, tmp_path, site_env):
    tools = site_env | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    run(UV, "tool", "install", "--quiet", "--python", sys.executable, source(tmp_path / "source"), env=tools)
    site_env["PYTHONPATH"] = str(users_packages(tmp_path))
    with RunningSite(site_env, program=[tmp_path / "bin" / "kibitzer"], cwd=tmp_path) as site:
        assert "Sign out" in site.sign_in()
        assert "--accent" in site.get("/static/site.css")
        assert "plotly.js v" in site.get("/static/plotly/plotly.min.js")
        assert "swagger-ui" in site.get("/api/docs")
        assert ">chunk<" in site.get("/admin/experiments/problem/?q=chunk")
        wait_until(lambda: json.loads(site.get("/api/trials?status=CONVERGED"))["count"])
