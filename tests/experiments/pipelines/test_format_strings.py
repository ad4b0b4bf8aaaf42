"""Prompts that their application fills with `str.format`."""

import random
from dataclasses import replace

import pytest

from experiments.pipelines.experiment_file import read_experiment_file
from experiments.problems.placeholders import fill
from experiments.repository.edits import Files
from experiments.repository.format_strings import as_format, as_template


def read(folder, text):
    (folder / "bot.py").write_text(f"USER = {text!r}\n")
    (folder / "c.csv").write_text("q,expected\nWhy?,Because\n")
    (folder / "e.toml").write_text('pipeline="prompt"\ncheck="exact"\nproblems="c.csv"\nprompts.user="bot.py:USER"')
    return read_experiment_file(folder / "e.toml")


def test_the_model_gets_what_the_application_would_send():
    chance, pieces = random.Random(0), ["{q}", "{{", "}}", "q", " ", "%", "'", " raw ", " endraw ", "\n"]
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=chance.randrange(9)))
        assert fill(as_template(text), {"q": "{{q}}!"}) == text.format(q="{{q}}!"), text
        assert as_format(as_template(text)) == text


def test_a_new_version_is_written_back_for_str_format(tmp_path):
    file, files = read(tmp_path, 'As {{"a": 1}}: {q}'), Files()
    assert file.version.templates == {"user": 'As {"a": 1}: {{q}}'}
    file.layout.edit(files, file.version, replace(file.version, templates={"user": '{{q}} as {"b": {"c": 2}}'}))
    assert files[tmp_path / "bot.py"] == """USER = '{q} as {{"b": {{"c": 2}}}}'\n"""


@pytest.mark.parametrize("text", ["{{q}} as {json}", "{{q}} and {q}", "{q:>8}", 'As {"a": 1}: {q}', "Hello {name}"])
def test_any_other_prompt_is_read_as_it_is(tmp_path, text):
    assert read(tmp_path, text).version.templates == {"user": text}
