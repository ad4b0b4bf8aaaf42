from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.errors import InputError
from experiments.pipelines.base import Hyperparameter
from experiments.pipelines.folder import as_files, read_folder, write_folder
from experiments.pipelines.prompts import VersionSpec

VERSION = VersionSpec(
    {"user": "Say {{x}}\nnow", "system": "Be brief."},
    {"a/b": {"user": "Careful."}},
    {"rounds": 3, "heat": 0.5},
    {"answerer": "practice"},
)
PLAIN = replace(VERSION, guidance={})


def test_a_folder_saved_again_on_windows_is_the_same_version(tmp_path):
    write_folder(tmp_path, VERSION)
    for name, text in as_files(VERSION).items():
        (tmp_path / name).write_bytes(f"\ufeff{text}\n".replace("\n", "\r\n").encode())
    (tmp_path / "._user.md").write_bytes(b"\0\xff")
    assert read_folder(tmp_path, VERSION) == VERSION


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.sets(st.text("aA./\\%2F é(", max_size=4) | st.sampled_from(["..", "(none)"]), max_size=4))
def test_any_category_gets_a_folder_of_its_own_and_comes_back(tmp_path_factory, categories):
    folder = tmp_path_factory.mktemp("prompts")
    version = replace(VERSION, guidance={category: {"user": f"For {category}."} for category in categories}, models={})
    write_folder(folder, version)
    assert read_folder(folder, None) == version
    assert len({path.name.lower() for path in folder.glob("guidance/*")}) == len(categories)


def test_a_line_appended_to_a_written_file_is_a_line_of_its_own(tmp_path):
    write_folder(tmp_path, VERSION)
    with (tmp_path / "system.md").open("a") as file:
        file.write("Be kind.\n")
    assert read_folder(tmp_path, VERSION).templates["system"] == "Be brief.\nBe kind."


def test_what_is_absent_comes_from_the_base_or_the_pipeline(tmp_path):
    (tmp_path / "user.md").write_text("New")
    (tmp_path / "hyperparameters.toml").write_text("heat = 1")
    pipeline = SimpleNamespace(
        default_templates={"rule": "Usual"},
        hyperparameters={"rounds": Hyperparameter(9, ""), "new": Hyperparameter(1, "")},
    )
    assert read_folder(tmp_path, VERSION, pipeline) == VersionSpec(
        {"user": "New", "rule": "Usual"}, {}, {"rounds": 3, "heat": 1.0, "new": 1}, VERSION.models
    )
    pipeline.hyperparameters["heat"] = Hyperparameter(0.0, "", high=0.9)
    with pytest.raises(InputError, match="at most"):
        read_folder(tmp_path, VERSION, pipeline)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("hyperparameters.toml", "round = 2", "Did you mean 'rounds'"),
        ("hyperparameters.toml", "rounds = true", "must be a whole number"),
        ("hyperparameters.toml", "heat = nan", "not a number"),
        ("guidance/a%2Fb/usr.md", "x", "guidance for no template"),
        ("guidance/user.md", "x", "has no category"),
    ],
)
def test_a_file_that_would_have_no_effect_is_refused(tmp_path, name, text, message):
    write_folder(tmp_path, VERSION)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path, VERSION)


def test_writing_removes_our_stale_guidance_and_keeps_other_files(tmp_path):
    write_folder(tmp_path, VERSION)
    (tmp_path / "notes.txt").write_text("Mine")
    write_folder(tmp_path, PLAIN, known=[VERSION])
    assert {path.name for path in tmp_path.iterdir()} == {*as_files(PLAIN), "notes.txt"}


@pytest.mark.parametrize("name", ["user.md", "guidance/a%2Fb/user.md"])
def test_writing_changes_nothing_where_a_person_has_edits(tmp_path, name):
    write_folder(tmp_path, VERSION)
    (tmp_path / name).write_text("Mine")
    before = read_folder(tmp_path, VERSION)
    with pytest.raises(InputError, match=f"in no version: {name}"):
        write_folder(tmp_path, replace(PLAIN, templates={"user": "1", "system": "2"}), known=[VERSION])
    assert read_folder(tmp_path, VERSION) == before
