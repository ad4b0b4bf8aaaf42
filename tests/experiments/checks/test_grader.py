import re
import tomllib

import pytest

from experiments.checks import Grader
from experiments.errors import InputError
from experiments.metric import Metric
from experiments.problems.columns import Columns
from experiments.problems.problem import ProblemSpec
from tests.experiments.checks.grading import case, grade

SEVERAL = {
    "checks": [
        {"type": "contains", "name": "right", "weight": 2},
        {"type": "not-contains", "name": "discreet", "value": "{{secret}}", "must": True},
        {"type": "max-length", "value": 20},
    ]
}


def test_each_check_is_a_metric_and_a_trial_passes_if_all_do():
    assert Grader(SEVERAL).metrics == {"right": Metric(2), "discreet": Metric(1, must=True), "max-length": Metric(1)}
    grading, _, _ = grade(SEVERAL, case(secret=["owl", "elk"]), "Paris, elk")
    assert (grading.values, grading.passed) == ({"right": 1, "discreet": 0, "max-length": 1}, False)


@pytest.mark.parametrize("columns", [{}, {"secret": " "}, {"secret": None}])
def test_a_check_with_no_value_is_skipped(columns):
    grading, _, _ = grade(SEVERAL, case(**columns), "Paris", others=[case(secret="elk")])
    assert (grading.values, grading.passed, grading.error) == ({"right": 1, "max-length": 1}, True, "")


def test_a_value_reaches_into_nested_columns():
    checks = [{"type": "contains", "value": "{{user.city}}"}, {"type": "exact", "value": "In {{user.city}}"}]
    settings, in_oslo = {"checks": [*checks, {"type": "label"}]}, case(user={"city": "Oslo"})
    assert grade(settings, in_oslo, "In Oslo")[0].values == {"contains": 1, "exact": 1, "label": 0}
    assert grade(settings, case(user={}), "Paris", others=[in_oslo])[0].values == {"label": 1}


def test_the_identity_changes_with_all_that_decides_a_grade_and_nothing_else():
    def identity(*expected, **table):
        grader = Grader({"checks": [{"type": "label", **table}]})
        grader.study(list(map(case, expected)))
        return grader.identity

    assert identity("a", "b") == identity("b", "a", "a", weight=3, must=True)
    assert len({identity("a"), identity("a", "b"), identity("a", type="exact"), identity("a", name="x")}) == 4


@pytest.mark.parametrize(
    ("settings", "problem", "message"),
    [
        ({"check": "contains"}, case(" "), "an empty `expected`"),
        ({"check": "exact"}, ProblemSpec("x", {"target": "a"}), r"(?s)target.*\[columns\]"),
        ({"check": "exact"}, case([]), "no answer in it"),
        ({"check": "number"}, case("1 or 2"), "not one number"),
        ({"check": "number"}, case(r"\sqrt{x}"), "not one number"),
        ({"check": "regex"}, case("("), "not a regular expression"),
        ({"check": "regex"}, case("(a{9999}){9999}"), "limit of"),
        ({"check": "json"}, case("{a}"), "not valid JSON"),
        ({"check": "json-fields"}, case("[1]"), "not a JSON object"),
        ({"check": "json-schema"}, case({"type": "objet"}), "can't be used"),
        ({"check": "json-schema"}, case({"$ref": "other.json"}), "can't be used"),
        ({"check": "tool-call"}, case({"name": "a", "args": {}}), "not a tool call"),
        ({"check": "max-length"}, case("short"), "not a length"),
        ({"check": "exact"}, case("icontains:bonjour"), "'icontains:' is another tool's.*'contains'"),
        ({"check": "contains"}, case(["salut", "icontains:bonjour"]), "'icontains:' is another tool's"),
        ({"check": "label"}, case('["equals:yes"]'), "'equals:' is another tool's"),
        ({"check": "number"}, case("#DIV/0!"), "a spreadsheet's error"),
        ({"check": "judge"}, case("similar(0.8):hello"), "another tool's"),
        ({"check": "exact"}, case("is-refusal"), "another tool's.*'judge'"),
        ({"check": "exact"}, case("not-is-json"), "another tool's.*'python'"),
        ({"check": "number"}, case("x+1"), "not one number"),
        ({"check": "exakt"}, case(), "Did you mean 'exact'"),
        ({"check": "exact", "rubric": "x"}, case(), "uses no rubric"),
        ({"check": "judge", "rubric": "{{tone}}"}, case(), "The rubric has {{tone}}"),
        ({"check": "exact", "checks": [{"type": "exact"}]}, case(), "both"),
        ({"checks": [{"type": "exact"}, {"type": "exact"}]}, case(), "number 2: another check is named"),
        ({"checks": [{"type": "exact", "wieght": 1}]}, case(), "Did you mean 'weight'"),
        ({"checks": [{"type": "exact", "name": "score"}]}, case(), "can't be named"),
        ({"checks": [{"type": "exact", "value": "{{qestion}}"}]}, case(), "Did you mean 'question'"),
    ],
)
def test_what_could_not_be_graded_is_refused_before_any_call(settings, problem, message):
    with pytest.raises(InputError, match=message):
        Grader(settings).check([problem])


def test_a_check_that_names_the_column_takes_the_cell_at_its_word():
    settings = {"checks": [{"type": "exact", "value": "{{expected}}"}]}
    assert grade(settings, case("contains: nuts"), "contains: nuts")[0].passed


@pytest.mark.parametrize("column", ["expected", "answer"])
@pytest.mark.parametrize("check", ["number", "exact", "contains"])
@pytest.mark.parametrize(
    ("worked", "result"),
    [
        ("She has 9 * 2 = <<9*2=18>>18.\n#### 18", "18"),
        (r"Half of the cake is left, so $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
    ],
)
def test_a_worked_answer_is_refused_with_the_lines_that_take_its_result(worked, result, check, column):
    row = {"question": "How much?", column: worked}
    with pytest.raises(InputError) as refusal:
        Grader({"check": check}).check([ProblemSpec("one", row)])
    lines = tomllib.loads(re.search(r"\[columns\]\n.*", str(refusal.value))[0])
    assert Columns(**lines["columns"]).applied({"answer": worked}) == {"expected": result}


def test_a_check_may_be_named_in_a_script_that_has_combining_marks():
    assert grade({"checks": [{"type": "exact", "name": "सही"}]}, case(), "Paris")[0].values == {"सही": 1}


def test_a_judge_may_be_given_a_worked_answer():
    assert grade({"check": "judge"}, case("9 * 2 = 18\n#### 18"), "18", "GRADE: PASS")[0].passed


@pytest.mark.slow
def test_a_function_that_says_it_does_not_pass_is_believed_over_its_score(tmp_path):
    (tmp_path / "grade.py").write_text('def check(output, case):\n    return {"pass": False, "score": 1.0}\n')
    settings = {"folder": str(tmp_path), "checks": [{"type": "python", "function": "grade.py:check"}]}
    assert grade(settings, case(), "Paris")[0].values == {"python": 0}
