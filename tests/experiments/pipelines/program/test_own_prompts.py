"""A program that reads its prompt files by itself is measured on the version's text, or not at all."""

import asyncio
import json
import sys

import pytest

from experiments.pipelines.base import TrialInput
from experiments.pipelines.prompts import Setup
from experiments.pipelines.request_parts import tidy_tools
from experiments.problems.problem import ProblemSpec
from experiments.programs import overlay
from experiments.providers.base import Outage
from tests.experiments.pipelines.program.test_command_pipeline import DONE, shell
from tests.experiments.pipelines.program.test_program import write
from tests.experiments.pipelines.program.test_python_pipeline import answers_under, function

needs_mounts = pytest.mark.skipif(not overlay.can_mount(), reason="This machine allows no mount namespace.")
STARTS_CAT = """
import subprocess
def answer(case, prompts):
    return {"output": subprocess.getoutput("cat p/main.md"), "metrics": {}}
"""


@pytest.fixture
def no_mounts(monkeypatch):
    monkeypatch.setattr(overlay, "can_mount", lambda: False)


def printed(pipeline, *texts):
    return [outcome.trace["stderr"].strip() for outcome in answers_under(pipeline, *texts)]


@needs_mounts
def test_a_command_finds_the_version_by_any_path_and_still_writes_to_its_own_folder(tmp_path):
    write(tmp_path / "p/main.md", "disk")
    write(tmp_path / "p/added-later.md", "later")
    script = f"cat p/*.md {tmp_path}/p/main.md >&2; echo ran >> calls; {DONE}"
    assert printed(shell(tmp_path, script, prompts_folder="p"), "old", "disk") == ["oldold", "diskdisk"]
    assert [(tmp_path / name).read_text() for name in ("p/main.md", "calls")] == ["disk", "ran\nran\n"]


@needs_mounts
def test_a_compiled_module_of_one_version_never_serves_another(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    write(tmp_path / "texts.py", 'A = "own"')
    script = f"{sys.executable} -S -c 'import texts; print(texts.A)' >&2; {DONE}"
    pipeline = shell(tmp_path, script, prompts={"main": "texts.py:A"})
    assert printed(pipeline, "old", "new", "own") == ["old", "new", "own"]


@needs_mounts
def test_tools_and_settings_in_the_prompts_folder_are_the_versions_too(tmp_path):
    tool = {"type": "function", "function": {"name": "refund", "description": "disk"}}
    write(tmp_path / "p/tools.json", json.dumps([tool]))
    write(tmp_path / "p/request.json", '{"top_p": 1}')
    write(tmp_path / "p/hyperparameters.toml", "tries = 1\n")
    setup = Setup({}, {"tries": 2}, {}, tidy_tools(json.dumps([tool]).replace("disk", "new")), '{"top_p": 0.5}')
    pipeline = shell(tmp_path, f"cat p/* >&2; {DONE}", prompts_folder="p")
    seen = asyncio.run(pipeline.run(TrialInput(9, ProblemSpec("one", {}), 3, setup, None))).trace["stderr"]
    assert "tries = 2" in seen and '"top_p": 0.5' in seen and json.dumps([tool]).replace("disk", "new") in seen


@needs_mounts
def test_a_program_that_a_function_starts_finds_the_version(tmp_path):
    write(tmp_path / "p/main.md", "disk")
    texts = ["disk", "old", "new", "disk"]
    outcomes = answers_under(function(tmp_path, STARTS_CAT, prompts_folder="p"), *texts)
    assert [outcome.trace["answer"] for outcome in outcomes] == texts


@pytest.mark.parametrize("reading", ["cat p/main.md", "./some-agent", "jq .prompts; cat p/*.md"])
def test_without_mounts_a_command_that_may_read_its_files_is_not_started(tmp_path, no_mounts, reading):
    write(tmp_path / "p/main.md", "disk")
    with pytest.raises(Outage, match=r"may read .*main\.md by itself.*mount namespace.*reads_prompt_files = false"):
        answers_under(shell(tmp_path, f"touch ran; {reading}; {DONE}", prompts_folder="p"), "new")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "text", "settings"),
    [("cat p/main.md", "disk", {}), ("grep prompts", "new", {}), ("", "new", {"reads_prompt_files": False})],
)
def test_without_mounts_any_other_command_runs(tmp_path, no_mounts, script, text, settings):
    write(tmp_path / "p/main.md", "disk")
    (outcome,) = answers_under(shell(tmp_path, f"{script}\necho; {DONE}", prompts_folder="p", **settings), text)
    assert outcome.status == "DONE"


def test_without_mounts_a_function_is_refused_only_once_it_starts_a_program(tmp_path, no_mounts):
    write(tmp_path / "p/main.md", "disk")
    reads = "import platform\ndef answer(case, prompts):\n    platform.processor()\n    return open('p/main.md').read()"
    (outcome,) = answers_under(function(tmp_path, reads, prompts_folder="p", check="exact"), "new")
    assert outcome.trace["answer"] == "new"
    with pytest.raises(Outage, match="A program that the function starts may read"):
        answers_under(function(tmp_path, STARTS_CAT, prompts_folder="p"), "new")


@pytest.mark.parametrize(("script", "why"), [("cat p/main.md", "no such file"), ("docker run agent", "container")])
def test_what_no_overlay_can_reach_is_refused(tmp_path, script, why):
    with pytest.raises(Outage, match=why):
        answers_under(shell(tmp_path, script, prompts_folder="p"), "new")
