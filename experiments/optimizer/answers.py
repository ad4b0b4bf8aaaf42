"""Telling whether a text, or a category, gives away the answer to a benchmark problem."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from experiments.optimizer import changes
from experiments.optimizer.phrases import Phrases, flatten
from experiments.optimizer.quoting import SHARED_BY, Questions, fields_of
from experiments.pipelines.base import Pipeline
from experiments.pipelines.prompts import VersionSpec
from experiments.problems.placeholders import input_columns, used_columns
from experiments.problems.problem import ProblemSpec

# Answers as short as "yes", "Paris" or "none of the above" turn up in honest advice. Calls and codes don't.
TELLING_LENGTH = 20
TELLING_CODE_LENGTH = 8
CODE = re.compile(r"\w\(|==|[1-9]\d{4}[1-9]")
# A name such as "card_payment_not_recognised", or an answer that several problems share, is one of a set of labels.
LABEL = re.compile(r"[^\W\d]+(?:[./-][^\W\d]+)*")
SURE = 0.85  # A category tells the answer if this share of its problems have one that is rare elsewhere.
TOLD_BY_A_COLUMN = 0.3  # of the problems. A few small groups share an answer by chance.
SERIAL_NUMBER = re.compile(r"(?<=\D)\d+")


class Answers:
    def __init__(self, pipeline: Pipeline, problems: Sequence[ProblemSpec]) -> None:
        self._problems = problems
        self._answers = [(answer.strip(), problem) for problem in problems for answer in pipeline.answers(problem)]
        uses = Counter(answer.casefold() for answer, _ in self._answers)
        self._telling = Phrases(
            (answer, problem)
            for answer, problem in self._answers
            if uses[answer.casefold()] < SHARED_BY and _tells(answer)
        )
        self._questions = Questions(problems)
        self._quoted: dict[str, list[ProblemSpec]] = {}

    def given_away(self, text: str, known: str = "") -> Iterator[ProblemSpec]:
        """The problems whose answer `text` holds and no honest advice would, unless `known` already held it."""
        old = flatten(known)
        return (problem for answer, problem in self._telling.found_in(flatten(text)) if answer not in old)

    def quoted(self, text: str) -> list[ProblemSpec]:
        """The problems whose question `text` holds, or nearly."""
        if text not in self._quoted:
            self._quoted[text] = self._questions.quoted(text)
        return self._quoted[text]

    def newly_quoted(self, parent: VersionSpec, candidate: VersionSpec) -> list[ProblemSpec]:
        known = {problem.name for problem in self.quoted(changes.all_text(parent))}
        return [problem for problem in self.quoted(changes.all_text(candidate)) if problem.name not in known]

    @cached_property
    def telling_categories(self) -> set[str]:
        """Guidance for one of these would be told the answer, which an application can't know when it calls."""
        return self._telling_groups({problem.name: problem.category for problem in self._problems})

    def is_told_by(self, placeholder: str) -> bool:
        """Its column is the answer under another name, or a code for it, or that with a number, as in "fraud-12"."""
        template = "{{" + placeholder + "}}"
        values = {each.name: "".join(used_columns(template, input_columns(each)).values()) for each in self._problems}
        for groups in (values, {name: SERIAL_NUMBER.sub("", value) for name, value in values.items()}):
            telling = self._telling_groups(groups)
            if sum(group in telling for group in groups.values()) > TOLD_BY_A_COLUMN * len(groups):
                return True
        return False

    def _telling_groups(self, groups: Mapping[str, str]) -> set[str]:
        """`groups` gives each problem's, by its name."""
        sizes = Counter(groups.values())
        holders: dict[str, Counter[str]] = defaultdict(Counter)
        # One field of a structured answer may be the class, and so may the opening of a longer one.
        fields = [(text, each) for each in self._problems for text in fields_of(each.data.get("expected")) if text]
        named = [(groups[p.name], p) for text, p in fields if flatten(text).startswith(flatten(groups[p.name]))]
        for answer, name in {(flatten(answer), each.name) for answer, each in [*self._answers, *fields, *named]}:
            holders[answer][groups[name]] += 1
        return {
            group
            for answer, counts in holders.items()
            for total in [counts.total()]
            for group, count in counts.items()
            if _is_usual(count, sizes[group], is_its_name=answer == flatten(group))
            and total - count < (len(self._problems) - sizes[group]) / 2
        }

    @cached_property
    def leak_filter(self) -> "LeakFilter":
        return LeakFilter(self._problems, self)


def _is_usual(count: int, size: int, *, is_its_name: bool) -> bool:
    """A category that is named after an answer is the label, even where some labels have since been corrected."""
    return count > size / 2 if is_its_name else count >= max(SURE * size, SHARED_BY)


def _tells(answer: str) -> bool:
    if LABEL.fullmatch(answer):
        return False
    return len(answer) >= (TELLING_CODE_LENGTH if CODE.search(answer) else TELLING_LENGTH)


# Cases are often numbered, but neither "at most 50 words" nor a list's "2." names one.
UNITS = "word|sentence|line|character|token|example|round|witness|seed|trial|digit|step|problem|case"
QUANTITY = re.compile(rf"\b\d+(?= ?%| (?:{UNITS})(?:e?s)?\b)|^[+-]?\d\d?[.)] ", re.MULTILINE)


class LeakFilter:
    """What people and models wrote is free text, so it is screened before the optimizer reads it."""

    def __init__(self, problems: Sequence[ProblemSpec], answers: Answers) -> None:
        self._held_out = Phrases((problem.name, problem) for problem in problems if problem.split != "train")
        self._answers = answers
        self._allowed: dict[str, bool] = {}  # A search screens the same attempts for many briefings.

    def allows(self, text: str) -> bool:
        """False if it names or quotes a held-out problem, or holds any problem's answer."""
        if text not in self._allowed:
            self._allowed[text] = not (
                any(self._held_out.found_in(flatten(QUANTITY.sub("", text))))
                or any(problem.split != "train" for problem in self._answers.quoted(text))
                or any(self._answers.given_away(text))
            )
        return self._allowed[text]
