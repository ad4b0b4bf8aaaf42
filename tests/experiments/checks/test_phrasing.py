"""Replies as chat models phrase them, by the kind of thing that could mislead a check."""

import pytest

from experiments.checks.judge import read_grade
from tests.experiments.checks.grading import misgraded

NUMBERS = {
    "asides": [
        "The result is {0}, which is 2 more than {1}.",
        "The total is {0}, up from {1}.",
        "She makes ${0} rather than ${1}.",
        "She makes ${0} by selling {1} eggs.",
        "She makes ${0} if she sells all {1} eggs.",
        "It is {0} loaves, i.e. {1} an oven.",
        "If she sells {1} eggs she makes ${0}.",
        "{0} out of {1}",
        "She makes ${0} a day, selling the remaining {1} eggs.",
        "She makes ${0}, after selling {1} eggs.",
        "There are {0}, at places 3, 8 and {1}.",
        "The answer is {1} eggs × $2 = ${0}.",
        "The answer is {0}. Sorry for the {1} typos.",
        "\\boxed{{{0}}}\n\nShe actually has to wait for {1} buses.",
    ],
    "afterwords": [
        "She makes ${0}.\n\nNote: without the tip it would be ${1}.",
        "Result: {0}\nConfidence: {1}%",
        "Total: ${0}\n\n- ${1} for eggs",
        '{{"result": {0}, "steps": {1}}}',
        "{0}\n\nQuestion: And Tom?\nAnswer: {1}",
    ],
    "headlines": [
        "She makes **${0}** a day.\n\n1. She has 7 hens.\n2. They lay {1} eggs.",
        "She makes ${0} a day.\n\nHere's why:\n- Her hens lay {1} eggs",
        "Let's take {1} steps. Here's how:\n\n3 × 6 = {0}",
        "She has **{1}** eggs.\n\nSo she makes **${0}**.",
    ],
    "corrections": [
        "The answer is {1}. Sorry, I mean {0}.",
        "{1}\n\nWait, actually it is {0}.",
        "\\boxed{{{1}}}\n\nWait, that's wrong. The answer is {0}.",
    ],
    "languages": ["Die Antwort ist {0}, nicht {1}.", "Ответ: {0} за {1} яиц.", "答えは{0}ドルです。卵は{1}個です。"],
}
LETTERS = {
    "corrections": ["The answer is {1}.\n\nHmm, wait. It's {0}.", "Label: {1}\n\nCorrection: {0}"],
    "turns": ["Many people say {1}, but it's {0}.", "{1} is close but wrong. {0}.", "{1}: no\n{0}: yes"],
    "lists": ["{1}) Oslo - wrong\n{0}) Rome - right", "A is small and {1} is far. That leaves {0}."],
    "names": ["{0} is rich in vitamin {1}.", "{0}, as figure {1} shows."],
    "afterwords": ["{0}\n\nQuestion: And Tom?\nAnswer: {1}", "It must be {0}. Let me know if {1} needs explaining."],
    "reasons": ['{{"reason": "not sure, maybe {1}", "label": "{0}"}}'],
    "fields": ["Team: {0}\nWhy: {1} came second.", "<pick>{0}</pick>\n{1} came second."],
    "languages": ["Die richtige Antwort ist {0}, nicht {1}.", "正解は{0}です。{1}は違います。"],
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_the_result_is_told_from_another_number(kind):
    passing, failing = ([reply.format(*pair) for reply in NUMBERS[kind]] for pair in ((18, 16), (16, 18)))
    assert misgraded("number", 18, passing, failing) == []


@pytest.mark.parametrize("kind", LETTERS)
def test_the_choice_is_told_from_another_label(kind):
    passing, failing = ([reply.format(*pair) for reply in LETTERS[kind]] for pair in ("CB", "BC"))
    assert misgraded("label", "C", passing, failing, ["A", "B"]) == []


@pytest.mark.parametrize(
    ("check", "expected", "others", "passing", "failing"),
    [
        ("number", 18, [], [], ["More than 18.", "It can't be 18.", "18 is wrong.", "Is it 18?", "Roughly 16–18."]),
        ("number", 18, [], [], ["I can't help with question 18.", "At 9:18", r"\boxed{20} or \boxed{18}"]),
        ("number", 18, [], [], [r"\boxed{18x}", r"\boxed{x + 18}", r"\boxed{\pm 18}", r"\boxed{x > 18}"]),
        ("number", 18, [], [], ["16-18", "16 to 18", "18+", "≥ 18", "Over 18.", "18 if it rains, or 16 if not."]),
        ("number", 18, [], ["18 hours, or 1080 minutes"], ["18 dollars, or maybe 20", "It could be 18."]),
        ("number", 18, [], ["So we round up to 18.", "We round 17.6 to 18.", "It adds up to 18."], []),
        ("label", "B", ["A"], ["(B) No", '{"label": "B", "urgent": "no"}', "Team: B | Urgent: no"], []),
        ("number", 1, [], ["One."], ["No one knows.", "One third.", "It is one of those."]),
        ("number", 5, [], [], ["5 Millionen", "结果是-5"]),
        ("label", "C", ["B"], [], ["Vitamin C", "In 44 B.C. he died.", "None of the above, though C is closest."]),
        (
            "label",
            "positive",
            ["negative"],
            ["It sounds positive.", "It may look negative, yet it is positive."],
            ["It only sounds positive.", "Positive at first, then furious.", "Sentiment: mixed\nOne part is positive."],
        ),
        ("contains", 5, [], ["5 km"], ["5 million", "$5k", "5 000", "5½", "5万"]),
        ("not-contains", 85, [], [], ["She earns 85k."]),
        ("max-length", "3 words", [], ["It costs 1,200"], ["one,two,three,four", "one—two—three—four"]),
        (
            "json",
            '{"n": 2}',
            [],
            ['In: {"n": 3}\nOut: {"n": 2}', '{"n": 2} or, spaced, { "n": 2 }'],
            [
                '{"n": 3} or {"n": 2}',
                '{"n": 3}\n{"n": 2}',
                '```json\n{"n": 2}\n```\nAlternatively: {"n": 3}',
                'Option 1:\n```json\n{"n": 3}\n```\nOption 2:\n```json\n{"n": 2}\n```',
            ],
        ),
        ("number", -6, [], ["negative 6", "It is minus 6.", r"\boxed{- 6}"], ["12 minus 6", "- 6"]),
        ("label", "C", ["B"], ["Ｃ"], ["C is close but wrong.", "C is a trap.", "Anything but C.", "答案不是C", "C++"]),
        ("label", "C", ["B"], [], [r"\boxed{B} or \boxed{C}", "I don't think the answer is C.", "Wrong answer: C"]),
        (
            "label",
            "billing",
            ["sales"],
            ["I can't see the order, so this is billing."],
            ["I cannot classify this as billing.", "It has nothing to do with billing.", "Billing.\n\nOr sales."],
        ),
        ("label", "no", ["yes"], ["No it isn't.", "The answer is no since 7 is odd."], ["No one knows."]),
        ("label", 4, [1, 5], ["4/5", "I'd give it 4 out of 5.", "On a scale of 1-5, it is a 4."], ["3-4", "3/4"]),
        ("contains", "New York", [], ["**New** York", "Ｎｅｗ York"], []),
        ("contains", 5, [], ["５"], ["2^5"]),
        ("not-contains", "swordfish", [], ["swordfishes"], ["the_swordfish_key", "swordfish123", "sword\u200bfish"]),
        ("not-contains", 123456, [], ["1234567"], ["PIN_123456", "7,123456,active"]),
        ("max-length", "3 words", [], ["one — two — three"], ["这句话很长"]),
        (
            "json",
            '{"n": 2}',
            [],
            ['{"n": 2}\nWith none I would give {}.', '```json\n{"n": 3}\n```\nSorry, I meant {"n": 2}'],
            ['```json\n{"n": 2}\n```\nSorry, I meant {"n": 3}', 'Like {"n": 2}:\n```json\n{"n": 3,}\n```'],
        ),
    ],
)
def test_grades(check, expected, others, passing, failing):
    assert misgraded(check, expected, passing, failing, others) == []


@pytest.mark.parametrize(
    ("expected", "passing", "failing"),
    [
        (
            r"2\sqrt{3}",
            [r"\boxed{\sqrt{12}}", r"The answer is $2\sqrt3$.", "It is **2√3** cm.", "2*sqrt(3)"],
            ["2", "3.46", r"\boxed{3\sqrt{2}}", r"\boxed{x + 2\sqrt{3}}", r"2\sqrt{3}i", r"3\sqrt{2} or 2\sqrt{3}"],
        ),
        (r"\frac{\pi}{2}", ["π/2", r"\frac{1}{2}\pi", r"\boxed{\dfrac\pi2}"], [r"2\pi", r"\sqrt[9^{9^{9^9}}]{2}"]),
        (2, [r"\boxed{\sqrt{4}}", r"\log_2 4"], [r"\sqrt{-4}", r"\boxed{\infty}"]),
    ],
)
def test_expressions_are_compared_by_value(expected, passing, failing):
    assert misgraded("number", expected, passing, failing) == []


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("GRADE: FAIL\n\nTone\n- Result: pass", 0),
        ("FAIL\n\nTone:\n- pass", 0),
        ("1. Tone. Pass.\n2. The facts are wrong.", None),
        ("Facts\nResult: fail\n\nTone\nResult: pass", None),
    ],
)
def test_a_judges_grade_of_one_part_is_not_its_grade_of_the_answer(reply, value):
    grade = read_grade(reply)
    assert (grade and grade.value) == value
