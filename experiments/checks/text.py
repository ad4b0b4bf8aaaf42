"""The checks that take an answer as plain text."""

import asyncio
import math
import re
import string
import unicodedata
from collections.abc import Iterator, Mapping
from functools import lru_cache

import regex

from experiments.checks.base import Check, Context, Grade, NotGraded, passes_if, quoted, right_answers
from experiments.checks.numerals import SCALE, VULGAR
from experiments.errors import InputError
from experiments.problems.rows import as_text
from experiments.problems.text import unix_lines

INLINE_SECONDS = 0.005
LIMIT_SECONDS = 2.0
MAX_REPEATS = 100_000
PLAIN_SIGNS = str.maketrans("‘’“”−–‑", "''\"\"---", "\u200b\u2060\u00ad") | {
    ord(sign) + 0xFEE0: ord(sign)  # Full-width forms.
    for sign in string.ascii_letters + string.digits + "()"
}
# Scripts without spaces have no edge of a word to look for, and Korean joins its particles to the word.
UNSPACED = "".join(
    rf"\p{{Script={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
)
LETTER = regex.compile(rf"(?![{UNSPACED}ー\p{{Variation_Selector}}])[\p{{L}}\p{{N}}\p{{Mc}}\p{{Mn}}]")
NUMBER_RUNS_IN = re.compile(r"(?:\d[.,/:^]|(?<![\w.])\.|(?<![\w)])-[$€£]?)$")
NUMBER_RUNS_ON = re.compile(r"(?!\.0+(?!\d))[.,/:]?\d")
SCALED = re.compile(rf"(?<=\d)(?: ?(?:{SCALE}|[{''.join(VULGAR)}])|(?:k|bn)\b| \d{{3}}\b|\^\d)")
WORD_RUNS_IN = re.compile(r"(?:\b(?:non|un|in|anti)-|[^\W\d_]_)$")
WORD_RUNS_ON = re.compile(r"'t\b|_[^\W_]")
# What follows "A" or "I" when it names an option. Any other word makes it the article or the pronoun.
AS_WORD = re.compile(
    r"'(?:m|d|ll|ve)\b| (?!(?:is|was|seems|appears|looks|fits|best|because|since|as|and|or|but|with|for|here)\b)[a-z]"
)
# As in vitamin C, 25 °C, 3-D, B.C., C++ and B-tree.
NAME_BEFORE = re.compile(
    r"(?:\b(?i:vitamine?|hepatitis|influenza|figure|table|appendix|section|exhibit|series) |\w'|° ?|\d-|\b[A-Z]\.)$"
)
NAME_AFTER = re.compile(r"\+\+|#|\.[A-Z]\.|-[a-z]{2}")
BOLD = re.compile(r"(?<!\d)\*\*|\*\*(?!\d)")
# As a word processor counts: each Chinese or Japanese character is one. A dash or a comma parts words without a space.
CJK = r"\p{Han}\p{Hiragana}\p{Katakana}"
WORD = regex.compile(rf"[{CJK}]|[\p{{L}}\p{{N}}](?:[^\s—,;|{CJK}]|(?<=\d),(?=\d))*")
STARTS_SENTENCE = re.compile(r"(?:^|[.!?:\n])[\s*_\"]*$")


class Exact(Check):
    meaning = "the whole answer is the expected text, apart from space around it"

    def compare(self, context: Context) -> Grade:
        is_same = _plain(context.answer.text) in map(_plain, context.wanted)
        return passes_if(is_same, "The answer is not exactly the expected text.")


class Contains(Check):
    meaning = "it contains the expected text as whole words, in any case"
    behaviour = 2

    def compare(self, context: Context) -> Grade:
        is_found = any(has_words(context.answer.text, wanted) for wanted in context.wanted)
        return passes_if(is_found, "The answer doesn't contain the expected text.")


class NotContains(Check):
    meaning = "it doesn't contain the given text"
    reads_expected = False

    def compare(self, context: Context) -> Grade:
        text = context.answer.text
        for unwanted in context.wanted:
            is_joined_in = len(unwanted) > 5 and _is_joined_in(_folded(text), _folded(unwanted))
            if is_joined_in or has_words(text, unwanted, even_if_scaled=True):
                return Grade(0.0, f"The answer contains {quoted(unwanted)}.")
        return Grade(1.0)


class Regex(Check):
    meaning = "the regular expression matches somewhere in it"

    def quote(self, text: str) -> str:
        return regex.escape(text)

    def read(self, value: object) -> list[regex.Pattern[str]]:
        return list(map(_compiled, right_answers(value) if isinstance(value, list) else [as_text(value)]))

    async def grade(self, context: Context) -> Mapping[str, Grade]:
        matches = [await _search(pattern, context.answer.text.strip()) for pattern in context.wanted]
        return {self.name: passes_if(any(matches), "The pattern matches nowhere in the answer.")}


class MaxLength(Check):
    meaning = "it has at most the given number of characters or words"
    behaviour = 2
    reads_expected = False

    def read(self, value: object) -> tuple[int, str]:
        if not (match := re.fullmatch(r"(\d{1,9})(?:\.0)? *(?:(word|character)s?)?", as_text(value).strip())):
            raise InputError(f'{as_text(value)[:60]!r} is not a length. Write one such as 280 or "50 words".')
        return int(match[1]), match[2] or "character"

    def compare(self, context: Context) -> Grade:
        limit, unit = context.wanted
        if context.answer.is_cut_off:
            return Grade(0.0, "The answer was cut off, so its full length is unknown.")
        text = _plain(context.answer.text)
        length = len(WORD.findall(text) if unit == "word" else text)
        return passes_if(length <= limit, f"The answer has {length:,} {unit}s, and the limit is {limit:,}.")


def has_words(text: str, wanted: str, *, even_if_scaled: bool = False) -> bool:
    """The 85 of "85 thousand" is not the answer 85, though it does give away a secret 85."""
    wanted = _even(wanted)
    if len(wanted) == 1 and wanted.isascii() and wanted.isupper():
        text = _even(text)
        if text.strip(" .()*").upper() == wanted:
            return True
        return any(names_option(text, start) for start in places(text, wanted))
    text, wanted = _folded(text), _folded(wanted)
    return any(even_if_scaled or not SCALED.match(text, start + len(wanted)) for start in places(text, wanted))


def _is_joined_in(text: str, secret: str) -> bool:
    """A secret has leaked even if something is joined to it, unless that makes it another word or number."""
    if secret not in text:
        return False
    if re.search(r"[^\W\d]\S*\d|\d\S*[^\W\d]", secret[:200]):
        return True
    same_kind = r"\d" if secret[-1:].isdecimal() else r"[\p{L}\p{M}]"
    return bool(regex.search(rf"(?<!{same_kind}){regex.escape(secret)}(?!{same_kind})", text))


def names_option(text: str, start: int) -> bool:
    """Whether a capital letter that stands alone there is more than the English "A" or "I", or a part of a name."""
    if NAME_BEFORE.search(text[max(start - 12, 0) : start]) or NAME_AFTER.match(text, start + 1):
        return False
    may_be_word = text[start] == "I" or (text[start] == "A" and STARTS_SENTENCE.search(text[max(start - 8, 0) : start]))
    return not (may_be_word and AS_WORD.match(text, start + 1))


def stands_alone(text: str, start: int, end: int) -> bool:
    """Whether that stretch is neither part of a longer word nor of another number: 4 is not in 42, 4.5 or -4."""
    first, last, before = text[start], text[end - 1], text[max(start - 6, 0) : start]
    if first.isdecimal() and (before[-1:].isdecimal() or NUMBER_RUNS_IN.search(before)):
        return False
    if LETTER.match(first) and (LETTER.match(before[-1:]) or WORD_RUNS_IN.search(before)):
        return False
    if first == "-" and before[-1:].isdecimal():
        return False
    if last.isdecimal():
        return not NUMBER_RUNS_ON.match(text, end)  # A unit may follow, as in 5kg.
    return not (LETTER.match(last) and (LETTER.match(text, end) or WORD_RUNS_ON.match(text, end)))


def places(text: str, wanted: str) -> Iterator[int]:
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        if stands_alone(text, start, start + len(wanted)):
            yield start
        start = text.find(wanted, start + 1)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", unix_lines(text).strip())


def _even(text: str) -> str:
    text = " ".join((BOLD.sub("", text) if text.strip("* ") else text).split())
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(PLAIN_SIGNS)


def _folded(text: str) -> str:
    return _even(text).replace("İ", "i").casefold()


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # The engine unrolls counted repeats as it compiles, where no timeout applies.
    groups = math.prod(max(int(count), 1) for count in re.findall(r"\)\{(\d{1,12})", pattern))
    if groups * max(map(int, re.findall(r"(?<!\))\{(\d{1,12})", pattern)), default=1) > MAX_REPEATS:
        raise InputError(f"{pattern[:60]!r} counts more than the limit of {MAX_REPEATS:,} repeats.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise InputError(f"{pattern[:60]!r} is not a regular expression: {error}.") from None


async def _search(pattern: regex.Pattern[str], text: str) -> bool:
    """A user's pattern must not hang a worker."""
    try:
        return bool(pattern.search(text, timeout=INLINE_SECONDS))
    except TimeoutError:
        try:
            return bool(await asyncio.to_thread(pattern.search, text, timeout=LIMIT_SECONDS, concurrent=True))
        except TimeoutError:
            raise NotGraded(
                f"The pattern {pattern.pattern[:60]!r} took over {LIMIT_SECONDS:g} s on this answer."
            ) from None
