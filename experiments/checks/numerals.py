"""Numbers as models, mathematicians and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

Comma = Literal["thousands", "decimal", "unknown"]

CURRENCY = "$€£¥₹₩₽"
SCALES = {"hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7, "billion": 10**9}
SCALES |= {"trillion": 10**12, "k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9, "万": 10**4, "亿": 10**8}
VULGAR = {sign: unicodedata.normalize("NFKC", sign).replace("⁄", "/") for sign in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORDS = {word: n for n, word in enumerate(SMALL.split())} | {word: 10 * n for n, word in enumerate(TENS.split(), 2)}
_SCALE_WORDS = "hundred|thousand|lakh|million|crore|billion|trillion"
_WORD = rf"(?:{'|'.join(WORDS)})\b"
IN_WORDS = re.compile(
    rf"\b(minus |negative )?({_WORD}(?:[ -](?:{_WORD}|(?:{_SCALE_WORDS})\b(?: and(?= {_WORD}))?)){{0,20}})", re.I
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
    (?P<minus>(?<![\w)%-])[-−–])?(?P<currency>[{CURRENCY}]\ ?)?(?P<late_minus>(?<=[{CURRENCY}])[-−–])?
    (?<![\dA-Za-z^])(?<![A-Za-z\d]_)(?<!\d\.)(?<!\^[{{(-])(?<!\^[{{(]-)(?<!_\{{)(?:
        (?:(?P<whole>\d+)\ (?:and\ |\ )?)?(?P<top>\d+(?:\.\d+)?)(?:/|\ /\ )(?P<bottom>[1-9]\d*(?:,\d{{3}})*(?:\.\d+)?)
      | (?P<grouped>[1-9]\d{{0,2}}(?:(?:,\d\d)+,\d{{3}}|(?:[,'’\u00a0\u202f\u2009]\d{{3}})+)(?!\d)(?:\.\d+)?)
      | (?P<spaced>[1-9]\d{{0,2}}(?:\ \d{{3}})+(?!\d)(?:[.,]\d+)?)
      | (?P<comma>(?<!\d,)(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+),\d+(?!,?\d)|[1-9]\d{{0,2}}(?:\.\d{{3}}){{2,}}(?!\d))
      | (?P<plain>(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d{{1,3}}(?!\d))?)
    )
    (?:(?P<times_ten>\ ?[×x*·]\ ?10)?(?:\^[{{(]?(?P<power>[-−]?\d{{1,3}})(?![\d.]\d)[}})]?
      | (?P<raised>⁻?[⁰¹²³⁴-⁹]{{1,3}})))?
    (?:\ {{0,3}}(?P<scale>(?i:{_SCALE_WORDS})(?=s?\b)|[万亿])|(?P<letter>(?:k|bn|(?(currency)[KMBm]|(?!)))\b))?""",
    re.VERBOSE,
)
MAX_DIGITS = 400
EITHER_WAY = re.compile(r"[1-9]\d{0,2},\d{3}")


class Numeral(NamedTuple):
    value: Fraction | str  # An expression stays as written until it is chosen, since it is slow to work out.
    start: int
    end: int


def plain_notation(text: str) -> str:
    """LaTeX and fraction signs, as they would be typed."""
    if "\\" in text or "{" in text:
        for pattern, plain in LATEX:
            text = pattern.sub(plain, text)
    if not text.isascii():
        text = re.sub(f"(?<=\\d)(?=[{''.join(VULGAR)}])", " ", text).translate(str.maketrans(VULGAR | {"⁄": "/"}))
    return text


def numerals(text: str, comma: Comma) -> list[Numeral]:
    """Those in digits. The 2 of m^2, H2O or x_2 is none."""
    return [
        Numeral(_value(match, comma), *match.span()) for match in NUMBER.finditer(text) if len(match[0]) <= MAX_DIGITS
    ]


def numerals_in_words(text: str) -> list[Numeral]:
    found = []
    for match in IN_WORDS.finditer(text):
        total = group = 0
        for word in re.findall(r"\w+", match[2].casefold()):
            if word == "hundred":
                group *= 100
            elif word in SCALES:
                total, group = total + group * SCALES[word], 0
            else:
                group += WORDS.get(word, 0)
        found.append(Numeral(Fraction(-(total + group) if match[1] else total + group), *match.span()))
    return found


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


def _value(match: re.Match[str], comma: Comma) -> Fraction:
    if match["top"]:
        value = Fraction(match["top"]) / Fraction(match["bottom"].replace(",", "")) + int(match["whole"] or 0)
    elif written := match["grouped"]:
        is_decimal = comma == "decimal" and EITHER_WAY.fullmatch(written)
        value = Fraction(written.replace(",", ".") if is_decimal else re.sub(r"[^\d.]", "", written))
    elif written := match["spaced"]:
        value = Fraction(written.replace(" ", "").replace(",", "."))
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
