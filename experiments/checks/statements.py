"""Which part of a reply gives its answer, and where it states that outright."""

import re
from collections.abc import Callable
from typing import NamedTuple

# Only the ends of a very long reply are read: that is where an answer is stated.
READ_CHARACTERS = 20_000
MOST_TRIED = 10
BOX = re.compile(r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|<(?i:answer>([^<]*)</answer>)")
CITATION = re.compile(r"\[\d{1,2}\]")
JOINED_BOXES = re.compile(r"\}(?:\$|\\\))?,? or (?:\$|\\\()?\\boxed\{")
SENTENCE_END = re.compile(r"[.!?\n。](?:(?<=[\n。])|(?<!i\.e\.)(?<!e\.g\.)(?=[*_\"')]*(?:\s|$)))")
FILLER = r"[\s*_`\"'“”‘’:：=]*"
LINK = (
    r"[*_\"']*\s?(?:[:=：]|[-–—] )|[*_]*[ \t]*\n|"
    r"(?: (?:to|for|of) (?:\w+ ){0,3}?\w+| here)? (?:is|would be|should be|must be|will be)\b"
)
ANSWER_ABROAD = {
    "antwort|antwoord|respuesta|resposta|risposta|réponse|ответ|jawaban|उत्तर|الجواب": (
        r"(?: correc?t[ae]| corretta)?(?:[*_]* ?[:—]| (?:ist|lautet|is|es|est|é|è|adalah|هو)\b)"
    ),
    "答案|答え|正解|정답": "[是为為は은:：]+",
}


class Cues:
    """Finds any of some words in lower case, each with the pattern that must follow it.

    A regular expression would try them at every character, which is many times slower than looking for each word.
    """

    def __init__(self, phrases: dict[str, str]) -> None:
        self._patterns = [
            (word, rf"(?<![a-z]){re.escape(word)}(?:{following})")
            for words, following in phrases.items()
            for word in words.split("|")
        ]

    def spans(self, text: str) -> list[tuple[int, int]]:
        text, found = lowered(text), []
        for word, pattern in [pair for pair in self._patterns if pair[0] in text]:
            start, matcher = -1, re.compile(pattern)
            while (start := text.find(word, start + 1)) >= 0:
                if match := matcher.match(text, start):
                    found.append(match.span())
        return sorted(found)


RETRACTIONS = Cues(
    {
        "wait": r"(?<!to wait)(?= ?[,.!:—…-]| no\b)",
        "actually": r"(?<![a-z] actually)|(?<=\bis actually)|(?<='s actually)",
        "sorry": r"\b(?! for)",
        "correction": r"(?=\W*:)",
        "oops|i mean|i meant|on second thought|on reflection|scratch that|just kidding": r"\b",
        "that|this": r"(?:'s| is| was) (?:wrong|incorrect|not right)\b",
    }
)
AFTERWORD = re.compile(
    r"[.!\n](?:\s?(?i:let me know|feel free|would you like|(?:do you )?want me|happy to|"
    r"if you(?:'d| would| want| need))\b.*\s*\Z|"
    r"(?<=\n)[*_(> ]*(?i:(?:note|tip|confidence|check|verification|to (?:check|verify))[*_]*:|P\.S\.).*\s*\Z|"
    r"(?<=\n)\n(?:Q|Question|Input|Text|Review): )"  # A small model goes on to make up the next example.
)


class Statement(NamedTuple):
    start: int  # Of what is stated.
    end: int
    is_final: bool  # It is boxed, or called final, and so outranks one that isn't.


def cues(nouns: str, others: dict[str, str]) -> Cues:
    """Such words as "the answer is" or "**Answer:**", up to what they announce."""
    phrases = {nouns: LINK} | ANSWER_ABROAD | others
    return Cues({words: f"(?:{following}){FILLER}" for words, following in phrases.items()})


def lowered(text: str) -> str:
    """With every character where it was."""
    return text.replace("İ", "i").lower()


def readable(text: str) -> str:
    half = READ_CHARACTERS // 2
    text = text if len(text) <= READ_CHARACTERS else f"{text[:half]}\n\n{text[-half:]}"
    return JOINED_BOXES.sub(" or ", text.replace("’", "'")).strip()


def unretracted(text: str, answers_from: Callable[[int], object]) -> str:
    """From where the reply last takes back what it said, as in "Wait, no", and answers again."""
    ends = [end for _, end in RETRACTIONS.spans(text)][-MOST_TRIED:]
    return text[next(filter(answers_from, reversed(ends)), 0) :]


def without_afterword(text: str, answers_before: Callable[[int], object]) -> str:
    """Without a closing note or offer, unless the reply has no answer without it."""
    afterword = AFTERWORD.search(text)
    return text[: afterword.start() + 1].rstrip() if afterword and answers_before(afterword.start()) else text


def statements(text: str, announcing: Cues) -> list[Statement]:
    """Those that count most come first: final ones, and later ones before earlier."""
    found = [Statement(*box.span(box.lastindex or 0), True) for box in BOX.finditer(text)]
    for start, end in announcing.spans(text)[-MOST_TRIED:]:
        before = text[max(start - 10, 0) : start].lower()
        if not before.endswith(("wrong ", "incorrect ", "not ", "n't ", "able to ")):
            found.append(Statement(end, sentence_end(text, end), before.endswith(("final ", "final_"))))
    return sorted(found, key=lambda statement: (statement.is_final, statement.start), reverse=True)


def sentence_end(text: str, position: int) -> int:
    return end.start() if (end := SENTENCE_END.search(text, position)) else len(text)


def next_sentence_end(text: str, position: int) -> int:
    rest = text[sentence_end(text, position) + 1 :].lstrip()
    return sentence_end(text, len(text) - len(rest))


def sentence_start(text: str, position: int) -> int:
    start = max(position - 500, text.rfind("\n", 0, position) + 1)
    ends = [end.end() for end in SENTENCE_END.finditer(text, start, position + 1) if end.end() <= position]
    return ends[-1] if ends else start
