import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from experiments.models import Work
from experiments.runner.foreground import finish
from experiments.services.control import resume
from experiments.services.limits import Limits
from kibitzer_site.cli import main
from tests.mock_model import BAD_KEY, QUOTA, error
from tests.quiz import PLAIN, PRICED, SIZE, answer


def kibitzer(line, status=0):
    result = CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@pytest.fixture(autouse=True)
def own(transactional_db, mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("prompts").mkdir()
    Path("prompts/user.md").write_text(PLAIN)
    Path("cases.csv").write_text("id,question,expected\n" + "".join(f"c{n},#{n}#,answer-{n}\n" for n in range(SIZE)))
    Path("e.toml").write_text(
        f'pipeline = "prompt"\nmodel = "{PRICED}"\nproblems = "cases.csv"\nprompts = "prompts"\ncheck = "exact"\n'
    )
    kibitzer("new own --from e.toml")


def edited(advice):
    shutil.rmtree("edited", ignore_errors=True)
    kibitzer("prompts own edited")
    Path("edited/user.md").write_text(f"{PLAIN}\n{advice}")


def test_a_run_speaks_of_an_interval_only_where_it_gives_one():
    with Path("e.toml").open("a") as settings:
        settings.write("[weights]\ncorrectness = 1\nmtok = -0.1\n")
    for seeds, has_interval in (("1", False), ("2", True)):
        said = CliRunner().invoke(main, ["run", "own", "--seeds", seeds]).stdout
        assert "M is the score" in said and ("interval on these problems" in said) is has_interval


def test_a_dry_run_makes_no_call_and_no_work(mock):
    edited("Think")
    for line in ("run own --seeds 2", "optimize own", "propose own edited", "compare own prompts edited"):
        estimate = kibitzer(f"{line} --dry-run")
        assert estimate["trials"] > 0 and estimate["cost"] > 0
    assert mock.count == 0 and not Work.objects.exists()


def test_a_paused_run_exits_75_and_resume_reports_as_run_does(mock):
    mock.reply = lambda body: answer(body) if mock.count < 5 else QUOTA
    assert kibitzer("run own --seeds 1", status=75)["state"] == "paused"
    mock.reply = answer
    done = kibitzer("resume")
    assert (done["state"], done["planned"], done["statuses"]) == ("finished", SIZE, {"PASSED": 10, "FAILED": 10})
    assert {"score", "correctness"} <= done["train"].keys()


@pytest.mark.parametrize(("advice", "verdict", "status"), [("Think twice", "better", 0), ("Guess", "worse", 1)])
def test_propose_exits_by_its_verdict(mock, advice, verdict, status):
    edited(advice)
    result = kibitzer("propose own edited", status)
    assert (result["verdict"], result["trials"]) == (verdict, mock.count)
    assert "/iterations/" in result["url"]


def test_unchanged_prompts_pass_without_a_call(mock):
    assert kibitzer("compare own prompts prompts --summary out.md")["trials"] == mock.count == 0
    assert "Passed" in Path("out.md").read_text()


def test_a_harmless_edit_is_no_worse_but_not_better():
    edited("Please.")
    kibitzer("compare own prompts edited --require no-worse")
    kibitzer("compare own prompts edited --require better", status=1)
    edited("Guess")
    kibitzer("compare own prompts edited --require no-worse", status=1)


def test_changed_cases_are_loaded_before_a_run():
    with Path("cases.csv").open("a") as cases:
        cases.write("extra,#77#,answer-77\n")
    assert kibitzer("run own --seeds 1")["planned"] == SIZE + 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run nothing", "no experiment"),
        ("run own --seeds 0", "seeds"),
        ("run own --budget nan", "budget"),
        ("new own", "already"),
        ("new a/b", "name"),
        ("new other --model gpt-4o", "doesn't name a model"),
        ("new other --problems own", "holds cases"),
        ("propose own prompts", "Nothing differs"),
        ("propose own prompts --dry-run", "Nothing differs"),
        ("propose own missing", "missing"),
        ("compare own prompts prompts --summary no/out.md", "no folder"),
    ],
)
def test_bad_input_exits_2_with_its_cause(mock, line, cause):
    assert cause in kibitzer(line, status=2)["error"]
    assert mock.count == 0


def test_a_placeholder_with_no_column_is_reported_before_any_call(mock):
    edited("{{colour}}")
    assert "colour" in kibitzer("propose own edited", status=2)["error"]
    assert mock.count == 0


def test_a_providers_message_cannot_steer_the_terminal(mock):
    mock.reply = lambda body: error(401, "authentication_error", "bad \x1b]0;title\x07 key")
    result = CliRunner().invoke(main, ["run", "own"], color=True)
    assert "title" in result.output and "\x1b" not in result.output


def test_doctor_reports_a_model_that_cannot_be_used(mock):
    mock.reply = lambda body: "ok"
    assert kibitzer(f"doctor --model {PRICED}")["model"]["ok"]
    mock.reply = lambda body: BAD_KEY
    assert "Incorrect API key" in kibitzer(f"doctor --model {PRICED}", status=75)["model"]["detail"]


def test_resume_reports_a_verdict_that_a_worker_reached_meanwhile(mock):
    edited("Guess")
    mock.reply = lambda body: QUOTA
    kibitzer("compare own prompts edited --summary out.md", status=75)
    mock.reply = answer
    finish(resume(Work.objects.get(), Limits()))

    assert kibitzer("resume", status=1)["verdict"] == "worse"
    assert "worse" in Path("out.md").read_text()
    assert kibitzer("resume")["trials"] == 0


def test_resume_leaves_older_work_at_its_limit_and_gives_limits_to_one_piece(mock):
    kibitzer("run own --max-trials 1", status=75)
    mock.reply = lambda body: QUOTA
    for _ in range(2):
        kibitzer("run own --seeds 1", status=75)
    mock.reply, mock.count = answer, 0
    kibitzer("resume --max-trials 0", status=75)
    assert mock.count == 0
    kibitzer("resume --max-trials 20")
    assert kibitzer("resume")["work"] == Work.objects.order_by("id")[1].pk
    assert mock.count == 2 * SIZE


def test_a_new_model_in_the_file_is_never_silently_ignored(mock):
    Path("e.toml").write_text(Path("e.toml").read_text().replace(PRICED, "openai:gpt-4o-mini"))
    assert "--model openai:gpt-4o-mini" in kibitzer("run own", status=2)["error"]
    kibitzer("reload own")
    kibitzer("propose own prompts --model openai:gpt-4o-mini", status=1)
    assert {body["model"] for body in mock.requests} == {"gpt-4o", "gpt-4o-mini"}
