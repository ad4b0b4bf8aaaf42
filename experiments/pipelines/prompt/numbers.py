"""Numbers as they are written in answers and in spreadsheets."""

import re
from decimal import Decimal

from experiments.errors import InputError

NUMBER = re.compile(
    r"""(?P<minus>(?<![\w)])[-−][$€£]?)?
    (?<!\d)(?<!\d\.)(?:
        (?P<grouped>[1-9]\d{0,2}(?:[,\u00a0\u202f]\d{3})+(?!\d)(?:\.\d+)?)
      | (?P<comma>(?<!\d,)(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+(?!,?\d))
      | (?P<top>\d+)/(?P<bottom>[1-9]\d*)
      | (?P<plain>(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[eE][-+]?\d{1,3})?)
    )""",
    re.VERBOSE,
)


def last_number(text: str) -> Decimal | None:
    matches = list(NUMBER.finditer(text))
    return _value(matches[-1]) if matches else None


def expected_number(text: str) -> Decimal:
    matches = list(NUMBER.finditer(text))
    if len(matches) != 1:
        raise InputError(f"{text[:60]!r} is not one number.")
    if re.fullmatch(r"\d+,\d{3}", written := matches[0]["grouped"] or ""):
        raise InputError(
            f"{text[:60]!r} could be {written.replace(',', '')} or {written.replace(',', '.')}. Write one."
        )
    return _value(matches[0])


def _value(match: re.Match[str]) -> Decimal:
    if match["grouped"]:
        value = Decimal(re.sub(r"[^\d.]", "", match["grouped"]))
    elif match["comma"]:
        value = Decimal(match["comma"].replace(".", "").replace(",", "."))
    elif match["top"]:
        value = Decimal(match["top"]) / Decimal(match["bottom"])
    else:
        value = Decimal(match["plain"])
    return value.copy_negate() if match["minus"] else value
