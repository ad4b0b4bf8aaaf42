"""The answerer and the judge of the prompt pipeline."""

import json
import re
from contextlib import suppress
from random import Random

from experiments.errors import InputError
from experiments.practice.advice import advice_in
from experiments.providers.base import Request, ToolCall
from experiments.providers.messages import read_tool_call

MOST_ERRORS = 0.5  # The error rate of the hardest case; each case has its own, from 0 up to this.
ERRORS_LEFT_BY_CHECKING = 0.4
CHATTER = 0.35
CHATTER_WHEN_TOLD = 0.02
JUDGE_ERRORS = 0.03
JUDGED = re.compile(r"<(answer-\w+)>(.*)</\1>", re.DOTALL)


def answer(request: Request, expected: str, rng: Random) -> str:
    advice = advice_in(f"{request.system}\n{request.user}")
    errors = Random(expected).random() * MOST_ERRORS * (ERRORS_LEFT_BY_CHECKING if advice.check_work else 1)
    text = _mistake(expected, rng) if not expected or rng.random() < errors else expected
    if rng.random() < (CHATTER_WHEN_TOLD if advice.bare_answer else CHATTER):
        return f"Happy to help! The answer is: {text}"
    return text


def tool_calls(answer: str) -> tuple[ToolCall, ...]:
    """An answer that is nothing but the JSON of a call, or of several, is made as those calls."""
    with suppress(ValueError, RecursionError, InputError):
        calls = json.loads(answer)
        return tuple(map(read_tool_call, calls if isinstance(calls, list) else [calls]))
    return ()


def grade(request: Request, expected: str, rng: Random) -> str:
    judged = JUDGED.search(request.user)
    expected, given = (" ".join(text.casefold().split()) for text in (expected, judged[2] if judged else ""))
    if (expected in given) != (rng.random() < JUDGE_ERRORS):
        return "The answer says what the expected answer says.\nGRADE: PASS"
    return "The answer doesn't say what the expected answer says.\nGRADE: FAIL"


def _mistake(expected: str, rng: Random) -> str:
    miscounted = re.sub(r"\d", lambda digit: str((int(digit[0]) + rng.randint(1, 9)) % 10), expected, count=1)
    return miscounted if miscounted != expected else "I am unsure."
