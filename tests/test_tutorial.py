import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"


@pytest.mark.slow
def test_the_tutorials_commands_reach_its_verdicts(tmp_path, site_env):
    script = "".join(re.findall(r"^```sh\n(.*?)^```", TUTORIAL.read_text(), re.DOTALL | re.MULTILINE))
    environment = site_env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{site_env['PATH']}"}
    done = subprocess.run(["sh", "-e", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"^better\b", done.stdout, re.MULTILINE)) == 2
    assert "1 added" in done.stdout
