"""Whether a reply means a number or a label that it mentions, or only denies it, doubts it or offers it as well."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Protocol, TypeVar

import regex

from experiments.checks.statements import sentence_end, sentence_start

NOT = r"\b(?:not|never|nicht|kein\w*|pas|não|no es|non è|niet|не)|n't|不是"
OR = r"\b(?:or|ou|oder|или)|(?<=\w) o(?= )|或者?"
DOUBT = r"maybe|perhaps|possibly|either(?! way)|(?:could|might|may)(?: also| well| equally)? be"
SIGNS = r"[\s*_`\"'()\[\]]*"
NAMING = rf"{SIGNS}(?:(?:an?|the|option|choice|answer) {SIGNS})?"
NEAR = 40  # How many characters before a mention are read for the words that lead up to it.


class Place(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


P = TypeVar("P", bound=Place)


class Lead:
    """Words that stand right before a place. They are matched backwards from it, which is quicker than a search."""

    def __init__(self, pattern: str) -> None:
        self._written = pattern

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        return regex.compile(self._written, regex.REVERSE | regex.IGNORECASE)

    def before(self, text: str, place: Place) -> str:
        match = self._pattern.match(text, max(place.start - NEAR, 0), place.start)
        return match[0] if match else ""


DENIED_BEFORE = Lead(
    rf"(?:{NOT}|\b(?:neither|nor|non|than|instead of|unlike|no|nothing|far from|hardly|anything but|unrelated to|"
    r"(?:only|merely|just|may|might) (?:sound|look|seem|appear)s?(?: like| to be)?|at first (?:glance|sight),?))"
    rf"(?: (?:be|very|quite|about|at all|\w+ly|think it is|think it's))?(?:(?= )|(?<=是)){NAMING}"
)
DENIED_AFTER = re.compile(
    rf"{SIGNS}(?:(?:is|are|seems|looks|comes|would be|can be) "
    r"(?:(?:\w+,? ){1,2}but (?:is |it's )?|also |clearly |an? (?:common )?)?"
    r"(?:not|wrong|incorrect|false|unlikely|ruled out|eliminated|distractor|trap|mistake|misconception|tempting|"
    r"close(?! to))|isn't|doesn't|does not|can't be|(?:only )?(?:at first|on the surface)|by mistake)\b",
    re.I,
)
TURN = re.compile(
    r"\b(?:therefore|thus|hence|so|overall|in conclusion|in short|on balance|actually|that leaves)\b", re.I
)
# What follows these in their sentence is only wondered about, until the sentence takes a turn.
WONDERING = re.compile(
    rf"\b(?:(?:{DOUBT}|not sure|unsure|unclear|don't know|none of the (?:above|options)|"
    r"(?:can't|cannot|hard to|unable to) (?:tell|say|decide|determine|choose))\b|"
    r"(?:(?:\w*n't|not) (?:think|believe)|I doubt|whether|(?<=\w )if|I can't|I cannot|I'm unable|I am unable)\b"
    r"[^,;:]*$)",
    re.I,
)
NEW_CLAUSE = re.compile(rf'{TURN.pattern}|\b(?:then|but)\b|=|":', re.I)  # Or a new field of JSON.
OFFERED_BEFORE = Lead(rf"(?:\b(?:{DOUBT})|{OR})(?: else)?{NAMING}")
OFFERED_AFTER = re.compile(rf"{SIGNS}(?:is also (?:possible|plausible|correct)|(?:could|might|may) also)\b", re.I)


def is_denied(text: str, place: Place) -> bool:
    """As in "not B", "B is a trap" and "it only looks like B"."""
    return bool(DENIED_AFTER.match(text, place.end) or DENIED_BEFORE.before(text, place))


def is_doubted(text: str, place: Place) -> bool:
    """As in "maybe B", "I don't think it is B" and "Is it B?"."""
    lead = text[sentence_start(text, place.start) : place.start]
    is_asked = text.startswith("?", sentence_end(text, place.end))
    return is_asked or bool(WONDERING.search(lead) and WONDERING.search(NEW_CLAUSE.split(lead)[-1]))


def is_offered(text: str, place: Place) -> bool:
    """As a second answer, in "or B", "maybe B" and "B is also possible"."""
    return bool(OFFERED_BEFORE.before(text, place) or OFFERED_AFTER.match(text, place.end))


def outside(places: Iterable[P], pattern: re.Pattern[str], text: str, start: int = 0) -> list[P]:
    spans = [match.span() for match in pattern.finditer(text, start)]
    return [place for place in places if not any(start <= place.start < end for start, end in spans)]
