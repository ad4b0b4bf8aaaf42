"""A real model's recorded replies to a published benchmark, through the commands that a new user types."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mock_model import MockModel, prompt_of

BBH = Path(__file__).parents[4] / "shared" / "data" / "problems" / "bbh"
PROMPTS = {"direct": "Q: {{input}}\nA:", "cot": "Q: {{input}}\nA: Let's think step by step."}
EXPERIMENT = """pipeline = "prompt"
model = "openai:gpt-4o-mini"
problems = {problems}
prompts = "{prompts}"
check = "number"

[columns]
expected = "target"
"""


@pytest.mark.slow
@pytest.mark.skipif(not BBH.is_dir(), reason="needs ../shared/data")
def test_chain_of_thought_is_better_at_counting_and_undoing_it_is_worse(tmp_path):
    questions = [case["input"] for case in json.loads((BBH / "object_counting.json").read_text())["examples"]]
    recorded = json.loads((BBH / "object_counting.replies.json").read_text())
    replies = {
        template.replace("{{input}}", question): reply
        for name, template in PROMPTS.items()
        for question, reply in zip(questions, recorded[name], strict=True)
    }
    for name, template in PROMPTS.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "user.md").write_text(template)
        problems = json.dumps(str(BBH / "object_counting.json"))
        (tmp_path / f"{name}.toml").write_text(EXPERIMENT.format(problems=problems, prompts=name))

    with MockModel(lambda body: replies[prompt_of(body).strip()]) as mock:

        def propose(parent, candidate):
            env = {"PATH": os.environ["PATH"], "KIBITZER_HOME": str(tmp_path / "home"), **mock.env}
            for words in (["new", parent, "--from", f"{parent}.toml"], ["propose", parent, candidate, "--json"]):
                command = [sys.executable, "-m", "kibitzer_site", *words]
                done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            return json.loads(done.stdout)

        gain, loss = propose("direct", "cot"), propose("cot", "direct")

    score = gain["report"]["overall"]["score"]
    assert (gain["verdict"], gain["carries"], gain["trials"]) == ("better", True, 500)
    assert (len(gain["fixed"]), len(gain["broken"])) == (122, 2)
    assert [100 * score["before"], 100 * score["after"]] == pytest.approx(
        [recorded[f"{name}_accuracy"] for name in PROMPTS]
    )
    assert loss["verdict"] == "worse" and loss["trials"] <= 125
