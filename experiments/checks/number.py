"""Which number an answer commits to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from experiments.checks.base import PASS, Check, Context, Grade, Uncommitted, quoted, right_answers
from experiments.checks.numerals import (
    CURRENCY,
    Comma,
    Numeral,
    comma_in,
    numerals,
    open_comma,
    plain_notation,
    value_of,
)
from experiments.checks.stance import Lead, is_denied, is_doubted, is_offered, outside
from experiments.checks.statements import (
    CITATION,
    Statement,
    cues,
    next_sentence_end,
    readable,
    sentence_end,
    sentence_start,
    statements,
    unretracted,
    without_afterword,
)
from experiments.checks.text import has_words
from experiments.errors import InputError

TOLERANCE = Fraction(1, 10**9)
DIGIT = re.compile(r"\d")
PERCENT = re.compile(r"[ *$]*(?:[%％]|per ?cent\b)", re.I)
ACCOUNTING = re.compile(rf"[{CURRENCY}]? ?(?:\( ?[{CURRENCY}]?[\d.,]+ ?\)|[\d.,]+-)")
SPOKEN_MINUS = re.compile(  # Not the minus of a subtraction, nor the dash of a list.
    r"(?:negative|Negative|Minus(?<=^.{5})|minus(?<=^.{5})|minus(?<=(?:is|.[=:]) .{5})|-(?<=[={].)|-(?<== .)) (?=\d)"
)

# A stated result.
CUES = cues("answer", {"####": r"(?= *[-$]?[\d.,]+ *(?:\n|$))", '"result":': ""})
LEAD_IN = re.compile(
    rf"(?:[\s*_`,:~≈({CURRENCY}]|about|approximately|roughly|exactly|therefore|thus|simply|just|USD|Rs\.?|\w ?=)*", re.I
)
OPERATOR = re.compile(r"(?: ?[^\W\d]+)? ?(?:[-+×x*/÷·−]|\\div) *[$(]*\d")
CLAUSE = re.compile(r"(?: (?!because|since|as\b)\w+){3}")

# A result that comes first, and is then explained. "1." opens a list of steps.
WORKING = re.compile(r"=|\b(?:let's|let me|I'll|I will|we need|first|to find)\b", re.I)
HEADLINE_LEAD = re.compile(r"[*_`]*(?:(?:total|result)\W*:[\s*]*)?", re.I)
HEADLINE_END = re.compile(r"(?:[%*_`.]* *\n|(?<!^1)(?<!\*1)\**\.\** )[\s*#]*(?:[^\W\d]|- )")
EXPLANATION = re.compile(
    r"\W*(?:here(?:'s| is) (?:why|how|the \w+)|explanation|breakdown|reasoning|working)\b[^\n:.]{0,30}[:\n]", re.I
)
BOLD = re.compile(rf"\*\*[-{CURRENCY}]*\d[^*\n:]*\*\*")

# What a sentence says beside its result.
ASIDE = re.compile(
    r"\([^()]*\)|\[[^\[\]]*\]|"
    r"(?:, (?:because|since|(?:as|or)(?![^\n]*=)|given that|assuming|including|i\.e(?=\.)|up from|down from|twice|"
    r"compared|which is (?:\S+ (?:more|less|fewer|times)|double|twice|half))| because| since| [—–] that's)\b.*|"
    r"\b(?:out of|if|when|using|(?:by|from|after|before) [a-z]+ing)\b[^,=]*(?=,|$)|"
    r"\bthe (?:[a-z]+ )?\d+ [a-z]|"  # Known already, as in "the remaining 9 eggs".
    r"\b\d+(?:, \d+){0,20},? and \d+\b",
    re.M,
)
NOUN = re.compile(r"[ -][^\W\d]+")
NAME = Lead(r"(?-i:[A-Z])\w+ |#")
EQUALS = Lead(r"=[ *$]*")

# A number that is only a bound, or a part of something else.
PART_BEFORE = Lead(
    r"(?:[±<≤≥]|(?:\w |\b[xyzn])>|\b[xyzn] ?[-+]|(?:^|\bis |[.:] )(?:over|under|above|below|before))[ *$]*"
)
PART_AFTER = re.compile(r"[xyzni]\b|\^[a-z]| ?[-+/] ?[xyzn]\b|\+(?! ?[\d$(])")
LIMIT_BEFORE = Lead(r"\b(?:at least|at most|(?<!(?:add|sum|round)\w* (?:\S+ )?)up to)[ *$]*")
LIMIT_AFTER = re.compile(r"[*%]*(?: [^\W\d]+)? (?:or (?:more|less|fewer)|at (?:least|most)\b(?! \w))", re.I)
ASKS_FOR_LIMIT = re.compile(r"\b(?:least|most|m(?:in|ax)imum|fewest|smallest|largest|greatest|needs?|must|can)\b", re.I)
RANGE = re.compile(r"[*%]*(?:[-:]| ?– ?| to | and )\**")
CHANGE = Lead(r"(?:\w(?<!ranges?|varies|where) from|\b(?:round|simplif|reduc|convert)\w*) \**")
UNIT = re.compile(r"[*$]* (?!or\b)([^\W\d]+)")


class Quantity(NamedTuple):
    value: Fraction
    is_percent: bool = False

    def agrees_with(self, other: "Quantity", tolerance: Fraction = TOLERANCE) -> bool:
        """Beside a plain number, 25% may be 25 or 0.25."""
        pairs = [(self.value, other.value)]
        if self.is_percent != other.is_percent:
            pairs.append((self.value / 100, other.value) if self.is_percent else (self.value, other.value / 100))
        return any(a == b or (b.denominator > 1 and abs(a - b) <= abs(b) * tolerance) for a, b in pairs)


class Number(Check):
    meaning = "the number that it gives as its result is the expected number"
    behaviour = 2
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

    def read(self, value: object) -> list[Quantity]:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return [Quantity(Fraction(str(value)))]
        if isinstance(value, list) and value:
            return [quantity for item in value for quantity in self.read(item)]
        return [self._expected(text) for text in right_answers(value)]

    def _expected(self, written: str) -> Quantity:
        text = plain_notation(written).strip()
        if text.isdecimal() and len(text) < 100:
            return Quantity(Fraction(int(text)))
        found = numerals(text)
        if len(found) != 1 or not _is_meant(text, found[0]) or not (quantity := _quantity(text, found[0], self.comma)):
            raise InputError(f"{written[:60]!r} is not one number.")
        if self.comma == "unknown" and (either := open_comma(text)):
            raise InputError(
                f"{written[:60]!r} could be {either.replace(',', '')} or {either.replace(',', '.')}, "
                "and the other cases don't show which. Write one."
            )
        return quantity

    def compare(self, context: Context) -> Grade:
        given = _Reading(context, self.comma).result()
        if any(map(given.agrees_with, context.wanted)):
            return PASS
        value = Decimal(given.value.numerator) / given.value.denominator
        return Grade(0.0, f"The answer's number is {value!s:.60}{'%' if given.is_percent else ''}.")


class _Reading:
    """The result is the number that the reply states, or else opens with, or else concludes with."""

    def __init__(self, context: Context, comma: Comma) -> None:
        self.context, self.comma = context, comma
        text = SPOKEN_MINUS.sub("-", plain_notation(readable(context.answer.text)))
        text = unretracted(text, lambda start: DIGIT.search(text, start))
        self.text = without_afterword(text, lambda end: DIGIT.search(text, 0, end)).strip()

    def result(self) -> Quantity:
        stated = filter(None, map(self._stated, statements(self.text, CUES)))
        numeral = next(stated, None) or self._headline() or self._conclusion()
        self._check_committed(numeral)
        if not (quantity := _quantity(self.text, numeral, self.comma)):
            raise Uncommitted(f"The answer is {quoted(numeral.written)}, which can't be worked out as a number.")
        return quantity

    def _stated(self, statement: Statement) -> Numeral | None:
        """The number in a box, or the one that follows a cue at once."""
        text, (start, end, is_final) = self.text, statement
        if text[start - 1] in "{>":
            return self._boxed(start, end)
        found = numerals(text, start, end)
        if not found or not LEAD_IN.fullmatch(text, start, found[0].start):
            return None
        first = found[0]
        is_step = text[first.start - 1] == "\n" and re.match(r"[.)] +\S", text[first.end : first.end + 4])
        # As in "Answer: 8 trays hold …", with more numbers to come.
        is_story = not is_final and ":" in text[start - 4 : start] and CLAUSE.match(text, first.end)
        is_working = is_step or OPERATOR.match(text, first.end) or (is_story and DIGIT.search(text, end))
        may_go_on = self.context.answer.is_cut_off and not text[first.end :].strip(",.")
        return None if is_working or may_go_on else first

    def _boxed(self, start: int, end: int) -> Numeral:
        text = self.text
        found = numerals(text, max(start, text.rfind("=", start, end)), end)
        if not found or (found[1:] and not text[found[0].end : found[-1].start].strip(" ,;-+×*").isalpha()):
            raise Uncommitted(f"The answer is {quoted(text[start:end])}, which is not one number.")
        return found[0]

    def _headline(self) -> Numeral | None:
        """The result of a first sentence that is the answer, where the rest only explains it."""
        text, end = self.text, sentence_end(self.text, 0)
        if not (found := numerals(text, 0, end)) or WORKING.search(text, 0, end):
            return None
        first = self._likeliest(found)
        is_alone = HEADLINE_LEAD.fullmatch(text, 0, first.start) and HEADLINE_END.match(text, first.end)
        if is_alone or first.written == text:
            return first
        is_only_bold = BOLD.search(text, 0, end + 3) and not BOLD.search(text, end)
        is_marked = is_only_bold or EXPLANATION.match(text, end)
        return first if is_marked and self._is_news(first) and not self.context.answer.is_cut_off else None

    def _conclusion(self) -> Numeral:
        """The result of the last sentence that has a number."""
        if self.context.answer.is_cut_off:
            raise Uncommitted("The answer was cut off before it gave a result.")
        if not (found := numerals(self.text)):
            raise Uncommitted("The answer has no number.")
        found = outside(found, CITATION, self.text) or found
        start = sentence_start(self.text, found[-1].start)
        return self._likeliest([numeral for numeral in found if numeral.start >= start])

    def _likeliest(self, found: list[Numeral]) -> Numeral:
        """Of the numbers of one sentence, the last that is left after each of these cuts that leaves any."""
        if len(found) > 1:
            text, start = self.text, sentence_start(self.text, found[0].start)
            found = [n for n in outside(found, ASIDE, text, start) if not is_denied(text, n)] or found
            plain = outside(found, BOLD, text, start)
            found = [numeral for numeral in found if numeral not in plain] or found
            found = [numeral for numeral in found if "=" not in text[numeral.end : found[-1].start]]
            found = list(filter(self._is_news, found)) or found
        return found[-1]

    def _is_news(self, numeral: Numeral) -> bool:
        """It doesn't repeat the question, as "2 days" does in an answer to how many loaves are baked in 2 days."""
        text, written, question = self.text, numeral.written, self.context.question
        if written not in question or EQUALS.before(text, numeral):
            return True
        noun = NOUN.match(text, numeral.end)
        phrases = {NAME.before(text, numeral) + written, written + (noun[0] if noun else "")}
        telling = phrases if written[0] in CURRENCY else phrases - {written}
        return not any(has_words(question, phrase) for phrase in telling)

    def _check_committed(self, numeral: Numeral) -> None:
        text = self.text
        is_limit = LIMIT_BEFORE.before(text, numeral) or LIMIT_AFTER.match(text, numeral.end)
        if not _is_meant(text, numeral) or (is_limit and not ASKS_FOR_LIMIT.search(self.context.question)):
            raise Uncommitted(f"The answer mentions {quoted(numeral.written)}, but not as its result.")
        nearby = numerals(text, sentence_start(text, numeral.start), next_sentence_end(text, numeral.end))
        for left, right in pairwise(nearby):
            if numeral in (left, right) and self._are_rivals(left, right):
                raise Uncommitted(f"The answer doesn't settle on one number: {quoted(text[left.start : right.end])}.")

    def _are_rivals(self, left: Numeral, right: Numeral) -> bool:
        """As in "16-18" and "16 or 18", but not in "it rose from 16 to 18", "0.25 or 25%" or "2 days, or 48 hours"."""
        text = self.text
        if RANGE.fullmatch(text, left.end, right.start):
            return not CHANGE.before(text, left)
        if not is_offered(text, right):
            return False
        first, second = (_quantity(text, numeral, self.comma) for numeral in (left, right))
        if first and second and first.agrees_with(second, Fraction(first.is_percent != second.is_percent, 50)):
            return False
        units = {_unit(text, left), _unit(text, right)}
        return len(units) == 1 or "" in units


def _is_meant(text: str, numeral: Numeral) -> bool:
    is_part = PART_AFTER.match(text, numeral.end) or PART_BEFORE.before(text, numeral)
    return not (is_part or is_denied(text, numeral) or is_doubted(text, numeral))


def _unit(text: str, numeral: Numeral) -> str:
    return word[1] if (word := UNIT.match(text, numeral.end)) else numeral.written[0] * (numeral.written[0] in CURRENCY)


def _quantity(text: str, numeral: Numeral, comma: Comma) -> Quantity | None:
    """A whole answer such as (500) or 500- is negative, as in accounts."""
    if (value := value_of(numeral, comma)) is None:
        return None
    is_owed = text.startswith((")", " )", "-"), numeral.end) and ACCOUNTING.fullmatch(
        re.split(r"\bis\b|[:{]", text[sentence_start(text, numeral.start) :])[-1].strip("*.} ")
    )
    return Quantity(-value if is_owed else value, bool(PERCENT.match(text, numeral.end)))
