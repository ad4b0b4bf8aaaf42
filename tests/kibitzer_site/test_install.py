import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running_site import RunningSite
from tests.servers import wait_until

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run("uv", "build", "--quiet", "--out-dir", folder, CHECKOUT)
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


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_elsewhere_and_serves(source, tmp_path, site_env):
    environment = tmp_path / "environment"
    run("uv", "venv", "--quiet", "--python", sys.executable, environment)
    run("uv", "pip", "install", "--quiet", "--python", environment, source(tmp_path / "source"))
    with RunningSite(site_env, program=[environment / "bin" / "kibitzer"], cwd=tmp_path) as site:
        assert "Sign out" in site.sign_in()
        assert "--accent" in site.get("/static/site.css")
        assert "plotly.js v" in site.get("/static/plotly/plotly.min.js")
        assert "swagger-ui" in site.get("/api/docs")
        assert "chunk" in site.get("/admin/experiments/problem/")
        wait_until(lambda: json.loads(site.get("/api/trials?status=CONVERGED"))["count"])
