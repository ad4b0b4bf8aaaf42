"""Searches on a user's program, with a judge and with tools, each started through the API."""

import json
import re
import sys

import pytest

from experiments.models import Work
from experiments.runner.foreground import finish
from experiments.services.loading import create_from_file
from tests.mock_model import Said, prompt_of

pytestmark = pytest.mark.slow

WRITER = "anthropic:claude-sonnet-4-5"
ANIMALS = ["ant", "bee", "cat"]
PROGRAM = """
import json, sys

def answer(case, prompts, hyperparameters):
    animal = case["question"].split()[-1]
    knows = {"ant": True, "bee": "Mind the bee" in prompts["system"], "cat": hyperparameters["tries"] > 1}[animal]
    return {"output": animal if knows else "no idea", "cost": 0.001}

if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps(answer(given["problem"], given["prompts"], given["hyperparameters"])))
"""
TRIES = "hyperparameters = { tries = { default = 1, low = 1, high = 3 } }\ncheck = 'exact'"
PROMPT = "pipeline = 'prompt'\nmodel = 'openai:gpt-4o-mini'"
KINDS = {
    "command": f"pipeline = 'command'\ncommand = [{sys.executable!r}, '-S', 'zoo.py']\n{TRIES}",
    "python": f"pipeline = 'python'\nfunction = 'zoo:answer'\npython = {sys.executable!r}\n{TRIES}",
    "judge": f"{PROMPT}\ncheck = 'judge'\nmodels = {{ judge = 'openai:gpt-4o' }}",
    "tools": f"{PROMPT}\ncheck = 'tool-call'",
}


def write(briefing):
    animal = re.search(r"see the (\w+)", briefing.partition("<failures>")[2])[1]
    block = f"APPEND {'tools/' + animal if '<tools>' in briefing else 'system'} ===\nMind the {animal}."
    return "=== REASON ===\nOne is missed.\n=== " + (
        "SET tries ===\n2" if animal == "cat" and "tries" in briefing else block
    )


def reply(body):
    prompt = prompt_of(body)
    if body["model"].startswith("claude"):
        return write(prompt)
    if body["model"] == "gpt-4o":
        return "GRADE: FAIL" if "no idea" in prompt else "GRADE: PASS"
    animal = prompt.split()[-1]
    if animal != "ant" and f"Mind the {animal}" not in json.dumps(body):
        return "no idea"
    return Said(calls=[(animal, {})]) if body.get("tools") else animal


@pytest.mark.parametrize("kind", KINDS)
def test_it_finds_both_edits_and_confirms_them(kind, transactional_db, mock, tmp_path, token_client):
    mock.reply = reply
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "system.md").write_text("Name the animal.")
    (tmp_path / "prompts" / "user.md").write_text("{{question}}")
    if kind == "tools":
        tools = [{"name": name, "description": "Use it.", "parameters": {"type": "object"}} for name in ANIMALS]
        (tmp_path / "prompts" / "tools.json").write_text(json.dumps(tools))
    cases = [
        {"question": f"Did no{n} see the {name}", "expected": {"name": name} if kind == "tools" else name}
        for n, name in enumerate(ANIMALS * 20)
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    (tmp_path / "zoo.py").write_text(PROGRAM)
    (tmp_path / "zoo.toml").write_text(f"problems = 'cases.jsonl'\nprompts = 'prompts'\n{KINDS[kind]}\n")
    create_from_file("zoo", tmp_path / "zoo.toml")

    client, order = token_client("admin"), {"trials": 300, "budget": 1, "model": WRITER}
    started = client.post("/api/experiments/zoo/searches", order, content_type="application/json")
    assert started.status_code == 202, started.text
    work = finish(Work.objects.get(pk=started.json()["id"]))
    found = client.get(f"/api/work/{work.pk}/search").json()
    assert (work.state, found["verdict"], found["gain"]["after"]) == ("finished", "better", 1), work.message
    assert len(work.iterations.get().edits) == 2 and work.trials_done <= 300 and 0 < work.cost <= 1
