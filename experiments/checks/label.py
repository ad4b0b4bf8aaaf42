"""Which of a fixed set of labels an answer commits to: for classifiers and multiple choice."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from experiments.checks.base import Check, CheckKeys, Context, Grade, Uncommitted, quoted, right_answers
from experiments.checks.mentions import ENDS_PHRASE, MAX_LABELS, WRAPPING, Labels, Mention, Mentions, label_key
from experiments.checks.numerals import plain_notation
from experiments.checks.stance import (
    NAMING,
    NOT,
    SIGNS,
    TURN,
    is_doubted,
    is_offered,
    outside,
)
from experiments.checks.statements import (
    cues,
    next_sentence_end,
    readable,
    sentence_start,
    statements,
    unretracted,
    without_afterword,
)
from experiments.checks.text import PLAIN_SIGNS
from experiments.errors import InputError

CUES = cues(
    "answer|label|category|class|classification|sentiment|intent|verdict|decision|prediction|rating|choice|"
    "correct option|right option|best option|correct one|right one|best one|best fit",
    {
        "classif|categori|label|rate": r"(?:y|ied|[sz]ed?|l?ed|d)?(?: \w+){0,3}? as\b",
        "i choose|i pick|i select|i say|i go with": r"\b",
        "i'd|i'll|i would|i will": r" (?:choose|pick|select|go with|say)\b",
    },
)

# A negation earlier in the same clause, as in "this has nothing to do with billing".
NEGATED = re.compile(
    rf"(?:{NOT}|\b(?:cannot|unable|unlikely|nothing|no sign|no evidence))\b"
    r"(?:(?! - |\b(?:but|and|because|which|so|therefore|thus|hence)\b)[^,;:—(])*$",
    re.I,
)

# Which of several labels is the answer.
FIELD = re.compile(r"^\W*(?:[^\W\d]+(?: [^\W\d]+)?[*_]* ?[:：]|<\w+>)")
SETTLED_BEFORE = re.compile(
    rf"(?:\b(?:it's|it is|this is|should be|(?:answer|(?:core|real|main) \w+) is)(?: really)?|^\W*(?:no\W+)?)"
    rf"{NAMING}$",
    re.I,
)
OWN_WORD = re.compile(r"[:*] \**(\w+)\**")  # As in "Sentiment: mixed".
CONCESSION = re.compile(
    r"\b(?:although|though|despite|in spite of|even if)\b[^,.;\n]*|(?:^|(?<=[.!] ))While [^,.]*", re.I
)
AFFIRMED = re.compile(rf"{SIGNS}is (?:the )?(?:correct|right|best|answer)\b", re.I)
JOINED = re.compile(rf"-|{SIGNS}(?:[,/|&]|,? ?\(?(?:and|and/or)\b){NAMING}", re.I)


class LabelKeys(CheckKeys):
    labels: list[str] = []  # Those that no case expects, but that a model may give.


class Label(Check):
    meaning = "the one label that it commits to is the expected label"
    keys_type = LabelKeys
    keys: LabelKeys
    behaviour = 2
    reads_whole_column = True

    def __init__(self, keys: CheckKeys, settings: Mapping[str, Any]) -> None:
        super().__init__(keys, settings)
        self.labels = Labels(self.keys.labels)

    def study(self, values: Sequence[object]) -> None:
        written = list(self.keys.labels)
        for value in values:
            with suppress(InputError):
                written += right_answers(value)
        self.labels = Labels(sorted(set(written)))

    def identity(self) -> object:
        return [super().identity(), self.labels.written]

    def read(self, value: object) -> list[str]:
        if len(self.labels.written) > MAX_LABELS:
            raise InputError(
                f"there are over {MAX_LABELS:,} different labels. Use `exact` or `contains` for free text."
            )
        return [label_key(text) for text in right_answers(value)]

    def compare(self, context: Context) -> Grade:
        shown, expected = self.labels.shown, self.labels.shown(context.wanted[0])
        try:
            given = _Reading(context, self.labels).label()
        except Uncommitted as why:
            return Grade(0.0, str(why), {"expected_label": expected, "label": ""})
        if given in context.wanted:
            return Grade(1.0, details={"expected_label": expected, "label": expected})
        reason = f"The answer's label is {quoted(shown(given))}."
        return Grade(0.0, reason, {"expected_label": expected, "label": shown(given)})


class _Reading:
    """The label is the one that the reply states, or else opens with, or else prefers to any other that it mentions."""

    def __init__(self, context: Context, labels: Labels) -> None:
        self.context, self.labels = context, labels
        text = readable(context.answer.text)
        text = text if text.isascii() else unicodedata.normalize("NFC", text).translate(PLAIN_SIGNS)
        text = labels.scale.sub("", text) if labels.scale else text
        self.text = plain_notation(text) if "\\" in text else text
        self.mentions = Mentions(self.text, labels, context.question)
        if not context.answer.is_cut_off:
            self._cut_to(unretracted(self.text, self._settles_from))
        self._cut_to(without_afterword(self.text, lambda end: _one_label(self.mentions.undenied(0, end))))

    def _cut_to(self, text: str) -> None:
        if text != self.text:
            self.text, self.mentions = text, Mentions(text, self.labels, self.context.question)

    def label(self) -> str:
        text = self.text
        if (whole := label_key(text)) in self.labels.written:
            return whole
        stated = statements(text, CUES)
        for start, end, _ in stated:
            if label := self._stated(start, end):
                return label
        mentions = self.mentions.undenied(0, len(text))
        if mentions and self._opens(mentions):
            return self._committed(mentions[0])
        if self.context.answer.is_cut_off:
            raise Uncommitted("The answer was cut off before it gave a label.")
        other = OWN_WORD.fullmatch(text, stated[0].start - 2, stated[0].end) if stated else None
        if other and not self._heads(mentions):
            raise Uncommitted(f"The answer is {quoted(other[1])}, which is none of the labels.")
        if mentions:
            return self._committed(self._prevailing(mentions))
        if label := self._opposite(0, len(text)):
            return label
        raise Uncommitted("The answer gives none of the labels.")

    def _stated(self, start: int, end: int) -> str | None:
        if not (mentions := self.mentions.undenied(start, end)):
            whole = label_key(self.text[start:end])
            return whole if whole in self.labels.written else self._opposite(start, end)
        # "The answer is hard to find, as billing and sales overlap" states nothing.
        is_direct = len(re.findall(r"\w+", self.text[start : mentions[0].start])) <= 4
        return self._committed(mentions[0], since=start) if is_direct else None

    def _opens(self, mentions: list[Mention]) -> bool:
        """As in "No, because …", "B) Paris" or "Team: sales", unless the reply goes through the labels in turn."""
        text, first, heads = self.text, mentions[0], self._heads(mentions)
        return first in heads and _is_bare(text[: first.start]) and _one_label(heads) and not is_doubted(text, first)

    def _heads(self, mentions: list[Mention]) -> list[Mention]:
        """Those that stand by themselves at the start of a sentence."""
        text = self.text
        set_off = (mention for mention in mentions if ENDS_PHRASE.match(text, mention.end))
        return [m for m in set_off if _is_bare(text[sentence_start(text, m.start) : m.start])]

    def _prevailing(self, mentions: list[Mention]) -> Mention:
        for shortlist in self._shortlists(mentions):
            if _one_label(shortlist):
                return shortlist[-1]
        raise self._hedge(mentions)

    def _shortlists(self, mentions: list[Mention]) -> Iterator[list[Mention]]:
        """The signs by which one label stands out from others, the surest first."""
        text, last = self.text, mentions[-1]
        start = sentence_start(text, last.start)
        yield mentions
        yield outside(mentions, CONCESSION, text)
        yield [mention for mention in mentions if AFFIRMED.match(text, mention.end)]
        if turns := [turn.end() for turn in TURN.finditer(text, start, last.start)]:
            yield [mention for mention in mentions if mention.start >= turns[-1]]
        is_last_word = "\n\n" in text[mentions[-2].end : last.start] and label_key(text[start:]) == last.label
        but = text.rfind("but ", start, last.start)
        if is_last_word or (but >= 0 and self._is_settled(last, but)):
            yield [last]
        yield [mention for mention in mentions if text.endswith(("**", "**("), 0, mention.start)]

    def _settles_from(self, start: int) -> bool:
        """Whether the reply gives a label anew from there, as in "Wait, no, it's B"."""
        last = self.mentions.undenied(start, len(self.text))[-1:]
        return bool(last) and self._is_settled(last[0], start)

    def _is_settled(self, mention: Mention, since: int) -> bool:
        lead = self.text[since : mention.start]
        return bool(ENDS_PHRASE.match(self.text, mention.end) and SETTLED_BEFORE.search(lead))

    def _committed(self, chosen: Mention, since: int | None = None) -> str:
        """`since` is where a statement of it begins."""
        text, start = self.text, sentence_start(self.text, chosen.start)
        for other in self.mentions.undenied(start if since is None else since, next_sentence_end(text, chosen.end)):
            left, right = sorted((chosen, other), key=lambda mention: mention.start)
            is_joined = JOINED.fullmatch(text, left.end, right.start)
            if other.label != chosen.label and (is_joined or is_offered(text, right)):
                raise self._hedge([left, right])
        if is_doubted(text, chosen) or (since is None and NEGATED.search(text[start : chosen.start])):
            shown = quoted(self.labels.shown(chosen.label))
            raise Uncommitted(f"The answer mentions {shown} without committing to it.")
        return chosen.label

    def _opposite(self, start: int, end: int) -> str | None:
        denied = self.mentions.every(start, end)
        is_sure = _one_label(denied) and not is_doubted(self.text, denied[0])
        return self.labels.opposite(denied[0].label) if is_sure else None

    def _hedge(self, mentions: list[Mention]) -> Uncommitted:
        labels = list(dict.fromkeys(quoted(self.labels.shown(mention.label)) for mention in mentions))
        return Uncommitted(f"The answer doesn't settle on one label: it names {' and '.join(labels[:3])}.")


def _one_label(mentions: list[Mention]) -> bool:
    return len({mention.label for mention in mentions}) == 1


def _is_bare(lead: str) -> bool:
    return not FIELD.sub("", lead).strip(WRAPPING + "#")
