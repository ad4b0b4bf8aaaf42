import asyncio
import json
from pathlib import Path

import pytest

from experiments.checks import Grader
from tests.experiments.checks.grading import case, grade, misgraded

BBH = Path(__file__).parents[4] / "shared/data/problems/bbh"


@pytest.mark.parametrize(
    ("expected", "others", "passing", "failing"),
    [
        (
            "(B)",
            ["(A)", "(C)", "(D)"],
            [
                "B",
                "b.",
                "B) Paris",
                "**B. Paris**",
                "(A) is too early and (C) too late, so the answer is (B).",
                "A careful look shows that B fits.",
                "The correct option is B, since A ignores the leap year.",
                "Answer: b",
                r"\boxed{\text{B}}",
                "I think it's B.",
                "I'd go with B. Option A might seem right, but isn't.",
                "The answer is A. Wait, no. The answer is B.",
                "A is wrong. B is correct. C repeats the question.",
                '{"choice": "B"}',
                "<think>The answer is A.</think>B",
                "The answer is B, not C.",
            ],
            [
                "A",
                "(G)",
                "The answer is (A) or (B).",
                "The answer is B or C",
                "B/C",
                "Either A or B.",
                "(B) 1937\n(A) 1938\n(C) 1939",
                "The answer is not B.",
                "It could be B.",
                "The answer is (E), although (B) is close.",
                "A, B",
                "",
            ],
        ),
        ("A", ["B"], ["A is right.", "The answer is A because it fits."], ["A hard one.", "It is a puzzle."]),
        (
            "billing",
            ["technical", "sales", "other"],
            [
                "Billing.",
                "**Category:** billing\n\nIt isn't technical, although a login is mentioned.",
                "This is a billing issue, not a technical one.",
                "This is a billing issue rather than technical.",
                "billing\n\nThe customer talked to sales about an invoice.",
                "I would classify this as billing, since sales has closed the deal.",
                "It mentions technical words and sales, but overall it is billing.",
                '{"reason": "sales sent an invoice", "label": "billing"}',
                "It is about billing, despite one technical word.",
                "This is billing. It has no sales or technical content.",
                "Billing.\n\nTechnical words are absent.",
                "In other words, it's about billing.",
            ],
            [
                "billing or technical",
                "billing, technical",
                "Billing, but it could also be technical.",
                "It is billing. Or sales.",
                "This has billing aspects and some technical aspects.",
                "I'm not sure whether this is billing.",
                "Is it billing?",
                "Not billing.",
                "It is far from billing.",
                "rebilling",
            ],
        ),
        ("invalid", ["valid"], ["The argument is invalid.", "It is not valid."], ["valid", "valid or invalid"]),
        ("valid", ["invalid"], ["It is deductively valid."], ["invalid", "It is not deductively valid."]),
        ("not spam", ["spam"], ["This is not spam.", "NOT_SPAM", "It isn't spam"], ["Spam", "This is spam."]),
        ("no", ["yes"], ["No, it doesn't.", "The answer is no."], ["I have no idea", "Yes, no doubt.", "Yes and no."]),
        ("card_arrival", ["card", "arrival"], ["Card arrival", "Intent: card_arrival"], ["card", "arrival"]),
        ("very positive", ["positive"], ["It is very positive."], ["It is positive."]),
        (
            3,
            [1, 2],
            ["3", "1 + 2 makes it so. The answer is 3.", "Rating: 3 stars"],
            ["3.5", "3 + 16. The answer is 19."],
        ),
        (True, [False], ["True", "That is true."], ["false", "That is untrue."]),
        ("正面", ["负面"], ["这条评论是正面的"], ["负面"]),
        (["UK", "Britain"], ["France"], ["Britain"], ["France"]),
    ],
)
def test_grades(expected, others, passing, failing):
    assert misgraded("label", expected, passing, failing, others) == []


def test_an_answer_that_was_cut_off_passes_only_if_it_had_committed():
    passing, failing = ["billing", "Label: billing. The customer"], ["Let me see if billing fits, and"]
    assert misgraded("label", "billing", passing, failing, ["sales"], finish="length") == []


def test_an_options_text_stands_for_its_letter():
    problem = case("(B)", question="When?\n(A) 1 May\n(B) 2 May")
    gradings = [grade({"check": "label"}, problem, a, others=[case("(A)")])[0] for a in ("2 May", "Answer: 1 May", "?")]
    assert [grading.labels for grading in gradings] == [("(B)", "(B)"), ("(B)", "(A)"), ("(B)", "")]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("The skin makes vitamin D in the sun.", "C"),
        ("It is Vitamin D, not Vitamin C.", "C"),
        ("The answer is Vitamin C.", "A"),
        ("It is type C plus.", "D"),
        ("It is type C.", "B"),
        ("(A) Vitamin D", "A"),
        ("Vitamin C or Vitamin D", ""),
        ("It isn't Vitamin D.", ""),
    ],
)
def test_an_options_text_is_found_in_a_sentence_and_its_own_letters_are_no_labels(reply, label):
    problem = case("C", question="Which?\nA. Vitamin C\nB. Type C\nC. Vitamin D\nD. Type C plus")
    assert grade({"check": "label"}, problem, reply, others=[case("A")])[0].labels == ("C", label)


@pytest.mark.skipif(not BBH.is_dir(), reason="needs the public data")
@pytest.mark.parametrize(
    ("task", "check"),
    [(task, "label") for task in ("date_understanding", "formal_fallacies", "object_counting")]
    + [("object_counting", "number")],
)
@pytest.mark.parametrize("style", ["direct", "cot"])
def test_recorded_replies_get_their_published_accuracy(task, check, style):
    examples = json.loads((BBH / f"{task}.json").read_text())["examples"]
    recorded = json.loads((BBH / f"{task}.replies.json").read_text())
    problems = [case(example["target"], question=example["input"]) for example in examples]
    grader = Grader({"check": check})
    grader.check(problems)

    async def passes():
        pairs = zip(problems, recorded[style], strict=True)
        return [(await grader.grade(problem, {"answer": reply}, {}, None)).passed for problem, reply in pairs]

    assert 100 * sum(asyncio.run(passes())) / len(problems) == pytest.approx(recorded[f"{style}_accuracy"])
