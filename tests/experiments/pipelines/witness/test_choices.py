import pytest

from experiments.pipelines.witness.choices import Dispute, read_choices, read_rule
from experiments.pipelines.witness.snippets import UnreadableReply
from experiments.providers.base import Reply
from experiments.sandbox import Raised, Value

DISPUTES = [
    Dispute("f(3)", {"A": Value.of(1.5), "B": Value.of([1, "x"]), "C": Raised(("ValueError",))}),
    Dispute("f(5)", {"A": Value.of(2), "B": Value.of("two or so")}),
]


def reply(text):
    return Reply(text, "model", 0, 0, 0.0)


def read(text, disputes):
    return "".join(choice.label for choice in read_choices(reply(text), disputes))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("B", "B"),
        ("**A**.", "A"),
        ("Winner: B", "B"),
        ("Both have merit.\n\n**Final answer:** Option B", "B"),
        ("Writer A is right", "A"),
        ("I think writer B's result is correct, since it keeps the text.", "B"),
        ("1: A is wrong, B is right", "B"),
        ("1: B - A is right only for numbers", "B"),
        ("A - too lossy.\nWinner: B", "B"),
        ("I wouldn't pick A. I prefer B.", "B"),
        ("1. A function should round.\n1: B", "B"),
        ("A: 1.5\nB: [1, 'x']\nI would pick B.", "B"),
        ("1. It halves.\n2. It is exact.\nSo the answer is A.", "A"),
        ("1. f(3): B - it is a list", "B"),
        ('{"choice": "B"}', "B"),
        ('Here:\n```json\n{"reason": "A is odd", "winner": "Writer B"}\n```', "B"),
        ('{"result": [1, "x"]}', "B"),
        ("1.5", "A"),
        ("1: 1.50 - exact", "A"),
        ('`[1,"x"]`', "B"),
        ("The right result is 1.5.", "A"),
        ("```python\nassert f(3) == 1.5\n```", "A"),
        ("f(3) should raise a ValueError.", "C"),
        ("with pytest.raises(ValueError): f(3)", "C"),
    ],
)
def test_one_dispute(text, label):
    assert read(text, DISPUTES[:1]) == label


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1: A - short\n2: B - long", "AB"),
        ("Thinking.\n**1.** **B** because\n- Dispute 2: Option A.", "BA"),
        ("1: A is right\n2) (B)", "AB"),
        ("### Dispute 1:\nIt is a list.\nWinner: B\n### Dispute 2:\nWinner: A", "BA"),
        ("1: raises ValueError\n2: two or so", "CB"),
        ("f(5) == 2\nf(3) -> [1, 'x']", "BA"),
        ("B\nA", "BA"),
        ("B, A", "BA"),
        ("1: B, 2: A", "BA"),
        ("1: B - long; 2: A - short", "BA"),
        ('{"1": "B",\n"2": "A"}', "BA"),
        ('["B", "A"]', "BA"),
        ('{"rulings": [{"dispute": 2, "choice": "A"}, {"dispute": 1, "choice": "B"}]}', "BA"),
        ("A", "AA"),
        ("Writer B is right.", "BB"),
        ('{"winner": "B", "reason": "A is odd"}', "BB"),
    ],
)
def test_several_disputes(text, labels):
    assert read(text, DISPUTES) == labels


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A good question.",
        "1: D",
        "2: A",
        "1.\n  A: 1\n  B: 2",
        "1: Both",
        "1: A or B",
        "Writer A is wrong.",
        "Neither A nor B is right.",
        "A is right. B is right too.",
        "I can't tell whether A is correct.",
        "7",
        "[...]",
        "[" * 150 + "]" * 150,
        "NUMBER: LETTER - reason",
    ],
)
def test_no_choice_is_guessed(text):
    with pytest.raises(UnreadableReply):
        read(text, DISPUTES[:1])


@pytest.mark.parametrize("text", ["1: A", "For dispute 1, I pick A.", "A is right on f(3).", "C", "1.5"])
def test_an_answer_to_one_dispute_does_not_settle_another(text):
    with pytest.raises(UnreadableReply):
        read(text, DISPUTES)


def test_results_that_look_like_letters():
    grades = [Dispute("grade(85)", {"A": Value.of("B"), "B": Value.of("A")})]
    assert [read(text, grades) for text in ("1: B - fair", '{"choice": "B"}', "1: 'B'")] == ["B", "B", "A"]


def test_reasons():
    for text in ("1: A - It is exact.", '{"choice": "A", "reason": "It is exact."}', "1.5 - It is exact."):
        assert read_choices(reply(text), DISPUTES[:1])[0].reason == "It is exact."


def test_rules():
    assert read_rule(reply("Let me think.\n**Rule:** Round\ndown.")) == "Round down."
    with pytest.raises(UnreadableReply):
        read_rule(reply("Rule:"))
