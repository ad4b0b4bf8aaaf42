import datetime
import json
from pathlib import Path

import openpyxl
import pytest

from experiments.errors import InputError
from experiments.problems import files
from experiments.problems.columns import Columns, how_to_name_answers
from experiments.problems.files import read_problems
from experiments.problems.placeholders import input_columns
from experiments.problems.schema import validated

PUBLISHED = Path(__file__).parents[4] / "shared/data/problems"
ROW = {"Question": "Why?", "Answer": "Because 2 + 2 = 4.\n#### 4", "subject": "sums", "part": "test"}
FINAL = {"column": "answer", "pattern": "#### (.+)"}


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.json", **columns):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return read_problems(tmp_path / name, columns=validated(Columns, columns)).problems

    return read


@pytest.fixture
def read_book(tmp_path):
    def read(*sheets, formats=(), **columns):
        book = openpyxl.Workbook()
        for rows in sheets:
            sheet = book.create_sheet()
            for row in rows:
                sheet.append(row)
            for cell, number_format in formats:
                sheet[cell].number_format = number_format
        book.save(tmp_path / "a.xlsx")
        return [case.data for case in read_problems(tmp_path / "a.xlsx", columns=Columns(**columns)).problems]

    return read


def test_named_columns_get_their_meanings_and_the_answer_goes_by_no_other_name(read):
    [case] = read([ROW], expected=FINAL, category="subject", split="part")
    assert (case.category, case.split) == ("sums", "held-out")
    assert case.data == {"Question": "Why?", "subject": "sums", "category": "sums", "expected": "4"}
    assert input_columns(case).keys() == {"id", "category", "question", "subject"}


def test_a_corrected_answer_keeps_the_cases_name(read):
    assert read([ROW], expected="answer")[0].name == read([ROW | {"Answer": "5"}], expected="answer")[0].name


def test_a_nested_answer_keeps_its_type_and_leaves_its_neighbours(read):
    [case] = read([{"vars": {"q": "Capital?", "gold": ["Kyiv", "Kiev"]}}], expected="vars.gold")
    assert case.data == {"vars": {"q": "Capital?"}, "expected": ["Kyiv", "Kiev"]}


def test_a_column_with_one_of_our_names_can_mean_something_else_or_nothing(read):
    [case] = read([{"text": "Hi", "category": "greeting", "split": "dev"}], expected="category", split="")
    assert (case.data, case.category, case.split) == ({"text": "Hi", "expected": "greeting"}, "", None)


def test_a_named_column_may_be_absent_from_some_rows(read):
    assert [case.category for case in read([{"q": 1}, {"q": 2, "topic": "a"}], category="topic")] == ["", "a"]


def test_a_named_column_marks_the_header_below_a_title(read):
    [case] = read("Cases, March, draft\n\nq,target\n1,2\n", "a.csv", expected="target")
    assert case.data == {"q": "1", "expected": "2"}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"expected": "anser"}, "no column 'anser'. Did you mean 'Answer'"),
        ({"expected": {"column": "answer", "pattern": "=> (.+)"}}, "line 1: the pattern .* isn't found in 'answer'"),
        ({"expected": {"column": "answer", "pattern": "("}}, "not a regular expression"),
        ({"expected": {"pattern": "x"}}, "'column' is missing"),
        ({"expected": 3}, "must be text in quotes or a table"),
        ({"expected": "answer", "category": "Answer"}, "holds the right answer"),
        ({"id": "expected"}, "holds the right answer"),
        ({"answer": "target"}, "'answer' is not a known key"),
    ],
)
def test_a_mistake_is_named(read, columns, message):
    with pytest.raises(InputError, match=message):
        read([ROW], **columns)


def test_a_case_without_an_answer_is_told_its_columns_and_the_line_to_add(read):
    message = how_to_name_answers(read([ROW])[0])
    assert "Question, Answer, subject, part" in message
    assert '[columns]\nexpected = { column = "Answer", pattern = "#### (.+)" }\n' in message
    assert '[columns]\nexpected = "Answer"\n' in how_to_name_answers(read([ROW | {"Answer": "4"}])[0])


@pytest.mark.skipif(not PUBLISHED.exists(), reason="needs the published files")
@pytest.mark.parametrize(
    ("name", "expected", "rows", "first"),
    [
        ("gsm8k-test.jsonl", FINAL, 1319, "18"),
        ("bbh/object_counting.json", "target", 250, "8"),
        ("bbh/date_understanding.json", "target", 250, "(B)"),
        ("bbh/formal_fallacies.json", "target", 250, "invalid"),
    ],
)
def test_published_files_load_unedited(name, expected, rows, first):
    cases = read_problems(PUBLISHED / name, columns=validated(Columns, {"expected": expected})).problems
    assert (len(cases), cases[0].data["expected"], len(cases[0].data)) == (rows, first, 2)


def test_a_sheet_gives_its_cells_as_they_were_typed(read_book):
    values = [7, 0.1 + 0.2, 0.15, True, datetime.date(2027, 1, 2), "a\r\nb", None]
    rows = [["My cases"], [], ["ID", "sum", "share", "vip", "day", "text", "note"], values]
    typed = ["007", "0.3", "15%", "TRUE", "2027-01-02", "a\nb", ""]
    [case] = read_book(rows, formats=[("A4", "000"), ("C4", "0%")])
    assert list(case.values()) == typed


def test_of_several_sheets_the_one_with_answers_is_read(read_book):
    assert read_book([["Read me"]], [["q", "a"], ["x", "y"]], expected="a") == [{"q": "x", "expected": "y"}]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([], "a.xlsx is empty"),
        ([[["q", "expected"], ["x", 1]]] * 2, "several sheets"),
        ([[["q", "expected"], ["x", "#DIV/0!"]]], "cell B2: it holds the error"),
        ([[["q", "expected"], ["x", "=1+1"]]], "cell B2: its formula was saved without a result"),
        ([[["q", "expected"], ["x", 1, 2]]], "row 2: the header on row 1 has 2 columns"),
    ],
)
def test_a_doubtful_workbook_is_refused(read_book, sheets, message):
    with pytest.raises(InputError, match=message):
        read_book(*sheets)


def test_a_workbook_is_limited_by_its_unpacked_size(read_book, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_book([["q"], *([f"{number}" + "x" * 30_000] for number in range(40))])
