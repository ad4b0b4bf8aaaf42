"""Which check fits a set's expected answers, and what a check makes of some replies."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any, NamedTuple, NoReturn

from experiments.checks.base import right_answers
from experiments.checks.grader import Grader
from experiments.errors import InputError
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text
from experiments.providers.messages import read_tool_call

SAMPLE = 2000
MOST_LABELS = 150
SHORT_WORDS = 5


class FittingCheck(NamedTuple):
    check: str
    why: str


def suggest_check(problems: Sequence[ProblemSpec]) -> FittingCheck:
    cases = [problem for problem in problems if as_text(problem.data.get("expected")).strip()]
    cases = cases[:: len(cases) // SAMPLE + 1]
    texts = [as_text(problem.data["expected"]).strip() for problem in cases]
    if not texts:
        return FittingCheck("judge", "No case has an expected answer, so write a rubric for a judge to grade by.")
    if all(text[0] in "{[" for text in texts):
        if all('"arguments"' in text for text in texts) and _fits("tool-call", cases):
            return FittingCheck("tool-call", "The expected answers are calls of tools.")
        if _fits("json-fields", cases):
            return FittingCheck("json-fields", "The expected answers are JSON objects, so each field can earn credit.")
    words = median(len(text.split()) for text in texts)
    if all(re.fullmatch(r"[^\w{\[]*\d[\d\W]*(?: ?[^\W\d]+)?", text) for text in texts) and _fits("number", cases):
        return FittingCheck("number", "Every expected answer is a number.")
    distinct = len({text.casefold() for text in texts})
    if words <= SHORT_WORDS and (
        distinct <= min(MOST_LABELS, len(texts) / 2) or all(len(t.strip("()")) == 1 for t in texts)
    ):
        return FittingCheck("label", f"The expected answers are {distinct:,} labels that recur.")
    if words <= SHORT_WORDS:
        return FittingCheck("contains", "The expected answers are short, and mostly differ from case to case.")
    return FittingCheck("judge", "The expected answers are long, so a right reply would seldom use the same words.")


def preview(settings: Mapping[str, Any], problems: Sequence[ProblemSpec], reply: str = "") -> list[dict[str, Any]]:
    """The grades of `reply` and of a few made-up replies, on the first case. A judge isn't asked, so it has none."""
    grader, case = Grader(settings), problems[0]
    grader.check(problems)
    if grader.judges:
        return []
    right = _an_answer(case)
    wrong = next((text for problem in problems if (text := _an_answer(problem)) != right), "I don't know.")
    replies = [reply, right, f"The answer is {right}.", f"It is either {wrong} or {right}.", wrong]

    async def grade(text: str) -> dict[str, Any]:
        trace: dict[str, Any] = {"answer": text}
        if settings["check"] == "tool-call":  # A reply stands for the calls that it spells out.
            trace["tool_calls"] = _calls_in(text)
        await grader.grade(case, trace, {}, _never_asked)
        return {**trace["grades"][0], "reply": text}

    return [asyncio.run(grade(text)) for text in dict.fromkeys(replies) if text.strip()]


def _an_answer(problem: ProblemSpec) -> str:
    value = problem.data.get("expected")
    is_structure = isinstance(value, list) and not all(isinstance(item, str) for item in value)
    return json.dumps(value) if is_structure or value == [] else right_answers(value)[0]


def _calls_in(text: str) -> list[dict[str, Any]]:
    try:
        written = json.loads(text)
        return [asdict(read_tool_call(call)) for call in (written if isinstance(written, list) else [written])]
    except (ValueError, RecursionError, InputError):
        return []


def _fits(check: str, cases: Sequence[ProblemSpec]) -> bool:
    try:
        Grader({"check": check}).check(cases)
    except InputError:
        return False
    return True


async def _never_asked(*_: object) -> NoReturn:
    raise AssertionError("A preview calls no model.")
