import pytest

from experiments.errors import InputError
from experiments.problems import function_sets
from experiments.problems.files import read_problems
from experiments.problems.problem import builtin_path

DOUBLE = '''
[[problem]]
name = "double"
reference = """
def double(x):
    return 2 * x
"""
inputs = ["double(2)"]
'''


def read(tmp_path, text):
    (tmp_path / "set.toml").write_bytes(text.encode())
    return read_problems(tmp_path / "set.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + DOUBLE.replace("\n", "\r\n")) == read(tmp_path, DOUBLE)
    assert read(tmp_path, DOUBLE).problems[0].split is None


def test_a_problem_whose_rival_no_input_tells_apart_is_skipped_with_the_reason(tmp_path):
    file = read(tmp_path, DOUBLE.replace("double", "twice") + DOUBLE + 'rivals = ["def double(x): return x * x"]')
    assert [problem.name for problem in file.problems] == ["twice"]
    assert [(skip.name, "No input tells" in skip.reason) for skip in file.skipped] == [("double", True)]


def test_only_the_very_bytes_of_the_built_in_file_go_unchecked(tmp_path, monkeypatch):
    checked = []
    monkeypatch.setattr(function_sets, "faults", lambda spec: checked.append(spec.name) or [])
    read(tmp_path, builtin_path().read_text())
    assert checked == []
    read(tmp_path, builtin_path().read_text() + "\n")
    assert len(checked) == 37


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOUBLE * 2, "problem 2 .*same name"),
        (DOUBLE + "rival = []", "Did you mean 'rivals'"),
        (DOUBLE + "split = 'dev'", "train or held-out"),
        (DOUBLE.replace('["double(2)"]', "[2]"), "'inputs' must be a list of texts"),
        (DOUBLE.replace("2 * x", "y"), "no problems that can be used.\ndouble: .*NameError"),
        (DOUBLE + 'category = "\\u0000"', "not a character that can be stored"),
        ("[[problem]\n", "not valid TOML.*line 1"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ('pipeline = "prompt"', "an experiment file"),
    ],
)
def test_a_faulty_set_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
