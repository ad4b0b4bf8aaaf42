import shutil
import sys

import pytest

from experiments.errors import InputError
from experiments.pipelines.experiment_file import read_experiment_file
from experiments.pipelines.registry import build_pipeline
from experiments.programs import files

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
    monkeypatch.setattr(files, "SETTLED_SECONDS", 0)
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
    reads = files._contents.cache_info().misses
    identity(folder)
    assert files._contents.cache_info().misses == reads


@pytest.mark.parametrize(
    "name", ["FLAVOUR", "BOT_STYLE", "OPENAI_MODEL", "ANTHROPIC_BASE_URL", "IN_DOTENV", "ASKED_FOR"]
)
def test_a_variable_that_can_decide_results_is_part_of_the_identity(folder, monkeypatch, name):
    write(folder / "lib/tools.py", "os.environ['FLAVOUR'], os.environ[f'BOT_{key}']")
    write(folder / ".env", "IN_DOTENV=1")
    write(folder / "experiment.toml", EXPERIMENT + 'watch_env = ["ASKED_*"]')
    identities = {identity(folder)}
    for value in ("small", "large"):
        monkeypatch.setenv(name, value)
        identities.add(identity(folder))
    assert len(identities) == 3


@pytest.mark.parametrize("name", [".env", ".env.local", "lib/.env", "../.env", "prod.env"])
def test_so_is_a_setting_in_a_dotenv_file_but_not_a_comment_or_a_new_key(folder, name):
    write(folder / name, "ENGINE=small\nOPENAI_API_KEY=sk-first\nSTORE=postgres://me:first@db")
    before = identity(folder)
    write(folder / name, "# Keys\nOPENAI_API_KEY=sk-second\nexport ENGINE='small'\nSTORE=postgres://me:second@db")
    assert identity(folder) == before
    write(folder / name, "ENGINE=large\nOPENAI_API_KEY=sk-first\nSTORE=postgres://me:first@db")
    assert identity(folder) != before


def test_what_differs_between_terminals_and_ci_runs_is_not(folder, monkeypatch):
    named = ("HOME", "TMPDIR", "GITHUB_RUN_ID", "CI_JOB_ID", "OPENAI_API_KEY", "LOG_LEVEL", "TICKET")
    write(folder / "lib/tools.py", " ".join(named))
    write(folder / "experiment.toml", EXPERIMENT + 'ignore_env = ["TICKET"]')
    identities = set()
    for terminal in ("first", "second"):
        for name in (*named, "KITTY_WINDOW_ID", "INVOCATION_ID", f"ONLY_IN_{terminal}"):
            monkeypatch.setenv(name, terminal)
        identities.add(identity(folder))
    assert len(identities) == 1


def test_a_checks_code_counts_only_where_the_program_shares_it(folder):
    check = f'[[checks]]\ntype = "python"\nfunction = "grading:grade"\npython = {sys.executable!r}'
    write(folder / "experiment.toml", EXPERIMENT + check)
    write(folder / "grading.py", "import common\ndef grade(): ...")
    write(folder / "common.py", "")
    write(folder / "lib/tools.py", "import common")
    before = identity(folder)
    write(folder / "grading.py", "import common\ndef grade(): return 1")
    assert identity(folder) == before
    write(folder / "common.py", "x = 1")
    assert identity(folder) != before
