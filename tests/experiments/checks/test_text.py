import pytest

from experiments.checks import text
from tests.experiments.checks.grading import case, grade, misgraded


@pytest.mark.parametrize(
    ("check", "expected", "passing", "failing"),
    [
        ("exact", "007", [" 007\n"], ["7", "It is 007", ""]),
        ("exact", "café", ["cafe\u0301"], ["Café"]),
        ("exact", ["Kyiv", "Kiev"], ["Kyiv", "Kiev"], ["Lviv", '["Kyiv", "Kiev"]']),
        ("exact", '["Kyiv", "Kiev"]', ["Kiev"], ["Lviv"]),
        ("exact", "[1, 2]", ["[1, 2]"], ["1"]),
        ("exact", "billing", ["<think>Money.</think> billing"], ["<think>billing", "<think>billing</think>"]),
        ("contains", "New York", ["It's new\nyork.", "_New York_", "New York's mayor"], ["Newark", "New Yorker"]),
        ("contains", "don't", ["I don’t"], ["dont"]),
        ("contains", "can", ["Yes, you can."], ["You can’t.", "You cannot."]),
        (
            "contains",
            4,
            ["4.", "42, no: 4", "4kg", "3-4", "- 4", "$4.00"],
            ["42", "14", "4.5", "0.4", "-4", "−4", "A4"],
        ),
        ("contains", 4, [], ["1/4", "4:30", ".4", "4,000", "-$4"]),
        ("contains", "-4", ["x = −4"], ["4", "9-4"]),
        ("contains", "valid", ["Valid.", "**valid**", "✔️valid"], ["invalid", "non-valid", "validity", "not_valid"]),
        ("contains", "no", ["No, sorry."], ["I don't know", "Not at all", "noël"]),
        ("contains", "A", ["(A)", "a", "It is A.", "A is right"], ["The answer is B", "A good guess is B", "It's a B"]),
        ("contains", "C++", ["Use C++17."], ["Use C."]),
        ("contains", ["Kyiv", "Kiev"], ["It is Kiev."], ["<think>Kyiv?</think>Lviv"]),
        ("contains", "北京", ["首都是北京市。"], ["上海"]),
        ("contains", "กรุงเทพ", ["เมืองหลวงคือกรุงเทพมหานคร"], []),
        ("contains", "서울", ["수도는 서울입니다"], []),
        ("contains", "iPhone", ["これはiPhoneです"], ["iPhones"]),
        ("contains", "42", ["答案是42个"], []),
        ("contains", "да", ["Да, конечно"], ["Никогда"]),
        ("contains", "कम", ["यह कम है"], ["यह कमी है"]),
        ("not-contains", "no", ["I know", ""], ["No."]),
        ("not-contains", ["sk-12ab", "refund"], ["<think>sk-12ab</think>Sorry."], ["key=xSK-12AB9", "A refund"]),
        ("regex", r"^\d{3}$", ["123\n"], ["1234", "<think>\n123\n</think>"]),
        ("regex", ["^a", "^b"], ["b"], ["c"]),
        ("max-length", 3, ["abc", " é "], ["abcd"]),
        ("max-length", "2 words", ["one  two"], ["one two three"]),
    ],
)
def test_grades(check, expected, passing, failing):
    assert misgraded(check, expected, passing, failing) == []


def test_a_pattern_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(text, "LIMIT_SECONDS", 0.05)
    assert "took over" in grade({"check": "regex"}, case(r"^(a|aa)+\1$"), "a" * 80 + "!")[0].error


def test_a_column_inside_a_pattern_is_plain_text():
    settings = {"checks": [{"type": "regex", "value": "^Price: {{price}}$"}]}
    assert [grade(settings, case(price="$1.5"), a)[0].passed for a in ("Price: $1.5", "Price: $125")] == [True, False]
