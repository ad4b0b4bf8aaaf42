"""Users' regular expressions, which must not hang a worker."""

import asyncio
import math
import re
from functools import lru_cache

import regex

from experiments.errors import InputError

INLINE_SECONDS = 0.005
LIMIT_SECONDS = 2.0
MAX_REPEATS = 100_000


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    # The engine unrolls counted repeats as it compiles, where no timeout applies.
    groups = math.prod(max(int(count), 1) for count in re.findall(r"\)\{(\d{1,12})", pattern))
    if groups * max(map(int, re.findall(r"(?<!\))\{(\d{1,12})", pattern)), default=1) > MAX_REPEATS:
        raise InputError(f"{pattern[:60]!r} counts more than the limit of {MAX_REPEATS:,} repeats.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise InputError(f"{pattern[:60]!r} is not a regular expression: {error}.") from None


async def found(pattern: str, text: str) -> bool:
    search = compile_pattern(pattern).search
    try:
        return bool(search(text, timeout=INLINE_SECONDS))
    except TimeoutError:
        try:
            return bool(await asyncio.to_thread(search, text, timeout=LIMIT_SECONDS, concurrent=True))
        except TimeoutError:
            raise InputError(f"The pattern {pattern[:60]!r} took over {LIMIT_SECONDS:g} s on this answer.") from None
