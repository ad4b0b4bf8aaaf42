"""Telling whether something that a person or a model wrote gives a held-out problem away."""

import re
from collections.abc import Sequence

from experiments.optimizer.answers import Answers, Text, question_of, tokens_of
from experiments.pipelines.base import Pipeline
from experiments.problems.problem import ProblemSpec

NUMBER = re.compile(r"[\d.]+")


class HeldOut:
    def __init__(self, pipeline: Pipeline, problems: Sequence[ProblemSpec]) -> None:
        held_out = [problem for problem in problems if problem.split != "train"]
        self._names = [_name_tokens(problem.name) for problem in held_out]
        self._questions = [question for problem in held_out if (question := question_of(problem))]
        self._answers = Answers(pipeline, problems)

    def is_named_in(self, text: str) -> bool:
        words = Text(text.replace("_", " ").replace("-", " "))
        return any(map(words.holds, self._names))

    def is_given_away_by(self, text: str) -> bool:
        """Also true of a training problem's answer, which may be just as hidden."""
        return any(map(Text(text).holds, self._questions)) or any(self._answers.given_away(text))


def _name_tokens(name: str) -> Sequence[str]:
    """People write `is_prime` as "is prime" too."""
    return tokens_of(name.replace("_", " ").replace("-", " "))
