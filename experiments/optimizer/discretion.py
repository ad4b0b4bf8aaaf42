"""What people and models wrote is free text, so it is screened before the optimizer reads it."""

import re
from collections.abc import Sequence

from experiments.optimizer.answers import Answers
from experiments.optimizer.phrases import Phrases, flatten
from experiments.problems.problem import ProblemSpec

# Cases are often numbered, but neither "at most 50 words" nor a list's "2." names one.
UNITS = "word|sentence|line|character|token|example|round|witness|seed|trial|digit|step|problem|case"
QUANTITY = re.compile(rf"\b\d+(?= ?%| (?:{UNITS})(?:e?s)?\b)|^[+-]?\d\d?[.)] ", re.MULTILINE)


class Discretion:
    def __init__(self, problems: Sequence[ProblemSpec], answers: Answers) -> None:
        self._held_out = Phrases((problem.name, problem) for problem in problems if problem.split != "train")
        self._answers = answers

    def allows(self, text: str) -> bool:
        """False if it names or quotes a held-out problem, or holds any problem's answer."""
        return not (
            any(self._held_out.found_in(flatten(QUANTITY.sub("", text))))
            or any(problem.split != "train" for problem in self._answers.quoted(text))
            or any(self._answers.given_away(text))
        )
