import csv
import gzip
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.errors import InputError
from experiments.problems import files, rows
from experiments.problems.files import read_problems
from experiments.problems.problem import default_split

CLEAN = 'id,question,expected\n007,"One, two?","1,5"\nb,"Two\nlines; ""quoted""",  x \n'
CASES = [
    {"id": "007", "question": "One, two?", "expected": "1,5"},
    {"id": "b", "question": 'Two\nlines; "quoted"', "expected": "  x "},
]
SEMICOLONS = 'id;question;expected\n007;One, two?;1,5\nb;"Two\nlines; ""quoted""";  x \n'
LINES = "\n".join(map(json.dumps, CASES))
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "upload"

    def read(content, name="cases.csv"):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_problems(path, name=name)

    return read


def data(file):
    return [problem.data for problem in file.problems]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", SEMICOLONS),
        ("a.csv", "sep=;\n" + SEMICOLONS),
        ("a.csv", "Cases, March, draft, two;;\n;;\n" + SEMICOLONS + ";;\n"),
        ("a.csv", "Support cases\n" + CLEAN),
        ("a.csv", "Exported on,2 January\n" + CLEAN),
        ("a.csv", "Cases, March, draft\n\n" + CLEAN),
        ("a.csv", "\n,,\n" + CLEAN.replace("\nb", "\n\n , ,\nb")),
        ("a.csv", CLEAN.replace("id,question,expected", "ID,Question ,EXPECTED,,")),
        ("a.csv", CLEAN.replace("\nb", "\nid,question,expected\nb")),
        ("a.csv", "," + CLEAN.replace("\n007", "\n0,007").replace("\nb", "\n1,b")),
        ("a.csv", 'id, question, expected\n007, "One, two?", "1,5"\nb, "Two\nlines; ""quoted""", "  x "'),
        ("a.tsv", 'id\tquestion\texpected\n007\tOne, two?\t1,5\nb\t"Two\nlines; ""quoted"""\t  x '),
        ("a.json", json.dumps(CASES, indent=2)),
        ("a.json", json.dumps({"title": "Mine", "cases": CASES})),
        ("a.json", LINES),
        ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace('"id"', '"ID"')),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_every_way_of_saving_gives_the_clean_result(read, name, content):
    assert data(read(content, name)) == CASES


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('question\n"a, b"\nc; d\ne', [{"question": "a, b"}, {"question": "c; d"}, {"question": "e"}]),
        ("text,language\nhalo,id\nhi,en", [{"text": "halo", "language": "id"}, {"text": "hi", "language": "en"}]),
        ("Title\nq,a\n1,2", [{"q": "1", "a": "2"}]),
        ("q,category,split\nx", [{"q": "x", "category": ""}]),
    ],
)
def test_no_case_is_taken_for_a_header_or_a_title(read, content, expected):
    assert data(read(content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "id,q\n", "no problems"),
        ("a.csv", CLEAN + "c,1,5,x\n", "a.csv, line 5: .* has 3 columns, but this row has 4"),
        ("a.csv", CLEAN + "c,cut off", "line 5: .* this row has 2"),
        ("a.csv", CLEAN + 'c,"open,x\nd,e,f\n', "line 5: a value opens with a double quote"),
        ("a.csv", CLEAN + "b,other,x\n", "line 5: the id 'b' is on line 3 too"),
        ("a.csv", "q,expected\nx,1\nx,2\n", "line 3: the same inputs are on line 2"),
        ("a.csv", CLEAN + "Total,,2\n", "line 5: this looks like a row of totals"),
        ("a.csv", "q,Q\n1,2\n", "line 1: 2 columns are named 'q'"),
        ("a.csv", "q,,expected\n1,2,3\n", "line 2: column 2 has a value but no name"),
        ("a.csv", "q,split\n1,dev\n", "line 2: the split is 'dev'"),
        ("a.csv", "q,expected\n,1\n", "line 2: this row has neither"),
        ("a.csv", "id,q\n\x1b[2J,1\n", "line 2: .*control character"),
        ("a.csv", 'log,label\n"a\nb",odd\nc,expected\nd,odd', "line 4: either this line or line 1"),
        ("a.csv", "By,Kim\nq,expected\n1,2\n", "line 2: either this line or line 1"),
        ("a.csv", "Title\n\nquestion\nWhy?\n", "line 3: either this line or line 1"),
        ("a.csv", "q,a\n1,café\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a.csv", "q,a\n1,\0\n", "line 2: there is a NUL"),
        ("a.ods", b"PK", "CSV UTF-8"),
        ("a.xlsx", b"PK", "a.xlsx can't be read: it is damaged"),
        ("a.jsonl", LINES + '\n{"q": ', "line 3: this is not valid JSON"),
        ("a.jsonl", LINES + "\n[1]", "line 3: a case must be an object"),
        ("a.json", '[{"q": 1},\n{"q": 2},', "never closed"),
        ("a.json", '[{"q": 1}]\n[{"q": 2}]', "line 1: the list ends here"),
        ("a.json", '[{"q": 1},\n{"q": NaN}]', "line 2: nan is not a number"),
        ("a.json", '[{"q": "\\ud800"}]', "not a character that can be stored"),
        ("a.json", '[{"q": 1, "q": 2}]', "appears twice"),
        ("a.json", '[{"q": 1, "Q": 2}]', "the same column"),
        ("a.json", '[{"id": [1]}]', "the id must be text"),
        ("a.json", '{"train": [{"q": 1}], "test": [{"q": 2}]}', "several lists"),
        ("a.json", '{"q": ["a", "b"], "answer": ["c", "d"]}', "no list of cases"),
        ("a.json", '[{"q": ' + "[" * 60 + "]" * 60 + "}]", "limit of 50 levels"),
        ("a.json", "[" * 100_000, "limit of 50 levels"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-9], "can't be read"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_a_doubtful_file_is_refused_with_its_line_and_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_limits_hold_for_unpacked_size_and_for_rows(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000_000)
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(gzip.compress(b" " * 2_000_000), "a.json.gz")
    for name, content in (("a.csv", CLEAN), ("a.jsonl", LINES)):
        with pytest.raises(InputError, match="limit of 1 rows"):
            read(content, name)


def test_split_and_category_have_meaning_and_json_keeps_its_keys_and_types(read):
    first, second = read('[{"userId": 7, "Split": "Held Out", "Category": " a "}, {"id": 0}]', "a.json").problems
    assert (first.split, first.category, first.data) == ("held-out", "a", {"userId": 7, "category": "a"})
    assert (second.split, second.name) == (None, "0")


def test_a_case_without_an_id_keeps_its_name(read):
    [before] = read("q,context,expected\nWhy is that so?,none,1\n").problems
    after = read("Context;Expected;Q;category;notes\nx;0;New;a;\nnone;2;Why is that so?;b;\n").problems[1]
    assert before.name == after.name
    assert before.name.startswith("why-is-that-so-")


def test_a_repeated_row_is_listed_and_one_input_may_be_in_two_categories(read):
    file = read("q,category\nx,a\nx,b\nx,a\n")
    assert [problem.category for problem in file.problems] == ["a", "b"]
    assert [skip.reason for skip in file.skipped] == ["line 4 repeats line 2"]


def test_about_one_name_in_five_is_held_out():
    assert 350 < sum(default_split(f"case-{number}") == "held-out" for number in range(2000)) < 450


cells = st.text(st.sampled_from(list(",;\t|\"' \n\\=0aé\u2028\x0c")), max_size=8) | st.sampled_from(["id", "split"])


@quick
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"), st.booleans(), st.booleans())
def test_any_table_that_a_spreadsheet_writes_comes_back_as_typed(read, values, separator, quote_all, title):
    table = [[f"n{number}", *pair] for number, pair in enumerate(values)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([*[["Cases, of mine", "", ""]] * title, ["ID", "Question", "Expected"], *table])
    assert [list(case.values()) for case in data(read(text.getvalue()))] == table


@quick
@given(st.lists(st.recursive(cells | st.integers() | st.none(), st.lists, max_leaves=4), min_size=1, max_size=4))
def test_json_and_json_lines_come_back_as_written(read, values):
    cases = [{"id": number, "value": value} for number, value in enumerate(values)]
    lines = "\n".join(json.dumps(case, ensure_ascii=False) for case in cases)
    assert data(read(json.dumps(cases, indent=1), "a.json")) == data(read(lines, "a.jsonl")) == cases


@settings(quick, max_examples=200)
@given(
    st.sampled_from([("a.csv", CLEAN), ("a.json", json.dumps(CASES))]), st.integers(0, 130), st.integers(0, 40), cells
)
def test_a_damaged_file_gives_cases_or_a_message(read, file, start, length, junk):
    name, text = file
    with suppress(InputError):
        assert all(problem.name for problem in read(text[:start] + junk + text[start + length :], name).problems)
