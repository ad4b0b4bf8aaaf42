"""Telling which problems a text quotes, word for word or nearly."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise

from experiments.optimizer.phrases import TOKEN
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text

SHARED_BY = 3  # What so many problems have is a setting or a form of words, and no one's own.
QUESTION_LENGTH = 12
UNASKED_COLUMNS = ("id", "category", "expected")
# A near-copy has most of a question's pairs of words, and half of those that are its own. Or nearly all of its own.
MOST, HALF, NEARLY_ALL = 0.65, 0.5, 0.8
FEW, MANY = 2, 4


class Questions:
    def __init__(self, problems: Sequence[ProblemSpec]) -> None:
        cells = [(text, problem) for problem in problems for text in _questions(problem)]
        uses = Counter(text for text, _ in cells)
        # A question that is put in the words of its label isn't quoted by a list of the labels.
        self._cells = [
            (array("q", set(_pairs(text)).difference(_pairs(as_text(problem.data.get("expected"))))), problem)
            for text, problem in cells
            if uses[text] < SHARED_BY
        ]

    @cached_property
    def _uses(self) -> Counter[int]:
        return Counter(chain.from_iterable(pairs for pairs, _ in self._cells))

    def quoted(self, text: str) -> list[ProblemSpec]:
        written = _pairs(text)
        held, found = set(written), {}
        for pairs, problem in self._cells:
            shared = held.intersection(pairs)
            # In one passage, since a long prompt has common pairs of words all over it.
            if self._is_copy(shared, pairs) and any(
                self._is_copy(shared.intersection(written[start : start + 3 * len(pairs)]), pairs)
                for start, pair in enumerate(written)
                if pair in shared
            ):
                found[problem.name] = problem
        return list(found.values())

    def _is_copy(self, shared: set[int], pairs: Sequence[int]) -> bool:
        if len(shared) < max(min(MANY, MOST * len(pairs)), FEW):
            return False
        if len(shared) == len(pairs):
            return True
        own = [pair in shared for pair in pairs if self._uses[pair] < SHARED_BY]
        own_share = sum(own) / max(len(own), 1)
        return (len(shared) >= MOST * len(pairs) and own_share >= HALF) or (
            own_share >= NEARLY_ALL and sum(own) >= MANY
        )


def _pairs(text: str) -> list[int]:
    """Each two words in a row, as a hash, so that a large set fits in memory."""
    return list(map(hash, pairwise(TOKEN.findall(text.casefold()))))


def _questions(problem: ProblemSpec) -> Iterator[str]:
    for column, value in problem.data.items():
        if column == "messages" and isinstance(value, list):
            asked = (each.get("content") for each in value if isinstance(each, dict) and each.get("role") == "user")
            value = " ".join(map(as_text, asked))
        if isinstance(value, str) and len(value) >= QUESTION_LENGTH and column not in UNASKED_COLUMNS:
            yield value
