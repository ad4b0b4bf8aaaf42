import json
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.errors import InputError
from experiments.repository.edits import Files
from experiments.repository.sources import PromptSource

# Each has the prompt where it says OLD, among things that must stay.
FILES = [
    ("a.py:P", '# é\nname = "é"; P = "OLD"  # why\nQ = "Be brief."\n'),
    ("a.py:P", "P: str = 'OLD'\n"),
    ("a.py:P", 'P = """\\\nOLD\n"""\n'),
    ("a.py:P", "P = r'''OLD'''\n"),
    ("a.py:Bot.P", 'import textwrap\nclass Bot:\n    P = textwrap.dedent("""\n        OLD\n    """).strip()\n'),
    ("a.json:a.1.p", '{"p": "Be brief.",\n\t"a" : [1.0, {"p":"OLD"}]}'),
    ("a.toml:a.p", "p = 'Be brief.'\n[a]  # why\np   = 'OLD'  # so\nn = 1_0\n"),
    ("a.toml:p", 'p = """\nOLD\n"""\n# why\n'),
    ("a.toml:p", "p = '''OLD'''\n"),
    ("a.yaml:a.p", "# why\na:\n    p: OLD  # so\n    n:   010\n"),
    ("a.yaml:a.p", "a: {p: 'OLD', n: 1}\n"),
    ("a.yml:a[0].p", 'a:\n- p: "OLD"\n'),
    ("a.yaml:p", "p: |  # why\n    OLD\n\n# so\nn: 1\n"),
    ("a.yaml:p", "p: >-\n  OLD\nn: 1\n"),
    ("a.md", "OLD\n\n"),
]


def source(place):
    return PromptSource.named(place, Path("/repo"))


def as_the_program_reads(place, file):
    if ".py" in place:
        exec(file, names := {})
        return {name: value.P if name == "Bot" else value for name, value in names.items() if name in ("P", "Q", "Bot")}
    return next(
        load
        for end, load in {".json": json.loads, ".toml": tomllib.loads, ".y": yaml.safe_load}.items()
        if end in place
    )(file)


def replaced(value, old, new):
    if isinstance(value, dict):
        return {key: replaced(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [replaced(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value


@pytest.mark.parametrize(("place", "file"), FILES)
@pytest.mark.parametrize("saved", [str, lambda file: "\ufeff" + file.replace("\n", "\r\n")], ids=["unix", "windows"])
def test_only_the_prompt_changes(place, file, saved):
    before, after = (saved(file.replace("OLD", text)) for text in ("Be brief.", "Be kind é."))
    assert source(place).text_in(before).strip() == "Be brief."
    assert source(place).with_text(before, "Be kind é.") == after


@settings(derandomize=True, max_examples=250, deadline=None, database=None)
@given(
    st.sampled_from(FILES[:-1]),
    st.lists(st.sampled_from([*"a '\"\\\n\t#:,}é😀\x1b\u2028", '"""', "'''", "yes", ": ", " #"]), max_size=8).map(
        "".join
    ),
)
def test_any_text_reaches_the_program_as_it_is(known, middle):
    (place, file), text = known, f"x{middle}".rstrip()
    if "dedent" in file:
        text = "\n".join(line if line.strip() else "" for line in text.split("\n"))
    read = as_the_program_reads(place, source(place).with_text(file, text))
    assert read == replaced(as_the_program_reads(place, file), "OLD", text)


def test_blocks_keep_their_style_over_several_lines():
    assert source("a.yaml:p").with_text("p: |\n  a\nn: 1\n", "b\n\n  c") == "p: |\n  b\n\n    c\nn: 1\n"
    assert source("a.yaml:p").with_text("p: >\n  a\n", "b\nc") == "p: >\n  b\n\n  c\n"
    assert source("a.yaml:p").with_text("p: a\n", "yes") == "p: 'yes'\n"


def test_literals_in_a_row_keep_their_comments():
    file = 'P = (\n    "One. "  # first\n    "Two. "  # second\n    "Three."\n)\n'
    assert source("a.py:P").with_text(file, "One. 2. Three.") == file.replace("Two", "2")
    rewritten = source("a.py:P").with_text(file, "New.")
    assert "# first" in rewritten and "# second" in rewritten and source("a.py:P").text_in(rewritten) == "New."


@pytest.mark.parametrize(
    ("place", "file", "message"),
    [
        ("a.py:SYSTM", "SYSTEM = ''", "no constant SYSTM. .*SYSTEM"),
        ("a.py:P", "P = f'{x}'", "an f-string"),
        ("a.py:P", "P = open('x').read()", "not a plain string"),
        ("a.py:P", "P = 'a'\nif x:\n    P += 'b'", "more than once"),
        ("a.py:P", "P = (", "not valid Python"),
        ("a.yaml:a.usr", "a: {user: x}", "no key a.usr. Did you mean 'user'"),
        ("a.yaml:a", "a: [x]", "not plain text"),
        ("a.yaml:a", "a: !include x", "not plain text"),
        ("a.yaml:a", "a: [", "not valid YAML"),
        ("a.yaml:b", "a: &shared x\nb: *shared", "other keys may share it"),
        ("a.json:a", '{"a": 1}', "not plain text"),
        ("a.json:a", "[" * 100_000, "nested too deeply"),
        ("a.toml:a", "a = ", "not valid TOML"),
        ("a.js:P", "", "only a Python, YAML, JSON or TOML file"),
    ],
    ids=lambda value: value[:12],
)
def test_what_cannot_be_read_or_written_is_named(place, file, message):
    with pytest.raises(InputError, match=message):
        source(place).with_text(file, "New")


@pytest.mark.parametrize(
    "file",
    [
        "b: &x {s: hi}\na: *x",
        "a: &x {s: hi}\nb: *x",
        "b: &x {s: hi}\nc: &y {s: no}\na: {<<: [*x, *y]}",
        "a: &x {s: hi}\nb: {<<: *x}",
    ],
)
def test_a_yaml_text_that_other_keys_share_is_read_and_never_written(tmp_path, file):
    source = PromptSource(tmp_path / "bot.yaml", "a.s")
    assert source.text_in(file) == "hi"
    with pytest.raises(InputError, match="share"):
        source.with_text(file, "new")


def test_a_yaml_text_that_overrides_a_shared_one_is_written(tmp_path):
    file = "b: &x {s: hi}\na: {s: own, <<: *x}"
    assert PromptSource(tmp_path / "bot.yaml", "a.s").with_text(file, "new") == file.replace("own", "new")


@pytest.mark.parametrize("line", ["from local import S", "S, T = pair()", "for S in texts: pass"])
def test_a_constant_that_is_replaced_in_any_way_is_refused(tmp_path, line):
    with pytest.raises(InputError, match="more than once"):
        PromptSource(tmp_path / "bot.py", "S").text_in(f"S: str\nS = 'a'\n{line}")


def test_a_full_disk_leaves_every_file_whole(tmp_path, monkeypatch):
    def half(path, data):
        path.write_text(data.decode()[:1])
        raise OSError(28, "No space left on device")

    (tmp_path / "a.md").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(InputError, match="No space left"):
        Files({tmp_path / "a.md": "new"}).write()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.md": "old"}


def test_a_written_file_keeps_its_mode_and_the_link_to_it(tmp_path):
    real, link = tmp_path / "a.md", tmp_path / "link.md"
    real.touch(0o700)
    link.symlink_to(real)
    Files({link: "new"}).write()
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o700)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_prompt_keeps_its_own_line_endings_in_a_file_that_has_several(ending):
    file = f'# a\r\n# b\nP = """one{ending}two"""\n'
    assert PromptSource(Path("a.py"), "P").with_text(file, "one\nthree") == file.replace("two", "three")


@pytest.mark.parametrize("escape", ["\\u0000", "\\ud83d"])
def test_a_prompt_that_no_database_takes_is_refused(tmp_path, escape):
    (tmp_path / "a.json").write_text(f'{{"p": "Hello{escape}"}}')
    with pytest.raises(InputError, match="p holds a NUL or"):
        PromptSource(tmp_path / "a.json", "p").read()
