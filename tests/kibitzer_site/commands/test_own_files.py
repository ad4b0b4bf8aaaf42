"""Prompts that live in a repository: `propose`, `status`, `pull`, patches and `ci`."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection

from experiments.access.roles import set_role
from experiments.models import Iteration, Problem
from experiments.models.versions import version_of
from experiments.services import start
from experiments.services.experiments import get_experiment
from experiments.services.limits import Limits
from experiments.services.pull_request import markdown_summary, patch
from kibitzer_site.cli import main
from tests.quiz import PLAIN, PRICED, SIZE, answer

FILES = {
    "app/prompts.py": 'import os\n\nSYSTEM = "Be brief."  # Short.\nOTHER = 1\n',
    "app/bot.yaml": f"key: hush\n\n# The bot.\nsupport:\n  user: |\n    {PLAIN}\n  retries: 03\n",
    "app/tools.json": '[\n\t{"type": "function", "function": {"name": "look", "description": "Look."}}\n]\n',
    "evals/cases.csv": "id,question,target\n" + "".join(f"c{n},#{n}#,answer-{n}\n" for n in range(SIZE)),
    "evals/e.toml": f"""pipeline = "prompt"
model = "{PRICED}"  # Ours.
problems = "cases.csv"
check = "exact"

[columns]
expected = "target"

[prompts]
system = "../app/prompts.py:SYSTEM"
user = "../app/bot.yaml:support.user"
tools = "../app/tools.json"

[hyperparameters]
temperature = 0.5  # Warm.
""",
}
CI = "ci evals/e.toml --base HEAD"
BOT = "from app.prompts import SYSTEM\n\ndef answer(case, prompts):\n    return {}\n"
KNOWS = "'answer-' + case['question'].strip('#')"


def kibitzer(line, status=0):
    result = CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def git(*arguments, **options):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *arguments], check=True, **options)


def commit():
    git("add", ".")
    git("commit", "-qm", "Change")


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def on_disk():
    return {name: Path(name).read_text() for name in FILES}


def everything_stored():
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        return {table: (cursor.execute(f"SELECT * FROM {table}"), cursor.fetchall())[1] for table in tables}


@pytest.fixture(autouse=True)
def repository(transactional_db, mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    git("init", "-q")
    commit()


@pytest.fixture
def own():
    kibitzer("new own --from evals/e.toml")
    return get_experiment("own")


def changed_everywhere(spec):
    return replace(
        spec,
        templates={"system": 'Be "kind".', "user": f"{PLAIN}\nThink"},
        guidance={"": {"user": "Go."}},
        hyperparameters={"temperature": 0.25},
        models={"answerer": "openai:gpt-4o-mini"},
        tools=spec.tools.replace("Look.", "Look it up."),
        request='{"seed": 7}',
    )


EXPECTED = FILES | {
    "app/prompts.py": FILES["app/prompts.py"].replace("Be brief.", r"Be \"kind\"."),
    "app/bot.yaml": FILES["app/bot.yaml"].replace(PLAIN, f"{PLAIN}\n    Think"),
    "app/tools.json": FILES["app/tools.json"].replace("Look.", "Look it up."),
    "evals/e.toml": FILES["evals/e.toml"].replace("4o", "4o-mini").replace("0.5", "0.25") + "\n[request]\nseed = 7\n",
}


def test_pull_writes_each_part_where_it_came_from_and_nothing_else(own):
    first = own.live
    assert kibitzer("pull own")["files"] == []
    own.go_live(version_of(own, changed_everywhere(first.spec)))
    assert "app/prompts.py:SYSTEM" in kibitzer("status")["experiments"][0]["files_differ"]

    assert set(kibitzer("pull own")["files"]) == {*FILES, "evals/e.prompts/guidance/(none)/user.md"} - {
        "evals/cases.csv"
    }
    assert on_disk() == EXPECTED
    assert kibitzer("status")["experiments"][0]["files_differ"] == []
    assert kibitzer("reload own")["changes"] == []

    own.go_live(first)
    kibitzer("pull own")
    assert on_disk() == FILES


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("app/prompts.py", "brief", "mine"), ("evals/e.toml", "0.5", "0.9"), ("evals/e.toml", "4o", "4.1")],
)
def test_pull_writes_nothing_over_an_edit_that_no_version_has(own, name, old, new):
    own.go_live(version_of(own, changed_everywhere(own.live.spec)))
    edit(name, old, new)
    kibitzer("reload own")
    before = on_disk()
    assert "in no version" in kibitzer("pull own", status=2)["error"]
    assert on_disk() == before


def test_a_patch_applies_to_the_real_files_and_only_admins_get_their_lines(own, client):
    iteration = start.propose(own, changed_everywhere(own.live.spec), "", None, Limits())
    git("apply", input=patch(iteration).encode())
    assert on_disk() == EXPECTED
    git("apply", "--reverse", input=patch(iteration).encode())
    assert on_disk() == FILES

    summary = markdown_summary(iteration)
    assert "+++ b/app/bot.yaml:support.user" in summary and "retries" not in summary
    assert "The hyperparameter temperature changes from 0.5 to 0.25." in summary
    set_role(viewer := User.objects.create(username="viewer"), "viewer")
    client.force_login(viewer)
    assert client.get(f"{iteration.get_absolute_url()}change.patch").status_code == 403
    assert client.get(f"/api/iterations/{iteration.pk}/patch").status_code == 403
    assert "app/prompts.py:SYSTEM" in client.get(iteration.get_absolute_url()).text


@pytest.mark.slow
def test_propose_measures_the_files_as_they_are_with_their_model_and_settings(own, mock):
    assert "Nothing differs" in kibitzer("propose own", status=2)["error"]
    edit("app/prompts.py", "Be brief.", "Think twice")
    edit("evals/e.toml", "4o", "4o-mini")
    edit("evals/e.toml", "0.5", "0.0")
    assert kibitzer("propose own")["verdict"] == "better"
    assert {(body["model"], body["temperature"]) for body in mock.requests} == {("gpt-4o", 0.5), ("gpt-4o-mini", 0)}


def test_an_import_can_name_the_files_columns():
    kibitzer("problems import evals/cases.csv --set mine --expected target --pattern -(.+) --id question")
    assert Problem.objects.get(name="#3#").revision.data == {"id": "#3#", "question": "#3#", "expected": "3"}


def test_a_model_that_was_overridden_at_the_start_is_no_edit():
    kibitzer("new own --from evals/e.toml --model practice")
    assert kibitzer("status")["experiments"][0]["files_differ"] == []


@pytest.mark.parametrize("line", ["run own", "propose own", "optimize own", CI])
def test_a_dry_run_estimates_from_the_files_and_keeps_nothing(own, line):
    edit("app/prompts.py", "brief", "kind")
    before, trials = everything_stored(), kibitzer(f"{line} --dry-run")["max_trials"]
    edit("evals/cases.csv", "target\n", "target\n" + "".join(f"n{n},#{n}# again,answer-{n}\n" for n in range(SIZE)))
    assert kibitzer(f"{line} --dry-run")["max_trials"] > trials
    assert everything_stored() == before


def test_ci_passes_without_a_call_where_nothing_that_is_measured_has_changed(mock):
    edit("app/prompts.py", "OTHER = 1", "OTHER = 2")
    edit("evals/cases.csv", "#1#", "#1#?")
    result = kibitzer(CI)
    assert (result["changed"], result["passed"], mock.count) == (False, True, 0)
    assert kibitzer("status")["experiments"] == kibitzer("problems list")["sets"] == []


def test_ci_measures_a_change_of_model_and_shows_what_broke(mock):
    mock.reply = lambda body: "no | idea" if body["model"] == "gpt-4o-mini" else answer(body)
    edit("evals/e.toml", "4o", "4o-mini")
    result = kibitzer(f"{CI} --summary out.md", status=1)
    assert (result["changed"], result["verdict"]) == (True, "worse")
    summary, number = Path("out.md").read_text(), result["broken"][0][1:]
    assert f"| c{number} | \\#{number}\\# | answer-{number} | answer-{number} | no \\| idea |" in summary
    assert "model changes from openai:gpt-4o to openai:gpt-4o-mini" in summary
    assert "| cost |" not in summary and "Cost: $0.00." not in summary


@pytest.mark.slow
def test_the_summary_shows_a_conversation_by_its_last_turn(mock):
    def chat(n):
        return [{"role": "user", "content": "Hello. " * 50}, {"role": "assistant", "content": f"Order {n}?"}]

    cases = ({"id": f"c{n}", "question": f"#{n}#", "target": f"answer-{n}", "messages": chat(n)} for n in range(SIZE))
    Path("evals/cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    edit("evals/e.toml", "cases.csv", "cases.jsonl")
    edit("evals/e.toml", "4o", "4o-mini")
    mock.reply = lambda body: "no idea" if body["model"] == "gpt-4o-mini" else answer(body)
    number = kibitzer(f"{CI} --summary out.md", status=1)["broken"][0][1:]
    assert f"| c{number} | … Order {number}? / " in Path("out.md").read_text()


@pytest.mark.slow
def test_ci_reuses_its_trials_and_follows_the_files(mock):
    edit("app/prompts.py", "Be brief.", "Think twice")
    number = kibitzer(f"{CI} --require better --summary out.md")["fixed"][0][1:]
    assert f"| answer-{number} | no idea | answer-{number} |" in Path("out.md").read_text()
    assert kibitzer(f"{CI} --require better")["trials"] == 0
    for name in ("evals/cases.csv", "app/bot.yaml"):
        edit(name, "question", "riddle")
    assert "In commit" in kibitzer(CI, status=2)["error"]
    commit()
    assert not kibitzer(CI)["changed"]


@pytest.mark.slow
def test_ci_says_when_the_commit_has_no_experiment_file():
    Path("evals/e.toml").rename("evals/new.toml")
    edit("app/prompts.py", "Be brief.", "Guess")
    kibitzer("ci evals/new.toml --base HEAD --summary out.md", status=1)
    assert "has no evals/new.toml" in Path("out.md").read_text()
    assert "no commit 'nowhere'" in kibitzer("ci evals/new.toml --base nowhere", status=2)["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new"), [("app/bot.py", "'answer-'", "'no-'"), ("app/prompts.py", "brief", "x")]
)
def test_ci_runs_each_sides_own_program_even_if_it_is_installed_editable(monkeypatch, tmp_path, name, old, new):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    Path("pyproject.toml").write_text("")
    Path(".gitignore").write_text("__pycache__\nlocal.txt\n")
    Path("evals/local.txt").write_text("Be brief.")
    Path("app/bot.py").write_text(BOT.format(f"{KNOWS} if SYSTEM == open('local.txt').read() else 'lost'"))
    edit(
        "evals/e.toml",
        f'"prompt"\nmodel = "{PRICED}"',
        f'"python"\nfunction = "app.bot:answer"\npython = "{sys.executable}"',
    )
    edit("evals/e.toml", 'tools = "../app/tools.json"\n', "")
    commit()
    assert not kibitzer(CI)["changed"]

    edit(name, old, new)
    paused = kibitzer(f"{CI} --max-trials 2", status=75)
    assert kibitzer(f"resume {paused['work']} --max-trials 1000", status=1)["verdict"] == "worse"
    assert kibitzer(f"{CI} --summary out.md", status=1)["verdict"] == "worse"
    assert "The program has changed" in Path("out.md").read_text()
    assert not any(Path(settings.KIBITZER_HOME, "checkouts").iterdir())
    assert Iteration.objects.latest("id").measurement.report["overall"]["score"]["before"] == 1
