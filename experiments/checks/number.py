"""Which number an answer commits to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

from experiments.checks.base import Check, Context, Grade, passes_if, quoted, right_answers
from experiments.checks.numerals import (
    CURRENCY,
    Comma,
    Numeral,
    comma_in,
    numerals,
    numerals_in_words,
    open_comma,
    plain_notation,
)
from experiments.checks.statements import Statement, cue, readable, sentence_start, statements
from experiments.errors import InputError
from experiments.problems.rows import as_text

TOLERANCE = Fraction(1, 10**9)
CUES = cue("answer", r"####(?= *[-$]?[\d.,]+ *(?:\n|$))", "答案[是为：:]+")
LEAD_IN = re.compile(
    rf"(?:[\s*_`,:~≈({CURRENCY}]|about|approximately|roughly|exactly|therefore|thus|simply|just|USD|Rs\.?|\w ?=)*", re.I
)
OPERATOR = re.compile(r"[^\W\d]* ?(?:[-+×x*/÷·−]|\\div) *[$(]*\d")
SYMBOLIC = re.compile(r"\\(?:sqrt|pi|frac|dfrac|log|ln|sin|cos|tan|infty)(?![a-z])|[√π]")
ALTERNATIVE = re.compile(
    rf"[*_%]*(?: [^\W\d]+)?,? \(?(?:or|or maybe|or possibly|or perhaps|maybe|possibly|perhaps) [*_{CURRENCY}]*"
)
CITATION = re.compile(r"\[(\d{1,2})\]")
ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|, (?:because|since)\b.*")
BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
# After a preposition, or in the words that follow the result of a sum.
CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|per|over|within|every|on|from|of|at|during|across|with)(?: the| all)? $|= ?\S*\d[^=]*[a-z] $"
)
CLAUSE = re.compile(r"(?: (?!because|since|as\b)\w+){3}")
# A number that stands first and alone, and then why. "1." opens a list of steps.
EXPLAINED = re.compile(r"(?:[%*.]* *\n|(?<!^1)(?<!\*1)\**\.\** )[\s*#]*[^\W\d]")
RETRACTED = re.compile(r"\b(?:wait|actually|(?:that|this)(?:'s| is) (?:wrong|incorrect|not right))\b[^\d]*\d", re.I)
OFFER = re.compile(
    r"(?<=[.!\n])\s?(?:let me know|feel free|would you like|if you(?:'d| would| want| need))\b.*\s*\Z", re.I
)
ACCOUNTING = re.compile(rf"[{CURRENCY}]? ?\( ?[{CURRENCY}]?[\d.,]+ ?\)")


class NoNumber(Exception):
    """The answer commits to no number. The message says why."""


class Number(Check):
    meaning = "the number that it gives as its result is the expected number"
    reads_whole_column = True
    comma: Comma = "unknown"

    def study(self, values: Sequence[object]) -> None:
        texts: list[str] = []
        for value in values:
            with suppress(InputError):
                texts += map(plain_notation, right_answers(value))
        self.comma = comma_in(texts)

    def identity(self) -> object:
        return [super().identity(), self.comma == "decimal"]

    def read(self, value: object) -> list[Fraction]:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return [Fraction(str(value))]
        if isinstance(value, list) and value:
            return [number for item in value for number in self.read(item)]
        return [self._expected(text) for text in right_answers(value)]

    def _expected(self, written: str) -> Fraction:
        text = plain_notation(written).strip()
        if text.isdecimal() and len(text) < 100:
            return Fraction(text)
        found = numerals(text, self.comma) or numerals_in_words(text)
        if len(found) != 1 or SYMBOLIC.search(text):
            raise InputError(f"{written[:60]!r} is not one number.")
        if self.comma == "unknown" and (either := open_comma(text)):
            raise InputError(
                f"{written[:60]!r} could be {either.replace(',', '')} or {either.replace(',', '.')}, "
                "and the other cases don't show which. Write one."
            )
        return -found[0].value if ACCOUNTING.fullmatch(text) else found[0].value

    def compare(self, context: Context) -> Grade:
        try:
            given = _Reading(context, self.comma).result()
        except NoNumber as reason:
            return Grade(0.0, str(reason))
        is_right = any(
            given == wanted or (wanted.denominator > 1 and abs(given - wanted) <= abs(wanted) * TOLERANCE)
            for wanted in context.wanted
        )
        return passes_if(is_right, f"The answer's number is {Decimal(given.numerator) / given.denominator!s:.60}.")


class _Reading:
    def __init__(self, context: Context, comma: Comma) -> None:
        self.context, self.comma = context, comma
        self.text = OFFER.sub("", plain_notation(readable(context.answer.text))).strip()

    def result(self) -> Fraction:
        text, is_cut_off = self.text, self.context.answer.is_cut_off
        for statement in statements(text, CUES):
            if (stated := self._stated(statement)) and not (is_cut_off and not text[stated.end :].strip(",.")):
                return self._signed(stated, text[statement.start : statement.end])
        found = self._numerals(0, len(text)) or numerals_in_words(text)
        if found and not text[: found[0].start].strip("*") and EXPLAINED.match(text, found[0].end):
            return found[0].value
        if is_cut_off and not (found and found[0].end - found[0].start == len(text)):
            raise NoNumber("The answer was cut off before it gave a result.")
        if not found:
            raise NoNumber("The answer has no number.")
        return self._signed(self._concluding(found), text)

    def _numerals(self, start: int, end: int) -> list[Numeral]:
        return [Numeral(n.value, n.start + start, n.end + start) for n in numerals(self.text[start:end], self.comma)]

    def _stated(self, statement: Statement) -> Numeral | None:
        """The number that follows the cue at once, or that the sum which follows it comes to."""
        text, (start, end, _) = self.text, statement
        found = self._numerals(start, end) or [
            Numeral(n.value, n.start + start, n.end + start) for n in numerals_in_words(text[start:end])
        ]
        is_boxed = text[start - 1] in "{>"
        if is_boxed and (not found or SYMBOLIC.search(text, start, end)) and "=" not in text[start:end]:
            raise NoNumber(f"The answer is {quoted(text[start:end])}, which is not a plain number.")
        if not found or not (is_boxed or LEAD_IN.fullmatch(text, start, found[0].start)):
            return None
        first = found[0]
        if not statement.is_final and RETRACTED.search(text, first.end):
            return None
        if text[first.start - 1] == "\n" and re.match(r"[.)] +\S", text[first.end : first.end + 4]):
            return None  # The first of several numbered steps.
        if (
            not statement.is_final
            and ":" in text[start - 4 : start]
            and CLAUSE.match(text, first.end)
            and self._numerals(end, len(text))
        ):
            return None  # "Answer: 8 trays hold …" opens the working.
        if OPERATOR.match(text, first.end) or (is_boxed and len(found) > 1):
            equals = text.rfind("=", start, end)
            if is_boxed and equals < 0 and not text[first.end : found[-1].start].strip(" ,;-+×*").isalpha():
                raise NoNumber(f"The answer is {quoted(text[start:end])}, which is not one number.")
            if not is_boxed:
                return None  # Working, which may go on in later sentences.
            first = next((numeral for numeral in found if numeral.start > equals), first)
        return self._unhedged(first, found)

    def _concluding(self, found: list[Numeral]) -> Numeral:
        """Of the last sentence that has a number: the one in bold, or else the last that is more than an aside."""
        text = self.text
        cited = {citation.start(1) for citation in CITATION.finditer(text)}
        found = [numeral for numeral in found if numeral.start not in cited] or found
        start = sentence_start(text, found[-1].start)
        sentence = [numeral for numeral in found if numeral.start >= start]
        if len(sentence) == 1:
            return self._unhedged(sentence[0], sentence)
        bold = [span.span() for span in BOLD.finditer(text, start)]
        asides = [span.span() for span in ASIDE.finditer(text, start)]
        main = [n for n in sentence if not _inside(n, asides) and not text.endswith(" not ", 0, n.start)] or sentence
        marked = [n for n in main if _inside(n, bold)]
        chosen = [n for n in marked or main if not self._repeats_the_question(n)] or marked or main
        return self._unhedged(chosen[-1], sentence)

    def _repeats_the_question(self, numeral: Numeral) -> bool:
        """As "in 2 days" does, in an answer to how many loaves are baked in 2 days."""
        text, problem = self.text, self.context.problem
        noun = re.match(r"[ -][^\W\d]+", text[numeral.end : numeral.end + 30])
        if not noun or not CIRCUMSTANCE.search(text[sentence_start(text, numeral.start) : numeral.start]):
            return False
        phrase = re.compile(rf"(?<![\d.,]){re.escape(text[numeral.start : numeral.end] + noun[0])}")
        return any(phrase.search(as_text(value)) for name, value in problem.data.items() if name != "expected")

    def _unhedged(self, numeral: Numeral, sentence: list[Numeral]) -> Numeral:
        text = self.text
        if SYMBOLIC.search(text, max(numeral.start - 7, 0), numeral.end + 6):
            raise NoNumber("The answer's result is an expression, not a plain number.")
        if text.endswith(" not ", 0, numeral.start):
            raise NoNumber("The answer only says what the number is not.")
        for left, right in pairwise(sentence):
            if numeral in (left, right) and left.value != right.value:
                between = text[left.end : right.start]
                before = text[max(left.start - 12, 0) : left.start]
                is_range = (between == " and " and "between" in before.lower()) or (
                    between == " to " and "from" not in before.lower()
                )
                if is_range or (ALTERNATIVE.fullmatch(between) and not self._is_restated(left, right)):
                    raise NoNumber(f"The answer doesn't settle on one number: {quoted(text[left.start : right.end])}.")
        return numeral

    def _is_restated(self, left: Numeral, right: Numeral) -> bool:
        """As in "90 minutes, or 1.5 hours" and "0.25 or 25%"."""
        units = [re.match(r"%| (?!or\b)[^\W\d]+|", self.text[n.end : n.end + 30]) for n in (left, right)]
        first, second = (unit[0] if unit else "" for unit in units)
        return first != second and bool(first or (second == "%" and left.value * 100 == right.value))

    def _signed(self, numeral: Numeral, whole: str) -> Fraction:
        return -numeral.value if ACCOUNTING.fullmatch(whole.strip("*. ")) else numeral.value


def _inside(numeral: Numeral, spans: list[tuple[int, int]]) -> bool:
    return any(start <= numeral.start < end for start, end in spans)
