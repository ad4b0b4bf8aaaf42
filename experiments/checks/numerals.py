"""Numbers as models, mathematicians and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

from experiments.checks.expressions import SYMBOL, evaluated, expressions

Comma = Literal["thousands", "decimal", "unknown"]

CURRENCY = "$€£¥₹₩₽"
SCALE_WORDS = {
    word: 10**power
    for power, words in {
        2: "hundred",
        3: "thousand",
        5: "lakh",
        6: "million millionen millones millón milioni milione milhões milhão miljoen mln млн",
        7: "crore",
        9: "billion milliard milliarde milliarden miliardi miljard млрд",
        12: "trillion",
    }.items()
    for word in words.split()
}
SCALES = SCALE_WORDS | {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
SCALES |= {"万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
SCALE = rf"(?i:{'|'.join(SCALE_WORDS)})(?=s?\b)|[万萬亿億]"
VULGAR = {sign: unicodedata.normalize("NFKC", sign).replace("⁄", "/") for sign in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
AS_TYPED = str.maketrans(VULGAR | {"⁄": "/", "．": ".", "٫": ".", "－": "-"})
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: n for n, word in enumerate(SMALL.split())} | {word: 10 * n for n, word in enumerate(TENS.split(), 2)}
PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_WORD = rf"(?:{'|'.join(WORDS)})\b"
IN_WORDS = re.compile(
    rf"\b(?:(?P<pronoun>(?:no|the|this|that|which|each|any) one\b(?! hundred)|one of\b)|(?P<minus>minus |negative )?"
    rf"(?P<words>{_WORD}(?:[ -](?:{_WORD}|(?:{SCALE})(?: and(?= {_WORD}))?)){{0,20}})"
    rf"(?:[ -](?P<part>{'|'.join(PARTS)})s?\b)?)",
    re.I,
)

LATEX = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\{([,.])\}", r"\1"),
        (r"(?<=\d)\\[,;: ](?=\d{3}(?!\d))", "\u202f"),
        (r"\\!|\\(?=[$%])|\\(?:left|right|displaystyle)\b", ""),
        (r"\\[,;: ]|\\[()\[\]]", " "),
        (r"\\(?:text|textbf|mathrm|mathbf|mbox)\s*\{([^{}]*)\}", r" \1 "),
        (r"(?<=\d)(?=\\[dtc]?frac)", " "),
        (
            r"\\[dtc]?frac\s*(?:\{\s*(-?)([\d.,]+)\s*\}|(\d))\s*(?:\{\s*([\d.,]+)\s*\}|(\d))(?! ?\\(?:sqrt|pi|l[no]))",
            r"\1\2\3/\4\5",
        ),
        (r"\\pm(?![a-z])", "±"),
        (r"\\(?:times|cdot)\b", "×"),
        (r"\\approx\b", "≈"),
    ]
]
NUMBER = re.compile(
    rf"""(?=[-−–{CURRENCY}.\d])
    (?P<minus>(?<![^\W\u3040-\ud7af])(?<![)%-])[-−–])?
    (?P<currency>[{CURRENCY}]\ ?)?(?P<late_minus>(?<=[{CURRENCY}])[-−–])?
    (?<![\dA-Za-z^])(?<![A-Za-z\d]_)(?<!\d\.)(?<!\^[{{(-])(?<!\^[{{(]-)(?<!_\{{)(?:
        (?:(?P<whole>\d+)\ (?:and\ |\ )?)?(?P<top>\d+(?:\.\d+)?)(?:/|\ /\ )(?P<bottom>[1-9]\d*(?:,\d{{3}})*(?:\.\d+)?)
      | (?P<grouped>[1-9]\d{{0,2}}(?:(?:,\d\d)+,\d{{3}}|(?:,\d{{3}})+)(?!\d)(?:\.\d+)?)
      | (?P<spaced>[1-9]\d{{0,2}}(?:[\ '’\u00a0\u202f\u2009]\d{{3}})+(?!\d)(?:[.,]\d+)?)
      | (?P<comma>(?<!\d,)(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+),\d+(?!,?\d)|[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,}}(?!\d))
      | (?P<plain>(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d{{1,3}}(?!\d))?)
    )
    (?:(?P<times_ten>\ ?[×x*·]\ ?10)?(?:\^[{{(]?(?P<power>[-−]?\d{{1,3}})(?![\d.]\d)[}})]?
      | (?P<raised>⁻?[⁰¹²³⁴-⁹]{{1,3}})))?
    (?:\ {{0,3}}(?P<scale>{SCALE})|(?P<letter>(?:k|bn|(?(currency)[KMBm]|(?!)))\b))?""",
    re.VERBOSE,
)
MAX_DIGITS = 400
EITHER_WAY = re.compile(r"[1-9]\d{0,2},\d{3}")


class Numeral(NamedTuple):
    written: str  # Only the one that is chosen is worked out, since that is slow.
    start: int
    end: int


def plain_notation(text: str) -> str:
    """LaTeX and fraction signs, as they would be typed."""
    if "\\" in text or "{" in text:
        for pattern, plain in LATEX:
            text = pattern.sub(plain, text)
    if not text.isascii():
        text = re.sub(f"(?<=\\d)(?=[{''.join(VULGAR)}])", " ", text).translate(AS_TYPED)
    return text


def numerals(text: str, start: int = 0, end: int | None = None) -> list[Numeral]:
    """Those in digits or, where there are none, those in words. The 2 of m^2, H2O or x_2 is none."""
    end = len(text) if end is None else end
    spans = [match.span() for match in NUMBER.finditer(text, start, end) if len(match[0]) <= MAX_DIGITS]
    if worked := [(start + a, start + b) for a, b in expressions(text[start:end])]:
        spans = sorted([*worked, *(span for span in spans if not any(a < span[1] <= b for a, b in worked))])
    spans = spans or [match.span() for match in IN_WORDS.finditer(text, start, end) if not match["pronoun"]]
    return [Numeral(text[a:b], a, b) for a, b in spans]


def value_of(numeral: Numeral, comma: Comma) -> Fraction | None:
    """None for an expression that is no real number."""
    written = numeral.written
    if written.isdecimal():
        return Fraction(int(written))
    if SYMBOL.search(written):
        return evaluated(written)
    if match := NUMBER.match(written):
        return _in_digits(match, comma)
    return _in_words(match) if (match := IN_WORDS.match(written)) else None


def open_comma(text: str) -> str | None:
    """A number such as 2,125, if the text has one. By itself it could be 2125 or 2.125."""
    written = (match["grouped"] or "" for match in NUMBER.finditer(text))
    return next(filter(EITHER_WAY.fullmatch, written), None)


def comma_in(column: Iterable[str]) -> Comma:
    """What the commas of a column are, if its numbers show it and agree."""
    shown: set[Comma] = set()
    open_ones, has_whole_numbers = set(), False
    for match in (match for text in column for match in NUMBER.finditer(text)):
        grouped, plain = match["grouped"] or "", match["plain"] or ""
        if EITHER_WAY.fullmatch(grouped):
            open_ones.add(grouped)
        elif "," in grouped or ("." in plain and not EITHER_WAY.fullmatch(plain.replace(".", ","))):
            shown.add("thousands")
        elif match["comma"] or "," in (match["spaced"] or ""):
            shown.add("decimal")
        has_whole_numbers |= plain.isdecimal()
    # A column that writes 18 doesn't pad its decimals, so it wouldn't write 40,000 or always have three places.
    if not shown and has_whole_numbers and (len(open_ones) > 2 or any(one.endswith(",000") for one in open_ones)):
        return "thousands"
    return shown.pop() if len(shown) == 1 else "unknown"


def _in_words(match: re.Match[str]) -> Fraction:
    total = group = 0
    for word in re.findall(r"\w+", match["words"].casefold()):
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        else:
            group += WORDS.get(word, 0)
    value = Fraction(total + group, PARTS.get((match["part"] or "").casefold(), 1))
    return -value if match["minus"] else value


def _in_digits(match: re.Match[str], comma: Comma) -> Fraction:
    if match["top"]:
        value = Fraction(match["top"]) / Fraction(match["bottom"].replace(",", "")) + int(match["whole"] or 0)
    elif written := match["grouped"]:
        is_decimal = comma == "decimal" and EITHER_WAY.fullmatch(written)
        value = Fraction(written.replace(",", ".") if is_decimal else written.replace(",", ""))
    elif written := match["spaced"]:
        value = Fraction(re.sub(r"[^\d.,]", "", written).replace(",", "."))
    elif written := match["comma"]:
        value = Fraction(written.replace(".", "").replace(",", "."))
    else:
        written = match["plain"]
        is_grouped = comma == "decimal" and EITHER_WAY.fullmatch(written.replace(".", ","))
        value = Fraction(written.replace(".", "") if is_grouped else written)
    if (power := match["power"] or match["raised"]) and value:
        exponent = int(power.translate(RAISED).replace("−", "-"))
        value = value * Fraction(10) ** exponent if match["times_ten"] else value ** max(min(exponent, 200), -200)
    if scale := match["scale"] or match["letter"]:
        value *= SCALES.get(scale.casefold(), 1)
    return -value if match["minus"] or match["late_minus"] else value
