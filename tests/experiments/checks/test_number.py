import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.errors import InputError
from tests.experiments.checks.grading import case, grade, misgraded


@pytest.mark.parametrize(
    ("expected", "passing", "failing"),
    [
        ("1,5", ["1.5", "1 + 0.5 = **1.50**.", "1,5 kg", "3/2", "1½", r"1\frac{1}{2}"], ["15", "-1.5", "none"]),
        ("$1200", ["$1,200.", "1.2e3", "1.200,00 €", "$1.2k", "1 200", "1'200"], ["1,201", "200", "1000-1200"]),
        (-1200, ["1000-2200 = -1200"], ["1000-1200"]),
        (-3, ["x = −3", "-$3", "$-3", "–3", r"\boxed{-3}", "minus three", "(3)"], ["3", "5-3"]),
        (10**20, [str(10**20), "10^20", "10^{20}"], [str(10**20 + 1), "9" * 5000]),
        ("3", ["1,2,3", "So...3", "I have three fruits.", "- 3", "It is 3 [1]."], ["3, then 4", ".3", "–3"]),
        (7400, [r"\boxed{7{,}400}", r"$\boxed{\$7,\!400}$", r"7\,400", r"7.4 \times 10^{3}", "7.4×10³"], ["400"]),
        (0.75, [r"\frac{3}{4}", r"\boxed{\dfrac34}", "¾", r"\(\frac{3}{4}\)"], ["4", r"-\frac{3}{4}"]),
        ("-3/4", [r"-\frac{3}{4}", r"\boxed{\frac{-3}{4}}", r"x = -\frac{3}{4}", r"It is -\frac{3}{4}"], ["3/4"]),
        (48, ["48 m^2", "48 m²", r"48 \text{ cm}^{2}", "48 g of CO2", "48 m s^-1", r"\boxed{48^\circ}"], ["2"]),
        (2.5, ["2 1/2", "2 and 1/2 cups", "2½"], ["1/2"]),
        (100000, ["₹1,00,000", "1 lakh", "Rs.1,00,000", "one hundred thousand"], ["₹1,00"]),
        ("(500)", ["-500", "($500)", "The answer is (500)."], ["500"]),
        ("1.5 million", ["1,500,000", "$1.5M", r"1.5 \text{ million}", "1.500.000", "150万"], ["1.5", "1.5 m"]),
        ("500-", ["-500"], ["500", "500-odd"]),
        ("1\u00a0200,5", ["1200.5", "1\u202f200,50 €", "１２００．５"], ["1200", "5"]),
        ([3, 4], ["3", "4"], ["5"]),
        (2, [r"\boxed{x = 2}"], [r"\boxed{2\sqrt{3}}", r"\sqrt{2}", r"2\pi", r"\boxed{2, 3}", r"\boxed{B} in 2 steps"]),
        (
            64,
            [
                r"\boxed{64} loaves in 2 days",
                "She bakes 64 loaves in 2 days.",
                "She bakes **64 loaves** from 8 bags.",
                "The answer is 64, since 8 trays hold 8 each and there are 2 ovens.",
                "**Answer:** 64\n\nCheck: 64 / 2 = 32",
                "### Final Answer\n\n64 loaves (over 2 days)",
                "The answer is 8 * 8 = 64.",
                "Answer: 4 + 4 = 8. Then 8 * 8 = 64.",
                "Answer:\n1. She has 8 trays.\n2. That makes 64.",
                "Answer: 8 trays hold 8 loaves each. So she bakes 64.",
                "The answer is 60. Wait, I missed some. The answer is 64.",
                "32 + 32\n#### 64",
                "#### 1. Count\nThere are 64.",
                '{"answer": 64, "confidence": 0.9}',
                "<answer>64</answer> I used 3 steps.",
                "It is 64 (8 × 8).",
                "64\n\nExplanation: 8 trays of 8.",
                "She bakes 64, not 32.",
                "The answer is sixty-four.",
                "The answer is one more than 63, so 64.",
                "The answer is 64 minutes, or 3840 seconds.",
                "2^6",
                "So 8 * 8 = 64 loaves come out of those 2 days.",
                "64. She fills 8 trays.",
                "1. She fills 8 trays, which makes 64.",
                "She bakes 64, since each tray holds 8.",
                "It is 64.\n\nLet me know if you want it for 7 days!",
                "I thought the answer is 60, but that is wrong. 8 * 8 = 64.",
                "It rises from 60 to 64.",
            ],
            [
                "63 or 64",
                "About 60 to 64",
                "The answer is not 64.",
                "The answer is 64 or maybe 65.",
                "It is between 60 and 64.",
                "The answer is 32, not 64.",
                r"\boxed{32} out of 64",
                "<think>64</think>I can't say.",
            ],
        ),
    ],
)
def test_grades(expected, passing, failing):
    assert misgraded("number", expected, passing, failing) == []


@pytest.mark.parametrize(
    ("expected", "passing", "failing"),
    [
        (0.25, ["25%", "25 percent", r"\boxed{25\%}", "1/4, or 25%", "0.25 or 25%", "one quarter"], ["25", "2.5%"]),
        ("25%", ["25%", "25", "0.25"], ["0.25%", "2500%"]),
        (25, ["25 %"], ["0.25", "0.25%", "25% or 30%"]),
        ("1/3", ["1/3, or 33.3%"], ["33.3%", "1/3, or 50%"]),
    ],
)
def test_a_percentage_is_its_figure_or_its_share(expected, passing, failing):
    assert misgraded("number", expected, passing, failing) == []


@pytest.mark.parametrize("reply", ["At least 18.", "Up to 18 boxes.", "18 boxes or more."])
@pytest.mark.parametrize(("question", "passes"), [("How many are there?", False), ("How many does he need?", True)])
def test_a_limit_is_a_result_only_where_one_is_asked_for(reply, question, passes):
    assert grade({"check": "number"}, case(18, question=question), reply)[0].passed is passes


def test_a_number_that_repeats_the_question_is_not_the_result():
    problem = case(1969, question="When did Apollo 11 land, with its 3 men and its $5 flag?")
    replies = ["It was in 1969 that Apollo 11 landed.", "In 1969, with 3 men.", "1969 saw that $5 flag go up."]
    assert all(grade({"check": "number"}, problem, reply)[0].passed for reply in replies)


def test_an_answer_that_was_cut_off_passes_only_if_it_had_given_its_result():
    passing = ["42", "The answer is 42. To see why, take 6 and", r"\boxed{42} because 6"]
    failing = ["6 x 7 = 42 and then we subtract the", "6 x 7 = 42", "The answer is 42", "The answer is 42,"]
    assert misgraded("number", 42, passing, failing, finish="length") == []


@pytest.mark.parametrize(
    ("others", "right", "wrong"),
    [
        (["1,450,000"], "2125", "2.125"),
        (["0.5"], "2,125", "2.125"),
        (["18", "40,000"], "2125", "2.125"),
        (["18", "1,875", "6,250"], "2125", "2.125"),
        (["1,5"], "2,125", "2125"),
        (["0,125"], "17/8", "2125"),
    ],
)
def test_a_comma_is_read_by_the_whole_column(others, right, wrong):
    assert misgraded("number", "2,125", [right], [wrong], others) == []


@pytest.mark.parametrize("others", [[], ["18"], ["1,875"], ["1,5", "1,450,000"]])
def test_a_comma_that_the_column_leaves_open_is_refused(others):
    with pytest.raises(InputError, match=r"could be 2125 or 2\.125"):
        misgraded("number", "2,125", ["2125"], [], others)


PIECES = [*"0123456789.,/-^{}() \n$½²٣", "\\boxed{", "\\frac", "answer is ", "e", " or ", "**", " million", "×10"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from(["number", "label", "json"]))
def test_any_reply_gets_a_grade(reply, check):
    assert grade({"check": check}, case(7), reply)[0].values["correctness"] in (0, 1)
