import json
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from experiments.models import Experiment, Iteration, Run, Trial
from experiments.planning import regrading
from kibitzer_site.cli import main
from tests.mock_model import QUOTA, Stopped, prompt_of
from tests.quiz import PLAIN, PRICED

SIZE = 12


def kibitzer(line, status=0):
    result = CliRunner().invoke(main, [*line.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def reply(body):
    """Half of the answers are right, in a sentence. A judge passes all, unless it is strict."""
    prompt = prompt_of(body)
    if "Rubric" in prompt:
        return "GRADE: FAIL" if "strict" in prompt or "mini" in body["model"] else "GRADE: PASS"
    number = int(re.search(r"#(\d+)#", prompt)[1])
    if "Ramble" in prompt:
        return Stopped("Let me see", "length")
    return f"It is {number}." if number % 2 or "Think" in prompt else "It is 99."


def configure(checks, pipeline='pipeline = "prompt"'):
    Path("e.toml").write_text(f'{pipeline}\nmodel = "{PRICED}"\nproblems = "cases.csv"\nprompts = "prompts"\n{checks}')


def created(checks, **how):
    configure(checks, **how)
    kibitzer("new own --from e.toml")
    return kibitzer("run own --seeds 1")


def judged(mock):
    return sum("Rubric" in prompt_of(body) for body in mock.requests)


@pytest.fixture(autouse=True)
def files(transactional_db, mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mock.reply = reply
    Path("prompts").mkdir()
    Path("prompts/user.md").write_text(PLAIN)
    Path("cases.csv").write_text("question,expected,split\n" + "".join(f"#{n}#,{n},train\n" for n in range(SIZE)))


def test_other_checks_regrade_stored_answers_without_a_call(mock, monkeypatch):
    monkeypatch.setattr(regrading, "BATCH", 5)
    assert created('check = "exact"')["train"]["correctness"] == 0
    configure('[[checks]]\ntype = "label"\n[[checks]]\ntype = "max-length"\nvalue = 20\nweight = 0.5')
    assert kibitzer("regrade own --dry-run")["trials"] == SIZE
    assert (kibitzer("regrade own")["changed"], kibitzer("regrade own")["changed"], mock.count) == (SIZE, 0, SIZE)
    summary = Run.objects.get().summary
    assert (summary["train"]["label"], summary["train"]["score"]) == (0.5, 1.0)
    assert summary["statuses"] == {"PASSED": SIZE / 2, "FAILED": SIZE / 2}
    assert [row["recall"] for row in summary["labels"]["labels"]] == [0, 1] * (SIZE // 2) + [None]
    assert {"label", "max-length", "mtok", "cost", "latency"} == Trial.objects.first().metrics.keys()


@pytest.mark.slow
def test_a_rubric_that_changes_during_a_regrade_is_not_paid_for_to_the_end(mock, monkeypatch):
    created('check = "exact"')
    configure('check = "judge"\nrubric = "Be kind."')
    monkeypatch.setattr(regrading, "JUDGED_BATCH", 4)
    record = regrading.RegradeStep.record

    def change_and_record(step, regraded):
        experiment = Experiment.objects.get()
        experiment.revise(settings=experiment.settings | {"rubric": "Be strict."})
        return record(step, regraded)

    monkeypatch.setattr(regrading.RegradeStep, "record", change_and_record)
    kibitzer("regrade own")
    assert (judged(mock), Run.objects.get().summary["train"]["correctness"]) == (4 + SIZE, 0)


@pytest.mark.slow
def test_another_rubric_or_judge_pays_only_the_judge_and_going_back_is_free(mock):
    created('check = "judge"')
    for checks in ('rubric = "Be strict."', '[models]\njudge = "openai:gpt-4o-mini"'):
        configure(f'check = "judge"\n{checks}')
        assert "regrade" in kibitzer("reload own")["changes"][0]
        assert kibitzer("regrade own")["cost"] > 0
        assert Run.objects.get().summary["train"]["correctness"] == 0
    configure('check = "judge"')
    assert kibitzer("regrade own")["changed"] == SIZE
    assert (judged(mock), mock.count) == (3 * SIZE, 4 * SIZE)


def test_a_judge_that_only_follows_the_model_stays_when_that_changes():
    created('check = "judge"')
    Path("e.toml").write_text(Path("e.toml").read_text().replace(PRICED, "openai:gpt-4o-mini"))
    kibitzer("reload own")
    assert kibitzer("regrade own")["regraded"] == 0


def test_regrading_pauses_at_its_budget_or_an_outage_and_pays_for_no_grade_twice(mock):
    created('check = "exact"')
    configure('check = "judge"')
    assert kibitzer("regrade own --budget 0.000001", status=75)["state"] == "paused"
    assert judged(mock) == 0
    graded = []
    mock.reply = lambda body: QUOTA if len(graded) == 5 else graded.append(body) or reply(body)
    assert kibitzer("resume --budget 5", status=75)["regraded"] == 5
    mock.reply = lambda body: graded.append(body) or reply(body)
    assert (kibitzer("resume")["changed"], len(graded)) == (SIZE, SIZE)


def test_a_verdict_regrades_its_baseline_and_regrading_recomputes_a_verdict(mock):
    created('check = "exact"')
    configure('check = "number"')
    Path("prompts/user.md").write_text(f"{PLAIN} Think")
    assert kibitzer("propose own")["verdict"] == "better"
    assert set(Run.objects.earliest("id").trials.values_list("status", flat=True)) == {"PASSED", "FAILED"}
    calls = mock.count
    configure('check = "contains"')
    [again] = kibitzer("regrade own")["recomputed"]
    iteration = Iteration.objects.get()
    assert (again["verdict"], iteration.item.state, iteration.measurements.count()) == ("better", "awaiting", 2)
    assert mock.count == calls


def test_a_result_says_first_that_many_replies_were_cut_off():
    assert created('check = "number"')["warning"] == ""
    Path("prompts/user.md").write_text(f"{PLAIN} Ramble")
    assert re.match(r"Of (\d+) replies after the change, \1 were cut off", kibitzer("propose own", 1)["sentence"])


@pytest.mark.slow
def test_a_python_check_and_a_judge_grade_a_functions_output(mock):
    Path("bot.py").write_text("def answer(case, prompts):\n    return case['question'].strip('#')\n")
    Path("grade.py").write_text("def small(output, case):\n    return {'value': int(output) < 3, 'reason': 'Why.'}\n")
    checks = '[[checks]]\ntype = "python"\nfunction = "grade.py:small"\n[[checks]]\ntype = "judge"'
    run = created(checks, pipeline=f'pipeline = "python"\nfunction = "bot:answer"\npython = "{sys.executable}"')
    assert (run["train"]["python"], run["train"]["judge"]) == (0.25, 1)
    Path("grade.py").write_text("def small(output, case):\n    return {'short': True, 'even': int(output) % 2 == 0}\n")
    assert (kibitzer("regrade own")["changed"], mock.count) == (SIZE, SIZE)
    assert Run.objects.get().summary["train"]["python"] == 0.75


def test_a_programs_answer_is_kept_while_its_judge_is_out(mock):
    Path("bot.py").write_text("def answer(case, prompts):\n    open('ran.log', 'a').write('x')\n    return 'Hello'\n")
    configure('check = "judge"', f'pipeline = "python"\nfunction = "bot:answer"\npython = "{sys.executable}"')
    kibitzer("new own --from e.toml")
    mock.reply = lambda body: QUOTA
    assert kibitzer("run own --seeds 1", status=75)["train"] is None
    mock.reply = reply
    assert (kibitzer("resume")["statuses"], len(Path("ran.log").read_text())) == ({"PASSED": SIZE}, SIZE)


@pytest.mark.slow
def test_a_case_that_newly_fails_a_must_check_blocks_a_gain_and_other_cases_skip_it(mock):
    rows = "".join(f"#{n}#,{n},train,{'It is 4' if n == 4 else ''}\n" for n in range(40))
    Path("cases.csv").write_text(f"question,expected,split,secret\n{rows}")
    run = created('[[checks]]\ntype = "number"\n[[checks]]\ntype = "not-contains"\nvalue = "{{secret}}"\nmust = true')
    assert (run["statuses"], run["train"]["not-contains"]) == ({"PASSED": 20, "FAILED": 20}, 1)
    Path("prompts/user.md").write_text(f"{PLAIN} Think")
    assert kibitzer("propose own", status=1)["verdict"] == "mixed"


@pytest.mark.slow
def test_a_label_that_falls_inside_a_gain_makes_the_verdict_mixed(mock):
    rows = "".join(f"#{n}#,{'spam' if n < 15 else 'ham'},train\n" for n in range(100))
    Path("cases.csv").write_text(f"question,expected,split\n{rows}")
    mock.reply = lambda body: "ham" if re.search(r"Think|#[6-9]\d#", prompt_of(body)) else "It is spam."
    created('check = "label"')
    Path("prompts/user.md").write_text(f"{PLAIN} Think")
    result = kibitzer("propose own", status=1)
    assert result["verdict"] == "mixed" and "spam" in result["sentence"]
    assert [side["labels"][1]["recall"] for side in map(result["report"]["labels"].get, ("before", "after"))] == [1, 0]


@pytest.mark.slow
def test_a_weighted_metric_that_no_trial_reports_is_named():
    Path("bot.py").write_text("def answer(case, prompts):\n    return {'metrics': {'right': 1}}\n")
    pipeline = f'pipeline = "python"\nfunction = "bot:answer"\npython = "{sys.executable}"'
    assert "'rihgt'" in created("[weights]\nright = 1\nrihgt = 1", pipeline=pipeline)["warning"]
