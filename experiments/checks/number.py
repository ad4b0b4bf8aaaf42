"""Which number an answer commits to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

from experiments.checks.base import Check, Context, Grade, passes_if, quoted, right_answers
from experiments.checks.expressions import evaluated, expressions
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
from experiments.checks.statements import (
    DISBELIEF,
    NOT,
    REJECTION,
    RETRACTION,
    Statement,
    cue,
    readable,
    sentence_start,
    statements,
)
from experiments.errors import InputError
from experiments.problems.rows import as_text

TOLERANCE = Fraction(1, 10**9)
HEADLINE = r"\A\W*(?:total|result)\W*:(?=[^\d\n]*[\d,.]+[^\d\n]*\n\n)"
CUES = cue("answer", r"####(?= *[-$]?[\d.,]+ *(?:\n|$))", HEADLINE, '"result":')
LEAD_IN = re.compile(
    rf"(?:[\s*_`,:~≈({CURRENCY}]|about|approximately|roughly|exactly|therefore|thus|simply|just|USD|Rs\.?|\w ?=)*", re.I
)
OPERATOR = re.compile(r"[^\W\d]* ?(?:[-+×x*/÷·−]|\\div) *[$(]*\d")
SPOKEN_MINUS = re.compile(r"(?:\bnegative|(?:^|(?<=\bis )|(?<=[=:] ))minus|(?:(?<=[={])|(?<== ))-) (?=\d)", re.I)
DOUBT = "maybe|possibly|perhaps|it (?:could|might) be"
ALTERNATIVE = re.compile(rf"[*_%$]*(?: [^\W\d]+)?,? \(?(?:or|o|ou|oder|или|(?:or )?(?:{DOUBT})) [*_{CURRENCY}]*")
# Either side of a number that is not given as the result: it is denied, doubted, a bound, or part of something else.
UNCOMMITTED_BEFORE = re.compile(
    rf"(?:(?:{NOT})(?: be)?|(?:more|less|fewer|greater) than|±|\w [<>≤≥]|\b[xyzn] ?[-+]|"
    rf"\d:(?! )|\d-\d\d-)[ *{CURRENCY}]*$|"
    rf"\b(?:{DISBELIEF}|I(?: can't| cannot|'m unable| am unable))[^,;:]*$",
    re.I,
)
UNCOMMITTED_AFTER = re.compile(rf"[*$]*(?:\?| {REJECTION})|[xyzni]\b|\^[a-z]| ?[-+/] ?[xyzn]\b|:\d")
DENIED = re.compile(rf"(?:{NOT}) ?[{CURRENCY}]?$")
ROUGHLY = re.compile(r"\b(?:range|somewhere|about|around|roughly|approximately|between)\b", re.I)
CITATION = re.compile(r"\[(\d{1,2})\]")
ASIDE = re.compile(
    r"\([^()]*\)|\[[^\[\]]*\]|(?:, (?:because|since|(?:as|or)(?![^\n]*=)|"
    r"given that|assuming|i\.e(?=\.)|up from|down from|twice|compared|(?:more|less) than)|"
    r", which is (?:\S+ (?:more|less|fewer|times)|double|twice|half))\b.*|"
    r"(?:\b(?:rather than|instead of|out of|if|when|using)|\b(?:by|from) [a-z]+ing)\b[^,=]*(?=,|$)",
    re.M,
)
CLAUSE_END = re.compile(r"\b(?:then|so|but|therefore|thus)\b|=")
BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
# After a preposition, or in the words that follow the result of a sum.
CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|per|over|within|every|on|from|of|at|during|across|with)(?: the| all)? $|= ?\S*\d[^=]*[a-z] $"
)
CLAUSE = re.compile(r"(?: (?!because|since|as\b)\w+){3}")
# A number that stands first and alone, and then why. "1." opens a list of steps.
EXPLAINED = re.compile(r"(?:[%*.]* *\n|(?<!^1)(?<!\*1)\**\.\** )[\s*#]*[^\W\d]")
AFTERWORD = re.compile(
    r"(?<=[.!\n])\s?(?:let me know|feel free|would you like|if you(?:'d| would| want| need))\b.*\s*\Z|"
    r"\n[*_(> ]*(?:(?:note|tip|confidence|check|verification)[*_]*:|P\.S\.).*\s*\Z",
    re.I,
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
        found = _numerals(text, self.comma) or numerals_in_words(text)
        if len(found) != 1 or not _is_committed(text, found[0]) or (value := _value(found[0])) is None:
            raise InputError(f"{written[:60]!r} is not one number.")
        if self.comma == "unknown" and (either := open_comma(text)):
            raise InputError(
                f"{written[:60]!r} could be {either.replace(',', '')} or {either.replace(',', '.')}, "
                "and the other cases don't show which. Write one."
            )
        return -value if ACCOUNTING.fullmatch(text) else value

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
        text = SPOKEN_MINUS.sub("-", plain_notation(readable(context.answer.text)))
        afterword = AFTERWORD.search(text)
        if afterword and not RETRACTION.search(afterword[0]) and re.search(r"\d", text[: afterword.start()]):
            text = text[: afterword.start()]
        self.text = text.strip()

    def result(self) -> Fraction:
        text, is_cut_off = self.text, self.context.answer.is_cut_off
        for statement in statements(text, CUES):
            if (stated := self._stated(statement)) and not (is_cut_off and not text[stated.end :].strip(",.")):
                return self._signed(stated, text[statement.start : statement.end])
        found = self._numerals(0, len(text)) or numerals_in_words(text)
        if found and self._opens(found[0]):
            return self._signed(found[0], text)
        if is_cut_off and not (found and found[0].end - found[0].start == len(text)):
            raise NoNumber("The answer was cut off before it gave a result.")
        if not found:
            raise NoNumber("The answer has no number.")
        return self._signed(self._concluding(found), text)

    def _numerals(self, start: int, end: int) -> list[Numeral]:
        return [Numeral(n.value, n.start + start, n.end + start) for n in _numerals(self.text[start:end], self.comma)]

    def _opens(self, first: Numeral) -> bool:
        text = self.text
        is_first = not text[: first.start].strip("*")
        return is_first and bool(EXPLAINED.match(text, first.end)) and not self._is_retracted(first)

    def _is_retracted(self, numeral: Numeral) -> bool:
        retraction = RETRACTION.search(self.text, numeral.end)
        return bool(retraction and self._numerals(retraction.end(), len(self.text)))

    def _stated(self, statement: Statement) -> Numeral | None:
        """The number that follows the cue at once, or that the sum which follows it comes to."""
        text, (start, end, _) = self.text, statement
        found = self._numerals(start, end) or [
            Numeral(n.value, n.start + start, n.end + start) for n in numerals_in_words(text[start:end])
        ]
        is_boxed = text[start - 1] in "{>"
        if is_boxed and not found:
            raise NoNumber(f"The answer is {quoted(text[start:end])}, which is not a plain number.")
        if not found or not (is_boxed or LEAD_IN.fullmatch(text, start, found[0].start)):
            return None
        first = found[0]
        if self._is_retracted(first):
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
        main = [n for n in sentence if not _inside(n, asides) and not DENIED.search(text, start, n.start)] or sentence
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
        if not _is_committed(text, numeral):
            raise NoNumber(f"The answer mentions {quoted(text[numeral.start : numeral.end])}, but not as its result.")
        for left, right in pairwise(sentence):
            if numeral in (left, right) and left.value != right.value:
                between = text[left.end : right.start]
                before = text[max(left.start - 20, 0) : left.start]
                is_range = (between == " to " and "from" not in before.lower()) or (
                    between in (" to ", " and ", "-", "–") and ROUGHLY.search(before)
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
        if (value := _value(numeral)) is None:
            raise NoNumber(f"The answer is {quoted(str(numeral.value))}, which can't be worked out as a number.")
        return -value if ACCOUNTING.fullmatch(whole.strip("*. ")) else value


def _numerals(text: str, comma: Comma) -> list[Numeral]:
    spans = list(expressions(text))
    plain = [numeral for numeral in numerals(text, comma) if not any(a < numeral.end <= b for a, b in spans)]
    return sorted([*plain, *(Numeral(text[a:b], a, b) for a, b in spans)], key=lambda numeral: numeral.start)


def _is_committed(text: str, numeral: Numeral) -> bool:
    lead = CLAUSE_END.split(text[sentence_start(text, numeral.start) : numeral.start])[-1]
    return not (UNCOMMITTED_BEFORE.search(lead) or UNCOMMITTED_AFTER.match(text, numeral.end))


def _value(numeral: Numeral) -> Fraction | None:
    return evaluated(numeral.value) if isinstance(numeral.value, str) else numeral.value


def _inside(numeral: Numeral, spans: list[tuple[int, int]]) -> bool:
    return any(start <= numeral.start < end for start, end in spans)
