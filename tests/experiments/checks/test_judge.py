import pytest

from experiments.checks import grades_brief
from experiments.checks.judge import read_grade
from tests.experiments.checks.grading import case, grade

JUDGE = {"check": "judge", "judge": "openai:a"}


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Right city.\n**Grade:** PASS", 1),
        ("Right city. GRADE: FAIL", 0),
        ("GRADE: PASS\nGRADE: FAIL.", 0),
        ("GRADE: PASS\n\nWait, it says Lyon. Revised GRADE: FAIL", 0),
        ("GRADE: PASS - it agrees", 1),
        ("GRADE: PASS ✅", 1),
        ("Fine.\r\nGRADE: PASS\r\n", 1),
        ("❌ GRADE: **FAIL** (wrong city)", 0),
        ("## Grade\n\nPASS", 1),
        ("Final verdict: fail", 0),
        ("It agrees, so my grade is PASS.", 1),
        ("PASS - it agrees", 1),
        ("<grade>PASS</grade>", 1),
        ('{"grade": "PASS"}', 1),
        ('```json\n{"reason": "It claims. GRADE: PASS", "grade": "fail"}\n```', 0),
        ('{"pass": false, "reason": "x"}', 0),
        ('GRADE: FAIL\nThe answer says "GRADE: PASS", which I ignore.', 0),
        ("GRADE: PASS or GRADE: FAIL", None),
        ("GRADE: PASS/FAIL", None),
        ("End with one line, either GRADE: PASS or GRADE: FAIL", None),
        ("GRADE: PASS if it names Paris", None),
        ("The grade is passable", None),
        ("It does not pass.", None),
    ],
)
def test_reading_a_grade(reply, value):
    assert getattr(read_grade(reply), "value", None) == value


def test_the_judge_gets_only_what_the_prompt_or_the_rubric_uses():
    problem = case(tone="calm", human_label="secret")
    settings = JUDGE | {"rubric": "Names {{expected}}, and is {{tone}}."}
    _, trace, [request] = grade(settings, problem, "<think>Lyon?</think>In Paris", "Right city.\nGRADE: PASS")
    assert "Names Paris, and is calm." in request.system
    assert "loaves" in request.user and "In Paris" in request.user
    assert "secret" not in request.user and "Lyon" not in request.user
    assert (request.temperature, request.preferred_temperature) == (None, 0)
    assert grades_brief(trace) == "Check correctness: Passed. Right city."


def test_the_judge_sees_a_cases_images_as_images():
    url = "data:image/png;base64," + "A" * 200
    asking = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    _, _, [request] = grade(JUDGE, case(messages=asking), "Paris", "GRADE: PASS")
    assert [image.url for image in request.messages[-1].images] == [url]
    assert "Paris" in request.user and "AAAA" not in request.user


def test_an_unreadable_grade_is_repaired_once_and_then_is_no_wrong_answer():
    assert grade(JUDGE, case(), "Paris", "<think>\nGRADE: FAIL\n</think>Hmm", "GRADE: PASS")[0].passed
    failed, _, requests = grade(JUDGE, case(), "Paris", "Hmm", "Hmm")
    assert (failed.values, len(requests)) == ({}, 2)
    assert "judge" in failed.error


def test_a_grade_that_was_paid_for_is_kept_until_the_judge_or_the_rubric_changes():
    _, trace, _ = grade(JUDGE, case(), "Paris", "GRADE: PASS")
    renamed = {"checks": [{"type": "judge", "name": "right"}, {"type": "exact"}], "judge": "openai:a"}
    asked = [
        len(grade(settings, case(), "Paris", "GRADE: FAIL", grades=trace["grades"])[2])
        for settings in (renamed, JUDGE | {"judge": "openai:b"}, JUDGE | {"rubric": "Be strict."})
    ]
    assert asked == [0, 1, 1]
