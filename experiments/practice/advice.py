"""The kinds of advice that the practice model notices in a prompt. All other text has no effect on it."""

import re
from dataclasses import dataclass
from functools import lru_cache

# One wording of each kind, which the practice optimizer proposes.
CALLING = (
    "A witness is an ordinary call. Pass a list as one argument, in its brackets; "
    "never spread its items into separate arguments."
)
DISCRIMINATE = (
    "At least half of your witnesses should discriminate between two plausible interpretations of the docstring."
)
COMPACT = "Where the docstring is silent, prefer the more compact reading."
EMPTY_INPUT = "Make sure that your function handles empty input."
BARE_ANSWER = "Reply with the answer only."
CHECK_WORK = "Work through the question step by step, and check your answer before you give it."
FILLER = "Take your time and do your best work."

ANSWER = r"(?:answer|label|number|json|word|category)"
NEGATION = re.compile(r"\b(?:do not|don't|never|avoid)\s+(?:\w+\s+){0,2}$")


@dataclass(frozen=True)
class HeededAdvice:
    calling: bool
    discriminate: bool
    compact: bool
    verbose: bool
    empty_input: bool
    bare_answer: bool
    check_work: bool


@lru_cache(maxsize=256)
def advice_in(prompt: str) -> HeededAdvice:
    text = prompt.lower()

    def says(pattern: str) -> bool:
        found = re.finditer(pattern, text)
        return any(not NEGATION.search(text, max(0, match.start() - 40), match.start()) for match in found)

    return HeededAdvice(
        calling=says(r"\b(?:one|single|lone) (?:list )?argument|calling convention|separate arguments"),
        discriminate=says(r"discriminat|distinguish|plausible (?:interpretation|reading)"),
        compact=says(r"\b(?:compact|shorter|shortest)\b"),
        verbose=says(r"\b(?:verbose|longer|longest)\b"),
        empty_input=says(r"\bempty\b|\b(?:edge|corner) case"),
        bare_answer=says(rf"\b{ANSWER} (?:only|alone)|\b(?:only|just) (?:\w+ ){{0,3}}{ANSWER}|nothing else"),
        check_work=says(r"step[ -]by[ -]step|\b(?:check|verify) your\b|double-check"),
    )
