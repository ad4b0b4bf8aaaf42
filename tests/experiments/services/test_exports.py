import csv
import io
import json
import subprocess
from dataclasses import replace

from experiments.pipelines.folder import read_folder, write_folder
from experiments.services import start
from experiments.services.exports import live_prompts, trials_csv, trials_jsonl
from experiments.services.limits import Limits
from experiments.services.problems import save_problem
from experiments.services.pull_request import markdown_summary, patch
from tests.quiz import PLAIN, SIZE, case, live_spec, run, saying


def test_git_applies_the_patch(quiz, tmp_path):
    spec = replace(saying(quiz, "-- a\u2028b\x0c\n```\nend"), guidance={"hard": {"user": "Think twice"}})
    iteration = start.propose(quiz, spec, "", None, Limits())
    write_folder(tmp_path / "prompts", live_spec(quiz))
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "apply", "--directory=prompts"], input=patch(iteration).encode(), cwd=tmp_path, check=True)
    assert read_folder(tmp_path / "prompts", live_spec(quiz)) == iteration.candidate.spec


def test_text_stays_text_in_the_summary(quiz):
    iteration = start.propose(quiz, saying(quiz, "```"), "<img src=x> [a](b) @all", None, Limits())
    summary = markdown_summary(iteration)
    assert r"\<img src=x\> \[a\](b)" in summary and "@all" not in summary and "````diff" in summary
    assert "no verdict" in summary


def test_exports_hold_every_planned_trial_and_no_formula(quiz):
    save_problem(quiz.problem_set, case(99, name="=HYPERLINK(1)", category=" @sum"))
    run(quiz, max_trials=5)

    rows = list(csv.DictReader(io.StringIO("".join(trials_csv(quiz.trials.all())))))
    assert len(rows) == SIZE + 1 and [row["correctness"] for row in rows].count("") == SIZE + 1 - 5
    assert (rows[-1]["problem"], rows[-1]["category"]) == ("'=HYPERLINK(1)", "' @sum")

    lines = [json.loads(line) for line in "".join(trials_jsonl(quiz.trials.all())).splitlines()]
    assert lines[0]["trace"]["answer"] == "answer-0" and lines[-1]["problem"] == "=HYPERLINK(1)"


def test_live_prompts_end_with_their_categorys_guidance(quiz):
    plain = live_prompts(quiz, "hard")
    quiz.live = start.propose(
        quiz, replace(live_spec(quiz), guidance={"hard": {"user": "Go"}}), "", None, Limits()
    ).candidate
    assert live_prompts(quiz, "hard")["templates"]["user"] == f"{PLAIN}\n\nGo"
    assert live_prompts(quiz, "hard")["etag"] != plain["etag"]
    assert live_prompts(quiz, "easy")["templates"] == plain["templates"]
