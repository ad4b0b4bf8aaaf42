"""Numbers that are written with roots, π or logarithms, such as 2√3. A library's LaTeX parser reads them."""

import math
import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

SYMBOL = re.compile(r"\\(?:sqrt|pi|[dt]?frac|log|ln|sin|cos|tan|infty)(?![a-z])|[√π]|\bsqrt(?=\()")
VARIABLE = r"(?<![A-Za-z\\])[a-z](?=\\|[√π^]| ?[-+] )"  # So that x + √2 is not taken for √2.
TOKEN = rf"{SYMBOL.pattern}|{VARIABLE}|\d+(?:\.\d+)?|[-−+*/×·^_(){{}}\[\]]"
RUN = re.compile(rf"(?:(?:{TOKEN}) ?)+")
AS_LATEX = [
    (re.compile(pattern), latex)
    for pattern, latex in [
        (r"(?:√|\\?sqrt)\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"√(\d+(?:\.\d+)?)|\\sqrt ?(\d)", r"\\sqrt{\1\2}"),
        (r"√", r"\\sqrt"),
        (r"π", r"\\pi "),
        (r"\\[dt]?frac ?(\d|\\pi)", r"\\frac{\1}"),
        (r"(\\frac\{[^{}]*\}) ?(\d)", r"\1{\2}"),
        (r"[×·]", "*"),
        (r"−", "-"),
    ]
]
# The library works exactly and has no time limit, so it is given nothing that could take long, such as 9^{9^{9^9}}.
SLOW = re.compile(r"\^(?!\d\d?(?![\d.^])|\{-?\d\d?(?:/\d)?\}(?! ?\^))|\[(?!\d\])|\\(?:sin|cos|tan)")
MAX_LENGTH = 100
MAX_POWERS = 2
MAX_BRACKETS = 8


def expressions(text: str) -> Iterator[tuple[int, int]]:
    """Where they stand, without the emphasis and brackets of the prose around them."""
    if not SYMBOL.search(text):
        return
    for run in RUN.finditer(text):
        if SYMBOL.search(run[0]):
            written = run[0].lstrip("*_)]} ").removeprefix("- ")
            start = run.end() - len(written)
            written = written.rstrip("*_([{ ")
            for opening, closing in ("()", "{}"):
                if written.count(opening) > written.count(closing) and written.startswith(opening):
                    start, written = start + 1, written[1:]
                elif written.count(opening) < written.count(closing):
                    written = written.removesuffix(closing)
            yield start, start + len(written)


@lru_cache(maxsize=4096)
def evaluated(written: str) -> Fraction | None:
    """To 15 digits, or None unless it is a real number."""
    if len(written) > MAX_LENGTH or written.count("^") > MAX_POWERS or SLOW.search(written):
        return None
    if written.count("{") + written.count("(") > MAX_BRACKETS:
        return None
    from latex2sympy2_extended import latex2sympy

    for pattern, latex in AS_LATEX:
        written = pattern.sub(latex, written)
    try:
        value = float(latex2sympy(written).evalf(30, chop=True))
    except Exception:  # The parser raises plain exceptions.
        return None
    return Fraction(f"{value:.15g}") if math.isfinite(value) else None
