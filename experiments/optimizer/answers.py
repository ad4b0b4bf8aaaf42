"""Telling whether a text gives away the answer to a benchmark problem."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from experiments.optimizer.phrases import Phrases, flatten
from experiments.pipelines.base import Pipeline
from experiments.problems.problem import ProblemSpec

# Answers as short as "yes", "Paris" or "none of the above" turn up in honest advice. Calls and codes don't.
TELLING_LENGTH = 20
TELLING_CODE_LENGTH = 8
CODE = re.compile(r"\w\(|==|[1-9]\d{4}[1-9]")
# A name such as "card_payment_not_recognised", or an answer that several problems share, is one of a set of labels.
LABEL = re.compile(r"[^\W\d]+(?:[./-][^\W\d]+)*")
LABEL_USES = 3
# A short answer or a label gives a problem away only this close to its question.
NEARBY = 120
QUESTION_LENGTH = 12
UNASKED_COLUMNS = ("id", "category", "expected")


class Answers:
    def __init__(self, pipeline: Pipeline, problems: Sequence[ProblemSpec]) -> None:
        self._pipeline = pipeline
        answers = [(answer.strip(), problem) for problem in problems for answer in pipeline.answers(problem)]
        uses = Counter(answer.casefold() for answer, _ in answers)
        self._telling = Phrases(
            (answer, problem) for answer, problem in answers if uses[answer.casefold()] < LABEL_USES and _tells(answer)
        )
        self._questions = Phrases(_questions(problems))

    def given_away(self, text: str, known: str = "") -> Iterator[ProblemSpec]:
        """The problems whose answer `text` holds, unless `known` already did."""
        new, old = flatten(text), flatten(known)
        yield from (problem for answer, problem in self._telling.found_in(new) if answer not in old)
        for question, problem in self._questions.found_in(new):
            before, _, after = new.partition(question)
            around = f"{before[-NEARBY:]} | {after[:NEARBY]} "
            if question not in old and any(flatten(answer) in around for answer in self._pipeline.answers(problem)):
                yield problem

    def quoted(self, text: str) -> Iterator[ProblemSpec]:
        """The problems whose question `text` holds."""
        return (problem for _, problem in self._questions.found_in(flatten(text)))


def _tells(answer: str) -> bool:
    if LABEL.fullmatch(answer):
        return False
    return len(answer) >= (TELLING_CODE_LENGTH if CODE.search(answer) else TELLING_LENGTH)


def _questions(problems: Sequence[ProblemSpec]) -> Iterator[tuple[str, ProblemSpec]]:
    """The texts that are a problem's own. Those that many share are settings, such as a language."""
    cells = [
        (value, problem)
        for problem in problems
        for column, value in problem.data.items()
        if isinstance(value, str) and len(value) >= QUESTION_LENGTH and column not in UNASKED_COLUMNS
    ]
    uses = Counter(value for value, _ in cells)
    return ((value, problem) for value, problem in cells if uses[value] < LABEL_USES)


# Cases are often numbered, but neither "at most 50 words" nor a list's "2." names one.
UNITS = "word|sentence|line|character|token|example|round|witness|seed|trial|digit|step|problem|case"
QUANTITY = re.compile(rf"\b\d+(?= ?%| (?:{UNITS})(?:e?s)?\b)|^[+-]?\d\d?[.)] ", re.MULTILINE)


class LeakFilter:
    """What people and models wrote is free text, so it is screened before the optimizer reads it."""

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
