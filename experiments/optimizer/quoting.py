"""Telling which problems a text quotes, word for word or nearly."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from experiments.optimizer.phrases import TOKEN
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text

SHARED_BY = 3  # What so many problems have is a setting or a form of words, and no one's own.
QUESTION_LENGTH = 12  # in bytes, since a Chinese sign says more than a letter
UNASKED_COLUMNS = ("id", "category", "expected")
# A near-copy has most of a question's pairs of words, and half of those that are its own. Or nearly all of its own.
MOST, HALF, NEARLY_ALL = 0.65, 0.5, 0.8
FEW, MANY = 2, 4
EXCERPT = 10  # So many of its own pairs in a row quote a question, however long it is.
KEYWORD_LENGTH = 4


class _Cell(NamedTuple):
    """A question as hashes, so that a large set fits in memory."""

    pairs: Sequence[int]
    keywords: Sequence[int]
    problem: ProblemSpec


class Questions:
    def __init__(self, problems: Sequence[ProblemSpec]) -> None:
        cells = [(text, problem) for problem in problems for text in _questions(problem)]
        uses = Counter(text for text, _ in cells)
        self._cells = [_cell(text, problem) for text, problem in cells if uses[text] < SHARED_BY]

    @cached_property
    def _uses(self) -> Counter[int]:
        return Counter(chain.from_iterable(chain(cell.pairs, cell.keywords) for cell in self._cells))

    def quoted(self, text: str) -> list[ProblemSpec]:
        words = _words(text)
        pairs, singles = _pairs(words), list(map(hash, words))
        held, found = {*pairs, *singles}, {}
        for cell in self._cells:
            shared, keywords = held.intersection(cell.pairs), held.intersection(cell.keywords)
            width = 3 * len(cell.pairs)
            if (
                _in_one_passage(self._is_copy, shared, cell.pairs, pairs, width)
                # Keywords are still there when the small words are dropped, or the order is changed.
                or _in_one_passage(self._has_its_own, keywords, cell.keywords, singles, width)
                or self._has_excerpt(shared, pairs)
            ):
                found[cell.problem.name] = cell.problem
        return list(found.values())

    def _own(self, parts: Iterable[int]) -> list[int]:
        return [part for part in parts if self._uses[part] < SHARED_BY]

    def _is_copy(self, shared: set[int], pairs: Sequence[int]) -> bool:
        if len(shared) < max(min(MANY, MOST * len(pairs)), FEW):
            return False
        if len(shared) == len(pairs):
            return True
        has_most = len(shared) >= MOST * len(pairs) and len(self._own(shared)) >= HALF * max(len(self._own(pairs)), 1)
        return has_most or self._has_its_own(shared, pairs)

    def _has_its_own(self, shared: set[int], parts: Sequence[int]) -> bool:
        return len(shared) >= MANY and len(self._own(shared)) >= max(NEARLY_ALL * len(self._own(parts)), MANY)

    def _has_excerpt(self, shared: set[int], written: list[int]) -> bool:
        if len(shared) < EXCERPT or len(self._own(shared)) < EXCERPT:
            return False
        runs = (set(run) for is_shared, run in groupby(written, shared.__contains__) if is_shared)
        return any(len(self._own(run)) >= EXCERPT for run in runs)


def _in_one_passage(
    is_enough: Callable[[set[int], Sequence[int]], bool],
    shared: set[int],
    parts: Sequence[int],
    written: list[int],
    width: int,
) -> bool:
    """A long prompt has common words all over it, so those that it shares with a question must stand together."""
    return is_enough(shared, parts) and any(
        is_enough(shared.intersection(written[start : start + width]), parts)
        for start, part in enumerate(written)
        if part in shared
    )


def _cell(question: str, problem: ProblemSpec) -> _Cell:
    """A question that is put in the words of its label isn't quoted by a list of the labels."""
    words, label = _words(question), _words(as_text(problem.data.get("expected")))
    pairs = set(_pairs(words)).difference(_pairs(label))
    keywords = [hash(word) for word in set(words).difference(label) if len(word) >= KEYWORD_LENGTH]
    return _Cell(array("q", pairs), array("q", keywords), problem)


def _words(text: str) -> list[str]:
    return TOKEN.findall(text.casefold())


def _pairs(words: list[str]) -> list[int]:
    return list(map(hash, pairwise(words)))


def _questions(problem: ProblemSpec) -> Iterator[str]:
    for column, value in problem.data.items():
        if column == "messages" and isinstance(value, list):
            value = [each.get("content") for each in value if isinstance(each, dict) and each.get("role") == "user"]
        if column not in UNASKED_COLUMNS:
            yield from (text for text in fields_of(value) if len(text.encode(errors="replace")) >= QUESTION_LENGTH)


def fields_of(value: object) -> Iterator[str]:
    """The texts in a value, however nested. A list is one text, since a single choice or turn is no one's own."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from chain.from_iterable(map(fields_of, value.values()))
    elif isinstance(value, list):
        yield " ".join(chain.from_iterable(map(fields_of, value)))
