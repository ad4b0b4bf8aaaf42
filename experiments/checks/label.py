"""Which of a fixed set of labels an answer commits to: for classifiers and multiple choice."""

import re
import string
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from experiments.checks.base import Check, CheckKeys, Context, Grade, quoted, right_answers
from experiments.checks.numerals import plain_notation
from experiments.checks.statements import (
    DISBELIEF,
    NOT,
    REJECTION,
    RETRACTION,
    cue,
    readable,
    sentence_end,
    sentence_start,
    statements,
)
from experiments.checks.text import PLAIN_SIGNS, names_option, stands_alone
from experiments.errors import InputError
from experiments.problems.rows import as_text

MAX_LABELS = 1000
WRAPPING = string.whitespace + "*_`\"'“”‘’()[]{}<>.,:;!$。"
CUES = cue(
    "answer|label|category|class|classification|sentiment|intent|verdict|decision|prediction|rating|choice|"
    "(?:correct|right|best) (?:option|one)",
    r"(?<!not )(?<!n't )(?<!able to )(?:classif(?:y|ied)|categori[sz]ed?|label(?:l?ed)?|rated?)(?: \w+){0,3}? as\b",
    r"I(?:'d| would| will|'ll)? (?:choose|pick|select|go with|say)\b",
)
SIGNS = r"[\s*_`\"'()\[\]]*"
NAMING = rf"{SIGNS}(?:(?:an?|the|option|choice|answer) {SIGNS})?"
DENIED_BEFORE = re.compile(
    rf"(?:{NOT}|\b(?:neither|nor|non|than|instead of|unlike|rul(?:es?|ing) out|eliminat(?:es?|ing)|"
    r"no|nothing|far from|hardly|anything but|unrelated to|(?:wrong|incorrect|rejected|eliminated)(?: \w+)?[*_]*:))"
    rf"(?: (?:be|very|quite|about|at all|\w+ly|think it is|think it's))?(?![a-z])(?:(?= )|(?<=是)){NAMING}$",
    re.I,
)
DENIED_AFTER = re.compile(
    rf"{SIGNS}(?:{REJECTION}|(?:isn't|doesn't|does not|can't be)\b|: no *(?:\n|$))",
    re.I,
)
DOUBT = r"maybe|perhaps|possibly|either|(?:could|might|may)(?: also| well| equally)? be"
UNSURE = re.compile(
    rf"\b(?:{DOUBT}|not sure|unsure|unclear|don't know|"
    r"(?:can't|cannot|hard to|unable to) (?:tell|say|decide|determine))\b",
    re.I,
)
DISBELIEVED = re.compile(rf"(?:\b|(?=n't))(?:{DISBELIEF})", re.I)
NEGATED = re.compile(rf"(?:{NOT}|\b(?:cannot|unable|unlikely|nothing|no sign|no evidence))\b", re.I)
CLAUSE_END = re.compile(r"[,;:—(]| - |\b(?:but|and|because|which)\b")
SETTLED_BEFORE = re.compile(
    rf"(?:\b(?:it's|it is|this is|should be|the (?:core|real|main) \w+ is)(?: really)?|^\W*(?:no\W+)?){NAMING}$", re.I
)
FIELD = re.compile(r"^\W*(?:[^\W\d]+(?: [^\W\d]+)?[*_]* ?[:：]|<\w+>)")
DOUBTED_BEFORE = re.compile(rf"\b(?:{DOUBT}){NAMING}$", re.I)
DOUBTED_AFTER = re.compile(rf"{SIGNS}(?:is also (?:possible|plausible|correct)|(?:could|might|may) also)\b", re.I)
JOINED = re.compile(rf"-|{SIGNS}(?:[,/|&]|,? ?\(?(?:or|and|and/or)\b)(?: (?:{DOUBT}|else))?{NAMING}", re.I)
CONCLUDES = re.compile(r"\b(?:therefore|thus|hence|so|overall|in conclusion|in short|on balance)\b", re.I)
CONCESSION = re.compile(
    r"\b(?:although|though|despite|in spite of|even if)\b[^,.;\n]*|(?:^|(?<=[.!] ))While [^,.]*", re.I
)
AFFIRMED = re.compile(rf"{SIGNS}is (?:the )?(?:correct|right|best|answer)\b", re.I)
ENDS_PHRASE = re.compile(r"[*_`\"')\]]*(?:[.,:;!?\n。]|\s*[-—(]|\s*$|</|，| (?:or|and|because|since|it|I)\b)")
OPTION = re.compile(r"^[ \t]*\(?([A-Z])[.):][ \t]+(.+)$", re.M)


class LabelKeys(CheckKeys):
    labels: list[str] = []  # Those that no case expects, but that a model may give.


class Mention(NamedTuple):
    label: str
    start: int
    end: int


class NoLabel(Exception):
    """The answer commits to no label. The message says why."""


class Label(Check):
    meaning = "the one label that it commits to is the expected label"
    keys_type = LabelKeys
    keys: LabelKeys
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
        return [_key(text) for text in right_answers(value)]

    def compare(self, context: Context) -> Grade:
        shown, expected = self.labels.shown, self.labels.shown(context.wanted[0])
        try:
            given = _Reading(context, self.labels).label()
        except NoLabel as why:
            return Grade(0.0, str(why), {"expected_label": expected, "label": ""})
        if given in context.wanted:
            return Grade(1.0, details={"expected_label": expected, "label": expected})
        reason = f"The answer's label is {quoted(shown(given))}."
        return Grade(0.0, reason, {"expected_label": expected, "label": shown(given)})


class Labels:
    """Where they are all letters or all numbers, any other letter or number is a label too, and a wrong one."""

    def __init__(self, written: Iterable[str]) -> None:
        self.written = {_key(text): text.strip() for text in written}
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
        self.pattern = re.compile(rf"(?:(?<![a-z])|(?![a-z]))(?:{pattern})(?:(?![a-z])|(?<![a-z]))", re.I)

    def shown(self, key: str) -> str:
        return self.written.get(key, key.upper() if self.are_letters else key)

    def opposite(self, key: str) -> str | None:
        """Of two labels such as valid and invalid, to deny one is to give the other."""
        others = self.written.keys() - {key}
        if len(self.written) != 2 or len(others) != 1:
            return None
        shorter, longer = sorted(self.written, key=len)
        return others.pop() if re.fullmatch(rf"(?:not|non|un|in|im|ir|dis) ?{re.escape(shorter)}", longer) else None


class _Reading:
    def __init__(self, context: Context, labels: Labels) -> None:
        self.context, self.labels = context, labels
        text = readable(context.answer.text)
        text = text if text.isascii() else unicodedata.normalize("NFC", text).translate(PLAIN_SIGNS)
        text = labels.scale.sub("", text) if labels.scale else text
        self.text = plain_notation(text) if "\\" in text else text

    def label(self) -> str:
        text = self.text
        if (whole := _key(text)) in self.labels.written:
            return whole
        corrected = self._corrected()
        for start, end, _ in statements(text, CUES):
            if (not corrected or start >= corrected.start) and (label := self._stated(start, end)):
                return label
        if corrected:
            return self._unhedged(corrected)
        mentions = self._mentions(0, len(text))
        if mentions and self._opens(mentions[0]) and not self._is_list(mentions):
            return self._unhedged(mentions[0])
        if self.context.answer.is_cut_off:
            raise NoLabel("The answer was cut off before it gave a label.")
        if mentions:
            return self._unhedged(self._prevailing(mentions))
        if label := self._implied(0, len(text)):
            return label
        raise NoLabel("The answer gives none of the labels.")

    def _corrected(self) -> Mention | None:
        """The label that it changes its mind to, as in "Wait, no, it's B"."""
        text, retractions = self.text, list(RETRACTION.finditer(self.text))
        if not retractions or self.context.answer.is_cut_off:
            return None
        start = retractions[-1].end()
        last = self._mentions(start, len(text))[-1:]
        return last[0] if last and self._is_settled(last[0], start) else None

    def _is_settled(self, mention: Mention, since: int) -> bool:
        return self._is_set_off(mention) and bool(SETTLED_BEFORE.search(self.text[since : mention.start]))

    def _stated(self, start: int, end: int) -> str | None:
        if (whole := _key(self.text[start:end])) in self.labels.written and not self._mentions(start, end):
            return whole
        mentions = self._mentions(start, end)
        # "The answer is hard to find, as billing and sales overlap" states nothing.
        if mentions and len(re.findall(r"\w+", self.text[start : mentions[0].start])) <= 4:
            return self._unhedged(mentions[0], since=start)
        return self._implied(start, end)

    def _mentions(self, start: int, end: int, *, denied: bool = False) -> list[Mention]:
        text, found, denial_end = self.text, [], None
        for match in self.labels.pattern.finditer(text, start, end):
            if stands_alone(text, *match.span()) and self._is_meant(match):
                before = text[max(match.start() - 40, 0) : match.start()]
                # "No negative or neutral words" denies both, where "not sales, billing" denies one.
                goes_on: bool = denial_end is not None and text[denial_end : match.start()] in (
                    " or ",
                    " and ",
                    " nor ",
                )
                denial_end = match.end() if goes_on or DENIED_BEFORE.search(before) else None
                if denied == bool(denial_end or DENIED_AFTER.match(text, match.end())):
                    found.append(Mention(_key(match[0]), *match.span()))
        return found

    def _is_meant(self, match: re.Match[str]) -> bool:
        """Some labels are also everyday words, as in "a cat" and "no doubt"."""
        text, (start, end) = self.text, match.span()
        if len(match[0]) == 1 and match[0].isalpha():
            if re.search(r"(?:\w'|°)$", text[max(start - 2, 0) : start]) or text.startswith(("++", "#"), end):
                return False
            if match[0].islower():
                return text[end : end + 1] == ")"
            is_near = match[0].lower() <= chr(ord(max(self.labels.written)[0]) + 2)
            return text[end : end + 1] == ")" or (is_near and names_option(text, start))
        return match[0].lower() not in ("no", "other", "none") or bool(ENDS_PHRASE.match(text, end))

    def _opens(self, mention: Mention) -> bool:
        """As in "No, because …", "B) Paris", "Team: sales" or a label on a line of its own."""
        text = self.text
        is_question = text[mention.end :].lstrip("*_").startswith("?")
        return _is_bare(text[: mention.start]) and self._is_set_off(mention) and not is_question

    def _is_set_off(self, mention: Mention) -> bool:
        return bool(ENDS_PHRASE.match(self.text, mention.end)) or self.text.startswith(")", mention.end)

    def _is_list(self, mentions: list[Mention]) -> bool:
        """A reply that goes through the labels in turn, or changes its mind, hasn't chosen the first."""
        text, first = self.text, mentions[0]
        for mention in mentions:
            lead = text[sentence_start(text, mention.start) : mention.start]
            is_listed = _is_bare(lead) and self._is_set_off(mention)
            if mention.label != first.label and (is_listed or re.search(r"(?i)\b(wait|actually)\b", lead)):
                return True
        return False

    def _prevailing(self, mentions: list[Mention]) -> Mention:
        text, last = self.text, mentions[-1]
        if len({mention.label for mention in mentions}) == 1:
            return last
        conceded = [clause.span() for clause in CONCESSION.finditer(text)]
        main = [mention for mention in mentions if not any(start < mention.start < end for start, end in conceded)]
        if len({mention.label for mention in main}) == 1:
            return main[-1]
        affirmed = [mention for mention in mentions if AFFIRMED.match(text, mention.end)]
        if len({mention.label for mention in affirmed}) == 1:
            return affirmed[-1]
        start = sentence_start(text, last.start)
        turns = [turn.end() for turn in CONCLUDES.finditer(text, start, last.start)]
        turns += [start + turn.end() for turn in re.finditer(r"(?i)\bactually\b", text[start : last.start])]
        but = text.rfind("but ", start, last.start)
        if but >= 0 and self._is_settled(last, but):
            return last
        concluded = {mention.label for mention in mentions if turns and mention.start >= max(turns)}
        stands_apart = "\n\n" in text[mentions[-2].end : last.start] and _key(text[start:]) == last.label
        if len(concluded) == 1 or stands_apart:
            return last
        bold = [mention for mention in mentions if text[: mention.start].rstrip("(").endswith("**")]
        if len({mention.label for mention in bold}) == 1:
            return bold[-1]
        raise self._hedge(mentions)

    def _unhedged(self, chosen: Mention, since: int | None = None) -> str:
        text = self.text
        start = sentence_start(text, chosen.start) if since is None else since
        end = sentence_end(text, chosen.end)
        for other in self._mentions(start, sentence_end(text, len(text) - len(text[end + 1 :].lstrip()))):
            left, right = sorted((chosen, other), key=lambda mention: mention.start)
            if other.label != chosen.label and (
                JOINED.fullmatch(text, left.end, right.start)
                or (other is right and re.search(r"\b[Oo]r[ *_(]+$", text[left.end : right.start]))
                or (other is right and DOUBTED_BEFORE.search(text[left.end : right.start]))
                or (other is right and DOUBTED_AFTER.match(text, other.end))
            ):
                raise self._hedge([left, right])
        clause = CONCLUDES.split(text[start : chosen.start])[-1]
        own = CLAUSE_END.split(CONCLUDES.split(text[sentence_start(text, chosen.start) : chosen.start])[-1])[-1]
        is_rejected = (since is None and NEGATED.search(own)) or DISBELIEVED.search(own)
        if is_rejected or UNSURE.search(clause) or text[end : end + 1] == "?":
            raise NoLabel(f"The answer mentions {quoted(self.labels.shown(chosen.label))} without committing to it.")
        return chosen.label

    def _implied(self, start: int, end: int) -> str | None:
        """By denying the opposite label, or by giving an option's text in place of its letter."""
        if not self.labels.are_letters:
            denied = {mention.label for mention in self._mentions(start, end, denied=True)}
            is_sure = len(denied) == 1 and not UNSURE.search(self.text, start, end)
            return self.labels.opposite(denied.pop()) if is_sure else None
        stated, data = _key(self.text[start:end]), self.context.problem.data
        options = OPTION.findall("\n".join(as_text(value) for name, value in data.items() if name != "expected"))
        letters = {letter.lower() for letter, option in options if _key(option) == stated}
        return letters.pop() if len(letters) == 1 else None

    def _hedge(self, mentions: list[Mention]) -> NoLabel:
        labels = list(dict.fromkeys(quoted(self.labels.shown(mention.label)) for mention in mentions))
        return NoLabel(f"The answer doesn't settle on one label: it names {' and '.join(labels[:3])}.")


def _is_bare(lead: str) -> bool:
    return not FIELD.sub("", lead).strip(WRAPPING + "#")


def _key(text: str) -> str:
    """The same for (B) and b, and for card_arrival and Card arrival."""
    bare = unicodedata.normalize("NFC", text).strip(WRAPPING) or text.strip()
    return " ".join(re.sub(r"_|(?<=\w)-(?=\w)", " ", bare).lower().translate(PLAIN_SIGNS).split())
