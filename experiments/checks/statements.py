"""Where a reply states its answer outright."""

import re
from typing import NamedTuple

# Only the ends of a very long reply are read: that is where an answer is stated.
READ_CHARACTERS = 20_000
MOST_STATEMENTS = 10
BOX = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|<answer>([^<]*)</answer>", re.I)
SENTENCE_END = re.compile(r"[.!?](?<!i\.e\.)(?<!e\.g\.)(?=[*_\"')]*(?:\s|$))|[\n。]")
FILLER = r"[\s*_`\"'“”‘’:：=]*"
JOINED_BOXES = re.compile(r"\}(?:\$|\\\))?,? or (?:\$|\\\()?\\boxed\{")
ANSWER_ABROAD = (
    r"(?:antwort|antwoord|respuesta|resposta|risposta|réponse|ответ|jawaban|उत्तर|الجواب)(?: correc?t[ae]| corretta)?"
    r"(?:[*_]* ?[:—]| (?:ist|lautet|is|es|est|é|è|adalah|هو)\b)|(?:答案|答え|正解|정답)[是为為は은:：]+"
)
NOT = r"\b(?:not|never|nicht|kein\w*|pas|não|no es|non è|niet|не)|n't|不是"
RETRACTION = re.compile(
    r"\b(?:(?<!to )wait(?= ?[,.!:—…-]| no\b)|(?:(?<![a-z] )|(?<=\bis )|(?<='s ))actually|sorry(?! for)|oops|I meant?|"
    r"correction(?=\W*:)|on (?:second thought|reflection)|scratch that|"
    r"(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right))\b",
    re.I,
)
# What follows such words in their clause is only wondered about.
DISBELIEF = r"(?:not|n't) (?:think|believe)|I doubt|(?:whether|(?<=\w )if)\b(?=[^,]*$)"
# Follows what it rejects, as in "is close but wrong" or "is a trap".
REJECTION = (
    r"(?:is|are|seems|looks|would be|can be) (?:(?:\w+,? ){1,2}but (?:is |it's )?|also |clearly |an? (?:common )?)?"
    r"(?:not|wrong|incorrect|false|unlikely|ruled out|eliminated|distractor|trap|mistake|misconception)\b"
)


class Statement(NamedTuple):
    start: int  # Of what is stated.
    end: int
    is_final: bool  # It is boxed, or called final, and so outranks one that isn't.


def cue(nouns: str, *others: str) -> re.Pattern[str]:
    """Matches such words as "the answer is" or "**Answer:**", up to what they announce."""
    linked = (
        rf"(?:{nouns})(?:[*_\"']*\s?(?:[:=：]|[-–—] )|[*_]*[ \t]*\n|"
        r"(?: (?:to|for|of) (?:\w+ ){0,3}?\w+| here)? (?:is|would be|should be|must be|will be)\b)"
    )
    cues = "|".join([linked, ANSWER_ABROAD, *others])
    return re.compile(rf"(?P<final>final[ _])?(?<![a-z])(?<!wrong )(?<!incorrect )(?:{cues}){FILLER}", re.I)


def readable(text: str) -> str:
    half = READ_CHARACTERS // 2
    text = text if len(text) <= READ_CHARACTERS else f"{text[:half]}\n\n{text[-half:]}"
    return JOINED_BOXES.sub(" or ", text.replace("’", "'")).strip()


def statements(text: str, cues: re.Pattern[str]) -> list[Statement]:
    """Those that count most come first: final ones, and later ones before earlier."""
    found = [Statement(*box.span(box.lastindex or 0), True) for box in BOX.finditer(text)]
    cued = list(cues.finditer(text))[-MOST_STATEMENTS:]
    found += [Statement(match.end(), sentence_end(text, match.end()), bool(match["final"])) for match in cued]
    return sorted(found, key=lambda statement: (statement.is_final, statement.start), reverse=True)


def sentence_end(text: str, position: int) -> int:
    return end.start() if (end := SENTENCE_END.search(text, position)) else len(text)


def sentence_start(text: str, position: int) -> int:
    ends = SENTENCE_END.finditer(text, max(position - 500, 0), position + 1)
    return max((end.end() for end in ends if end.end() <= position), default=max(position - 500, 0))
