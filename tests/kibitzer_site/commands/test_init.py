import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from experiments.pipelines.experiment_file import read_experiment_file
from experiments.pipelines.registry import build_pipeline
from experiments.problems.files import read_problems
from kibitzer_site.cli import main


def init(*args):
    return CliRunner().invoke(main, ["init", *map(str, args)])


@pytest.mark.parametrize("template", ["prompt", "command", "witness"])
def test_each_template_is_ready_to_run(tmp_path, template):
    written = json.loads(init(tmp_path / "new/folder", "--template", template, "--json").stdout)
    file = read_experiment_file(Path(written["experiment"]))
    problems = read_problems(file.problems)
    build_pipeline(file.kind, file.settings).check(file.version, problems.problems)
    assert (file.kind, problems.skipped) == (template, [])


@pytest.mark.parametrize("template", ["conversation", "tool-call", "extraction", "function"])
def test_each_starter_runs_to_a_score_that_can_be_improved(transactional_db, tmp_path, template):
    init(tmp_path, "--template", template)
    made = CliRunner().invoke(main, ["new", "first", "--from", str(tmp_path / "experiment.toml")])
    assert made.exit_code == 0, made.output
    run = json.loads(CliRunner().invoke(main, ["run", "first", "--seeds", "1", "--json"]).stdout)
    assert run["statuses"].keys() == {"PASSED", "FAILED"}


def test_nothing_is_written_if_any_file_is_there(tmp_path):
    (tmp_path / "cases.csv").write_text("mine")
    result = init(tmp_path)
    assert (result.exit_code, "already has cases.csv" in result.stderr) == (2, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("cases.csv", "mine")]


def test_an_unknown_template_lists_the_others(tmp_path):
    result = init(tmp_path, "--template", "../problems")
    assert (
        result.exit_code,
        "command, conversation, extraction, function, prompt, tool-call, witness" in result.stderr,
    ) == (2, True)
