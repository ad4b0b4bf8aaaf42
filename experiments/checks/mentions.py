"""Where a reply mentions the labels of a set."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from experiments.checks.stance import NAMING, Lead, is_denied
from experiments.checks.statements import MOST_TRIED, lowered
from experiments.checks.text import PLAIN_SIGNS, names_option, places, stands_alone

MAX_LABELS = 1000
WRAPPING = string.whitespace + "*_`\"'“”‘’()[]{}<>.,:;!$。"
OPTION = re.compile(r"^[ \t]*\(?([A-Z])[.):][ \t]+(.+)$", re.M)
EVERYDAY_WORDS = ("no", "other", "none")
ENDS_PHRASE = re.compile(r"\)|[*_`\"')\]]*(?:[.,:;!?\n。]|\s*[-—(]|\s*$|</|，| (?:or|and|because|since|it|I)\b)")
RULED_OUT_BEFORE = Lead(
    rf"\b(?:rul(?:e[sd]?|ing)(?: out)?|eliminat\w+|(?:wrong|incorrect|rejected|eliminated)(?: \w+)?[*_]*:) {NAMING}"
)
RULED_OUT_AFTER = re.compile(  # As in "B: no" and "B) Oslo - wrong", but not in "B) No".
    r"(?:[*_]*:|\)(?! no)|(?:[).] [^\n]{1,30}?)? [-–—]) \W{0,4}(?:no|wrong|incorrect)\W{0,4}?(?:\n|$)", re.I
)


class Mention(NamedTuple):
    label: str
    start: int
    end: int


class Labels:
    """Where they are all letters or all numbers, any other letter or number is a label too, and a wrong one."""

    def __init__(self, written: Iterable[str]) -> None:
        self.written = {label_key(text): text.strip() for text in written}
        keys = sorted(self.written, key=len, reverse=True)[:MAX_LABELS]
        self.are_letters = bool(keys) and all(len(key) == 1 and key in string.ascii_lowercase for key in keys)
        self.scale = None  # In "4 out of 5", the 5 is no rating.
        if self.are_letters:
            pattern = "[a-z]"
        elif keys and all(re.fullmatch(r"-?\d+", key) for key in keys):
            pattern, top = r"-?\d+", max(keys, key=float)
            self.scale = re.compile(rf"(?: ?/ ?| out of |scale (?:of|from) \d+(?: to |-)){top}\b")
        else:
            pattern = "|".join(r"[\s_-]+".join(map(re.escape, key.split())) for key in keys) or "(?!)"
        self.pattern = re.compile(rf"(?<![a-z](?=[a-z]))(?:{pattern})(?<![a-z](?=[a-z]))")  # For lower-case text.

    def shown(self, key: str) -> str:
        return self.written.get(key, key.upper() if self.are_letters else key)

    def opposite(self, key: str) -> str | None:
        """Of two labels such as valid and invalid, to deny one is to give the other."""
        others = self.written.keys() - {key}
        if len(self.written) != 2 or len(others) != 1:
            return None
        shorter, longer = sorted(self.written, key=len)
        return others.pop() if re.fullmatch(rf"(?:not|non|un|in|im|ir|dis) ?{re.escape(shorter)}", longer) else None


class Mentions:
    """Where a stretch gives no letter, the text of an option stands for it. A letter inside such a text is none."""

    def __init__(self, text: str, labels: Labels, question: str) -> None:
        self._text, self._labels = text, labels
        self._spelled = _spelled_out(text, question) if labels.are_letters else []
        spans = (match.span() for match in labels.pattern.finditer(lowered(text)))
        found = (Mention(label_key(text[start:end]), start, end) for start, end in spans if self._is_label(start, end))
        self._named = [mention for mention in found if _is_apart(mention, self._spelled)]
        self._denied = {*_denied(text, self._named), *_denied(text, self._spelled)}

    def every(self, start: int, end: int) -> list[Mention]:
        named = [mention for mention in self._named if start <= mention.start < end]
        return named or [mention for mention in self._spelled if start <= mention.start < end]

    def undenied(self, start: int, end: int) -> list[Mention]:
        return [mention for mention in self.every(start, end) if mention not in self._denied]

    def _is_label(self, start: int, end: int) -> bool:
        """Some labels are also everyday words, as in "a cat" and "no doubt"."""
        text, word = self._text, self._text[start:end]
        if not stands_alone(text, start, end):
            return False
        if len(word) == 1 and word in string.ascii_letters:
            is_near = word.lower() <= chr(ord(max(self._labels.written)[0]) + 2)
            is_bracketed = text.startswith(")", end) and not text.endswith(("'", "°"), 0, start)
            return is_bracketed or (word.isupper() and is_near and names_option(text, start))
        return word.lower() not in EVERYDAY_WORDS or bool(ENDS_PHRASE.match(text, end))


def _spelled_out(text: str, question: str) -> list[Mention]:
    """The longest text is looked for first, so that "York" isn't found in "New York"."""
    options = [(lowered(option).strip(WRAPPING), letter.lower()) for letter, option in OPTION.findall(question)]
    uses, text = Counter(option for option, _ in options), lowered(text)
    found: list[Mention] = []
    for option, letter in sorted(options, key=lambda pair: -len(pair[0]))[: len(string.ascii_uppercase)]:
        if uses[option] == 1 and (len(option) > 1 or option.isdecimal()):
            mentions = [Mention(letter, start, start + len(option)) for start in places(text, option)]
            found += [mention for mention in mentions[-MOST_TRIED:] if _is_apart(mention, found)]
    return sorted(found, key=lambda mention: mention.start)


def _is_apart(mention: Mention, others: list[Mention]) -> bool:
    return not any(other.start <= mention.start < other.end for other in others)


def _denied(text: str, mentions: list[Mention]) -> list[Mention]:
    found: list[Mention] = []
    for mention in mentions:
        # "No negative or neutral words" denies both, where "not sales, billing" denies one.
        goes_on = found and text[found[-1].end : mention.start] in (" or ", " and ", " nor ")
        is_ruled_out = RULED_OUT_BEFORE.before(text, mention) or RULED_OUT_AFTER.match(text, mention.end)
        if goes_on or is_ruled_out or is_denied(text, mention):
            found.append(mention)
    return found


def label_key(text: str) -> str:
    """The same for (B) and b, and for card_arrival and Card arrival."""
    if text.isascii() and text.isalnum():
        return text.lower()
    bare = unicodedata.normalize("NFC", text).strip(WRAPPING) or text.strip()
    return " ".join(lowered(re.sub(r"_|(?<=\w)-(?=\w)", " ", bare)).translate(PLAIN_SIGNS).split())
