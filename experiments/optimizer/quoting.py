"""Telling which problems a text quotes, word for word or nearly."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, pairwise
from string import ascii_lowercase
from typing import NamedTuple

from experiments.optimizer.phrases import TOKEN, Phrases, flatten
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text

SHARED_BY = 3  # What so many problems have is a setting or a form of words, and no one's own.
QUESTION_LENGTH = 12  # in bytes, since a Chinese sign says more than a letter
UNASKED_COLUMNS = ("id", "category", "expected")
# A near-copy has most of a question's pairs of words, and half of those that are its own. Or nearly all of its own.
MOST, HALF, NEARLY_ALL = 0.65, 0.5, 0.8
FEW, MANY = 2, 4
EXCERPT = 10  # So many of its own pairs in a row quote a question, however long it is.
KEYWORD_LENGTH, LONGEST_WORD = 4, 30
ANSWERED_WITHIN = 2  # words or signs between, as in "->"
SERIAL_NAME = re.compile(r"\D+\d+")  # such as "T0042"


class _Cell(NamedTuple):
    """A question as hashes, so that a large set fits in memory."""

    pairs: Sequence[int]
    keywords: Sequence[int]
    length: int
    problem: ProblemSpec


class _Text:
    def __init__(self, words: list[str]) -> None:
        self.pairs, self.singles = _pairs(words), list(map(hash, words))
        self.held = {*self.pairs, *self.singles}

    def closest_passage(self, cell: _Cell) -> tuple[float, range]:
        """The share of the question's pairs that it has, and where it is."""
        pairs = set(cell.pairs)
        starts = [start for start, pair in enumerate(self.pairs) if pair in pairs] or [0]
        count, start = max((len(pairs.intersection(self.pairs[at : at + cell.length])), -at) for at in starts)
        return count / max(len(pairs), 1), range(-start, min(cell.length - start, len(self.pairs)))

    def strike_out(self, cell: _Cell, passage: range) -> None:
        pairs = set(cell.pairs)
        for at in passage:
            if self.pairs[at] in pairs:
                self.pairs[at] = self.singles[at] = self.singles[at + 1] = 0


class Questions:
    def __init__(self, problems: Sequence[ProblemSpec]) -> None:
        cells = [(text, problem) for problem in problems for text in _questions(problem)]
        uses = Counter(text for text, _ in cells)
        self._cells, short = list[_Cell](), []
        for text, problem in (cell for cell in cells if uses[cell[0]] < SHARED_BY):
            if len(text.encode(errors="replace")) >= QUESTION_LENGTH and len(words := _words(text)) > FEW:
                self._cells.append(_cell(words, problem))
            else:
                short.append((text, problem))
        has_long = {cell.problem.name for cell in self._cells}
        # What stands for a case but is too short to tell by itself. One word beside a question is only a setting.
        self._short = Phrases(
            [(text, problem) for text, problem in short if problem.name not in has_long or len(_words(text)) > 1]
            + [(problem.name, problem) for problem in problems if SERIAL_NAME.fullmatch(problem.name)]
        )
        self._vocabulary = set(chain.from_iterable(cell.keywords for cell in self._cells))
        self._spellings: dict[str, str] = {}

    @cached_property
    def _uses(self) -> Counter[int]:
        return Counter(chain.from_iterable(chain(cell.pairs, cell.keywords) for cell in self._cells))

    def quoted(self, text: str) -> list[ProblemSpec]:
        found = [*self._copied(_Text(list(map(self._respelled, _words(text))))), *self._answered(text)]
        return list({problem.name: problem for problem in found}.values())

    def _copied(self, text: _Text) -> Iterator[ProblemSpec]:
        """Where questions follow a pattern, a copy of one is near to many. It quotes those that it is nearest to."""
        near = [(*text.closest_passage(cell), cell) for cell in self._cells if self._is_in(cell, text)]
        for _, equals in groupby(sorted(near, key=lambda each: -each[0]), lambda each: each[0]):
            for _, passage, cell in [each for each in equals if self._is_in(each[2], text)]:
                text.strike_out(cell, passage)
                yield cell.problem

    def _answered(self, text: str) -> Iterator[ProblemSpec]:
        """The short questions that the text follows with their own answers."""
        flat = flatten(text)
        for question, problem in self._short.found_in(flat):
            answer = flatten(as_text(problem.data.get("expected")))
            answered = rf"{re.escape(question.rstrip())}(?: \S+){{0,{ANSWERED_WITHIN}}}{re.escape(answer)}"
            if answer.strip() and question not in answer and re.search(answered, flat):
                yield problem

    def _respelled(self, word: str) -> str:
        """A word that no question has is taken for one that differs from it by a slip of the finger."""
        if word not in self._spellings:
            is_unknown = (
                word.isalpha() and KEYWORD_LENGTH <= len(word) <= LONGEST_WORD and hash(word) not in self._vocabulary
            )
            known = (other for other in (_slips(word) if is_unknown else ()) if hash(other) in self._vocabulary)
            self._spellings[word] = next(known, word)
        return self._spellings[word]

    def _is_in(self, cell: _Cell, text: _Text) -> bool:
        shared, keywords = text.held.intersection(cell.pairs), text.held.intersection(cell.keywords)
        width = 3 * len(cell.pairs)
        return (len(shared) >= FEW or len(keywords) >= MANY) and (
            _in_one_passage(self._is_copy, shared, cell.pairs, text.pairs, width)
            # Keywords are still there when the small words are dropped, or the order is changed.
            or _in_one_passage(self._has_its_own, keywords, cell.keywords, text.singles, width)
            or self._has_excerpt(shared, text.pairs)
        )

    def _own(self, parts: Iterable[int]) -> list[int]:
        return [part for part in parts if self._uses[part] < SHARED_BY]

    def _is_copy(self, shared: set[int], pairs: Sequence[int]) -> bool:
        if len(shared) < max(min(MANY, MOST * len(pairs)), FEW):
            return False
        if len(shared) == len(pairs):
            return True
        own = self._own(pairs) or sorted(pairs, key=self._uses.__getitem__)[:MANY]
        has_most = len(shared) >= MOST * len(pairs) and len(shared.intersection(own)) >= HALF * len(own)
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


def _cell(words: list[str], problem: ProblemSpec) -> _Cell:
    """A question that is put in the words of its label isn't quoted by a list of the labels."""
    label = _words(as_text(problem.data.get("expected")))
    pairs = set(_pairs(words)).difference(_pairs(label))
    keywords = [hash(word) for word in set(words).difference(label) if len(word) >= KEYWORD_LENGTH]
    return _Cell(array("q", pairs), array("q", keywords), len(words) - 1, problem)


def _slips(word: str) -> Iterator[str]:
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        yield from (head + letter + rest for letter in ascii_lowercase for rest in (tail, tail[1:]))


def _words(text: str) -> list[str]:
    return TOKEN.findall(text.casefold())


def _pairs(words: list[str]) -> list[int]:
    return list(map(hash, pairwise(words)))


def _questions(problem: ProblemSpec) -> Iterator[str]:
    for column, value in problem.data.items():
        if column == "messages" and isinstance(value, list):
            value = [each.get("content") for each in value if isinstance(each, dict) and each.get("role") == "user"]
        if column not in UNASKED_COLUMNS:
            yield from filter(None, fields_of(value))


def fields_of(value: object) -> Iterator[str]:
    """The texts in a value, however nested. A list is one text, since a single choice or turn is no one's own."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from chain.from_iterable(map(fields_of, value.values()))
    elif isinstance(value, list):
        yield " ".join(chain.from_iterable(map(fields_of, value)))
