import json

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile

from experiments.errors import InputError
from experiments.models import Problem, ProblemSet
from experiments.problems.problem import ProblemFile, ProblemSpec
from experiments.services.experiments import get_experiment
from experiments.services.loading import create_from_file, reload
from experiments.services.problem_editing import check_and_save
from experiments.services.problems import import_problems, set_retired
from kibitzer_site.commands.problems import command

HEADER = "id,Question,category,expected\n"
FILE = 'pipeline = "prompt"\nmodel = "practice"\nproblems = "cases.csv"\nprompts = "prompts"\ncheck = "exact"\n'


@pytest.fixture
def sums(db, tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/user.md").write_text("Work out {{question}}")
    (tmp_path / "cases.csv").write_text(f"{HEADER}a,1+1,easy,3\nb,2+2,easy,4\nc,3+3,hard,6\n")
    (tmp_path / "experiment.toml").write_text(FILE)
    create_from_file("sums", tmp_path / "experiment.toml")
    return get_experiment("sums")


def answers():
    return dict(Problem.objects.filter(retired=False).values_list("name", "revision__data__expected"))


def save(experiment, name, critical=None, **data):
    return check_and_save(experiment.problem_set, ProblemSpec(name, data, critical=critical))


def run_import(tmp_path, text, *options):
    (tmp_path / "fix.csv").write_text(text)
    return CliRunner().invoke(command, ["import", str(tmp_path / "fix.csv"), "--set", "sums", *options])


def test_a_partial_import_keeps_the_other_columns_and_a_dry_run_keeps_nothing(sums, tmp_path):
    before = Problem.objects.get(name="a").revision
    preview = json.loads(run_import(tmp_path, "ID,Expected\na,2\nb,4\n", "--dry-run", "--json").stdout)
    assert preview["differences"] == [{"problem": "a", "column": "expected", "before": "3", "after": "2"}]
    assert (preview["changed"], preview["experiments"]) == (1, ["sums"])
    assert Problem.objects.get(name="a").revision == before
    run_import(tmp_path, "ID,Expected\na,2\nb,4\n")
    after = Problem.objects.get(name="a").revision
    assert (after.data, after.category, after.split) == (before.data | {"expected": "2"}, "easy", before.split)


@pytest.mark.parametrize(
    ("text", "options"),
    [("id,expected\nmistyped,2\n", []), ("id,expected\na,\nb,5\n", []), ("id,expected\na,2\n", ["--replace-rows"])],
)
def test_an_import_that_would_stop_an_experiment_is_refused_whole(sums, tmp_path, text, options):
    before = answers()
    assert "sums couldn't run" in str(run_import(tmp_path, text, *options).exception)
    assert answers() == before


def test_the_api_has_a_dry_run(sums, token_client):
    def send(address, **fields):
        file = SimpleUploadedFile("fix.csv", b"id,question,expected\nd,4+4,8\n")
        return token_client("admin").post(address, {"name": "sums", "file": file, **fields})

    assert send("/api/problem-sets", dry_run="true").json()["new"] == ["d"]
    assert send("/api/problem-sets?dry_run=true").status_code == 422
    assert "d" not in answers()


@pytest.mark.parametrize(
    "data", [{"question": "1+1", "expected": ""}, {"question": " ", "expected": "2"}, {"query": "1", "expected": "2"}]
)
def test_a_case_that_could_not_be_run_is_not_saved(sums, data):
    with pytest.raises(InputError):
        save(sums, "a", **data)
    assert Problem.objects.get(name="a").revisions.count() == 1


def test_the_last_case_of_an_experiment_is_not_retired(sums):
    with pytest.raises(InputError, match="Every problem"):
        set_retired(Problem.objects.all(), True)


def test_old_faults_are_mended_one_at_a_time_and_no_new_one_comes_in(sums):
    broken = [ProblemSpec(name, {"question": "?", "expected": ""}) for name in "ab"]
    import_problems("sums", ProblemFile("cases", broken), unchecked=sums)
    with pytest.raises(InputError):
        save(sums, "d", query="4+4", expected="8")
    save(sums, "a", question="1+1", expected="two")
    assert answers()["a"] == "two"


def test_capitals_stay_in_keys_but_for_those_that_mean_something(sums):
    saved = save(sums, "d", Question="4+4", userName="x", Expected="8")
    assert saved.revision.data == {"Question": "4+4", "userName": "x", "expected": "8"}
    with pytest.raises(InputError, match="same column"):
        save(sums, "d", Question="4+4", question="5+5", expected="8")


def test_a_reload_applies_what_changed_in_the_file_and_keeps_the_rest(sums, tmp_path):
    save(sums, "added", question="5+5", expected="ten")
    save(sums, "a", question="1+1", expected="two")
    save(sums, "b", question="2+2", expected="mine")
    (tmp_path / "cases.csv").write_text(f"{HEADER}a,1+1,easy,3\nb,2+2,easy,four\nd,4+4,hard,eight\n")
    notes = reload(sums)
    assert answers() == {"a": "two", "b": "four", "d": "eight", "added": "ten"}
    assert notes[0] == "Problems: 1 added, 1 changed, 1 retired." and notes[1].endswith(": 2.")


def test_a_critical_mark_made_on_the_site_outlasts_the_files_list(sums, tmp_path):
    for listed in ("a", "b"):
        (tmp_path / "experiment.toml").write_text(f'{FILE}[gate]\ncritical = ["{listed}"]\n')
        reload(get_experiment("sums"))
        if listed == "a":
            save(sums, "c", critical=True, question="3+3", expected="6")
    assert set(ProblemSet.objects.get().problems.filter(critical=True).values_list("name", flat=True)) == {"b", "c"}
