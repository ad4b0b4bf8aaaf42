import shutil

import pytest

from experiments.errors import InputError
from experiments.pipelines.command import program
from experiments.pipelines.experiment_file import read_experiment_file
from experiments.pipelines.registry import build_pipeline

EXPERIMENT = """
pipeline = "command"
command = ["sh", "-c", "python3 ../shared.py --rules=rules.txt --cases cases.csv --log calls.txt > last.txt"]
problems = "cases.csv"
prompts = "prompts"
watch = ["tasks"]
ignore = ["scratch"]
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def identity(folder):
    file = read_experiment_file(folder / "experiment.toml")
    return build_pipeline(file.kind, file.settings).identity()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(program, "SETTLED_SECONDS", 0)
    folder = tmp_path / "one"
    for name in ("../shared.py", "rules.txt", "cases.csv", "prompts/main.md", "lib/tools.py", "tasks/a/data.txt"):
        write(folder / name, "old")
    write(folder / "env/pyvenv.cfg", "")
    write(folder / "experiment.toml", EXPERIMENT)
    return folder


@pytest.mark.parametrize(
    "name", ["../shared.py", "rules.txt", "lib/tools.py", "new.ts", "config.json", "tasks/a/data.txt"]
)
def test_a_change_to_the_program_changes_its_identity(folder, name):
    before = identity(folder)
    write(folder / name, "newer")
    assert identity(folder) != before


def test_a_watched_module_is_part_of_the_identity(folder, tmp_path, monkeypatch):
    write(folder / "experiment.toml", EXPERIMENT + 'watch_modules = ["house_rules"]')
    with pytest.raises(InputError, match="no such module"):
        identity(folder)
    identities = set()
    for release in ("old", "new"):
        write(tmp_path / release / "house_rules/__init__.py", "")
        write(tmp_path / release / "house_rules/first.py", release)
        monkeypatch.syspath_prepend(tmp_path / release)
        identities.add(identity(folder))
    assert len(identities) == 2


def test_prompts_cases_weights_and_what_the_program_writes_do_not(folder):
    before = identity(folder)
    written = ("calls.txt", "last.txt", "run.log", "cache.json", ".cache/a.py", "scratch/a.py", "env/lib/a.py")
    for name in ("cases.csv", "prompts/main.md", "edited/main.md", "lib/__pycache__/tools.pyc", *written):
        write(folder / name, "newer")
    write(folder / "experiment.toml", EXPERIMENT + "[weights]\ncorrectness = 3")
    assert identity(folder) == before


def test_a_copy_elsewhere_is_the_same_program(folder):
    assert identity(shutil.copytree(folder, folder.with_name("two"))) == identity(folder)


def test_unchanged_files_are_not_read_again(folder):
    identity(folder)
    reads = program._read_digest.cache_info().misses
    identity(folder)
    assert program._read_digest.cache_info().misses == reads
