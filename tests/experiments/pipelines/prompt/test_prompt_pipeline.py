import asyncio

import pytest

from experiments.errors import InputError
from experiments.pipelines.base import RUNTIME_ERROR, TrialInput
from experiments.pipelines.prompt.pipeline import PromptPipeline
from experiments.pipelines.prompts import Setup, VersionSpec
from experiments.problems.problem import ProblemSpec
from experiments.providers.base import Reply


def case(expected="Paris", category="", **columns):
    return ProblemSpec("one", {"question": "Where is {{expected}}?", "expected": expected, **columns}, category)


def run(check, problem, *replies, hyperparameters=None, **settings):
    requests, texts = [], iter(replies)

    async def ask(position, request):
        requests.append(request)
        return Reply(next(texts), "mock", 10, 5, 0.0)

    setup = Setup({"user": 'Reply as {"a": 1}. {{ Question }}\n', "system": "Be brief."}, hyperparameters or {}, {})
    pipeline = PromptPipeline({"check": check, **settings})
    return asyncio.run(pipeline.run(TrialInput(1, problem, 1, setup, ask))), requests


def test_the_prompt_is_filled_once_and_never_with_the_answer():
    outcome, [request] = run("exact", case(), "Paris", hyperparameters={"temperature": 0.0})
    assert (request.system, request.user) == ("Be brief.", 'Reply as {"a": 1}. Where is {{expected}}?')
    assert request.temperature == 0.0
    assert outcome.metrics.keys() == PromptPipeline({"check": "exact"}).metrics.keys()


@pytest.mark.parametrize(
    ("reply", "score"),
    [("Right city.\n**Grade:** PASS", 1), ("Right city. GRADE: FAIL", 0), ("Right city\nGRADE: PASS\nGRADE: FAIL.", 0)],
)
def test_the_judge_gets_the_rubric_and_the_case_but_not_the_prompt(reply, score):
    outcome, [_, request] = run("judge", case(), "In Paris", reply, rubric="Must name {{expected}}.")
    assert outcome.metrics["correctness"] == score
    assert outcome.trace["grades"][0]["reason"].startswith("Right city")
    assert "Must name Paris." in request.system
    assert "Where is" in request.user and "Reply as" not in request.user


def test_an_unreadable_grade_is_repaired_once_and_then_is_no_wrong_answer():
    repaired, _ = run("judge", case(), "Paris", "GRADE: PASS or GRADE: FAIL", "GRADE: PASS")
    failed, requests = run("judge", case(), "Paris", "Hmm", "Hmm")
    assert repaired.status == "PASSED"
    assert (failed.status, failed.metrics, len(requests)) == (RUNTIME_ERROR, {}, 3)
    assert "judge" in failed.error


def test_a_briefing_has_neither_the_rubric_nor_unused_columns():
    problem = case(notes="private")
    outcome, _ = run("judge", problem, "Lyon", "Wrong city.\nGRADE: FAIL", rubric="Secret rubric")
    brief = PromptPipeline({"check": "judge"}).brief(problem, outcome.trace)
    assert "Lyon" in brief and "Wrong city." in brief
    assert "private" not in brief and "Secret" not in brief


def test_the_check_and_the_rubric_identify_a_grade_and_not_an_answer():
    settings = [{"check": "exact"}, {"check": "judge"}, {"check": "judge", "rubric": "x"}]
    assert len({PromptPipeline(each).grader.identity for each in settings}) == 3
    assert len({PromptPipeline(each).identity() for each in settings}) == 1


@pytest.mark.parametrize(
    ("check", "templates", "problem", "message"),
    [
        ("exact", {"user": "{{questoin}}"}, case(), "user.md has {{questoin}}.*Did you mean 'question'"),
        ("exact", {"user": "{{Expected}}"}, case(), "never shown"),
        ("exact", {"user": "{{question}}", "sytem": ""}, case(), "sytem.md would never be used"),
        ("exact", {"system": "{{question}}"}, case(), "needs a user.md"),
        ("exact", {"user": "{question}"}, case(), "no placeholder"),
        ("exact", {"user": "{{question}} {{Price ($)}}"}, case(**{"price ($)": "1"}), "would not be filled"),
        ("contains", {"user": "{{question}}"}, case(" "), "an empty `expected`"),
        ("number", {"user": "{{question}}"}, case("1,234"), "could be 1234 or 1.234"),
        ("number", {"user": "{{question}}"}, case("1 or 2"), "not one number"),
        ("regex", {"user": "{{question}}"}, case("("), "not a regular expression"),
        ("regex", {"user": "{{question}}"}, case("(a{9999}){9999}"), "limit of"),
        ("json", {"user": "{{question}}"}, case("{a}"), "not valid JSON"),
    ],
)
def test_what_could_not_run_is_reported_before_any_call(check, templates, problem, message):
    with pytest.raises(InputError, match=message):
        PromptPipeline({"check": check}).check(VersionSpec(templates), [case("1"), problem])


def test_guidance_needs_its_columns_only_in_its_own_category():
    pipeline, version = PromptPipeline({"check": "exact"}), VersionSpec({"user": "{{id}}"}, {"a": {"user": "{{hint}}"}})
    pipeline.check(version, [case(category="a", hint="x"), case(category="b")])
    with pytest.raises(InputError, match="guidance"):
        pipeline.check(version, [case(category="a")])
