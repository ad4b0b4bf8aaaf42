"""What the resolver said, read from its reply. Where a reply could mean two things, nothing is guessed."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from experiments.pipelines.witness.execution import meets
from experiments.pipelines.witness.snippets import FENCE, UnreadableReply, final_answer, parse
from experiments.providers.base import Reply
from experiments.sandbox import Raised, Result, Value, show
from experiments.sandbox.inside.encoding import TooLarge, Unsupported

MAX_SENTENCE = 600
MAX_ANSWERS = 200  # Tried in one reply, since reading must not hold up other trials.
MAX_ANSWER = 4_000  # Characters that are searched for one dispute's answer.

ANSWER_KEYS = ("winner", "choice", "answer", "ruling", "verdict", "pick", "option", "letter", "result", "expected")
_NOUN = r"(?i:(?:option|side|choice|answer|result|writer|programmer|implementation) )?"
_MARKS = r"""[ *_`"'(\[]{0,8}"""
_NOT_AN_ARTICLE = r"A(?! (?!(?:is|was|wins|because|since|as|for|on|in|seems|looks|fits|matches)\b)[a-z])"
_LABEL = rf"{_MARKS}{_NOUN}{_MARKS}({_NOT_AN_ARTICLE}|[B-D])(?:['’]s \w+)?(?![\w'’])[*_`\"')\]]*"
_UNDECIDED = r"(?! ?(?:or|and|nor|vs|versus|/|,) ?(?:\w+ )?[A-D]\b)"
_VERDICT = r"(?i:\b(?:winner|choice|answer|ruling|verdict|decision)[* ]{0,3}(?:is:?|:))"
LEADING = re.compile(rf"{_LABEL}{_UNDECIDED}(?= *(?:$|[-–—:.,;(]|(?:because|since|as|for|on|in)\b))", re.MULTILINE)
VERDICT = re.compile(rf"{_VERDICT}\s*{_LABEL}{_UNDECIDED}")
PREFERENCE = re.compile(rf"(?i:\b(?:choose|pick|prefer|select|(?:go|agree|side) with|rule for) ){_LABEL}{_UNDECIDED}")
PRAISE = re.compile(
    rf"(?<!\w){_LABEL} (?:wins|(?:is|was|seems|looks) (?:the )?(?:more )?(?:right|correct|better|best|winner))\b"
)
DOUBT = re.compile(r"(?i)(?:\b(?:not|never|cannot|neither|nor|or|if|whether|unless)|n['’]t)\b[^.,;:\n]*$")
NUMBER = re.compile(r"^[ \t*#>_-]*(?i:dispute *#?)?(\d{1,3})[*_ ]*(?:[:)=]|[.-](?!\d)|(?= [A-D]\b))", re.MULTILINE)
INLINE_NUMBER = re.compile(r"(?:^|[,;.] )(\d{1,3})[:.)] ?(?=[A-D]\b)", re.MULTILINE)
QUOTED_OPTIONS = re.compile(r"^[ \t]*A: .*(?:\n[ \t]*[B-D]: .*)+", re.MULTILINE)
BEFORE_VALUE = re.compile(r"(?i)^.*?\b(?:answer|result|value|ruling|output)[* ]{0,3}(?:is:?|should be|:)")
AFTER_CALL = re.compile(r"^`?\s*(?:==|=>|=|->|→|:|(?:should )?(?:returns?|gives?|is|be)\b)?")
EXCEPTION = re.compile(r"(?i:(?:it )?(?:should )?raises? (?:an? )?)?(\w+)")


@dataclass(frozen=True)
class Dispute:
    call: str
    options: Mapping[str, Result]  # By letter.


@dataclass(frozen=True)
class Choice:
    label: str
    reason: str = ""


def read_choices(reply: Reply, disputes: Sequence[Dispute]) -> list[Choice]:
    """One choice for each dispute. A later answer to a dispute overrides an earlier one."""
    text = FENCE.sub("", QUOTED_OPTIONS.sub("", final_answer(reply.text))).strip()
    missing = 1
    for answers in _layouts(text, disputes):
        found = {
            number: choice
            for number, answer in answers[-MAX_ANSWERS:]
            if 1 <= number <= len(disputes) and (choice := _choice(answer.strip()[:MAX_ANSWER], disputes[number - 1]))
        }
        if len(found) == len(disputes):
            return [found[number] for number in sorted(found)]
        missing = max(missing, min(set(range(1, len(disputes) + 1)) - found.keys()))
    offered = ", ".join(disputes[missing - 1].options)
    raise UnreadableReply(f'It has no line such as "{missing}: A" that picks one of {offered}.')


def read_rule(reply: Reply) -> str:
    rule = _sentence(re.split(r"(?im)^[ \t*#]*(?:general )?rule[*]*:", final_answer(reply.text))[-1])
    if not rule or reply.finish == "refusal":
        raise UnreadableReply("It states no rule.")
    return rule


def _layouts(text: str, disputes: Sequence[Dispute]) -> Iterator[list[tuple[int, str]]]:
    """Each way in which the reply might be divided among the disputes, as (number, answer)."""
    numbers = range(1, len(disputes) + 1)
    if len(disputes) == 1 and _by_value(text, disputes[0]):
        yield [(1, text)]
    for pattern in (NUMBER, INLINE_NUMBER):
        _, *parts = pattern.split(text)
        yield [(int(number), answer) for number, answer in zip(parts[::2], parts[1::2], strict=True)]
    with suppress(ValueError, RecursionError):
        start = re.search(r"[{\[]", text)
        yield _json_answers(json.JSONDecoder().raw_decode(text, start.start())[0], numbers) if start else []
    lines = [line for line in text.split("\n") if line.strip()]
    yield [(number, line) for line in lines for number in numbers if disputes[number - 1].call in line]
    if len(disputes) > 1 and NUMBER.search(text):
        return
    for answers in (lines, text.split(",")):
        if len(answers) == len(disputes) > 1:
            yield list(enumerate(answers, 1))
    # A letter is the same writer's side in every dispute, so one letter can answer them all.
    mentioned = set(re.findall(r"\b[A-D]\b", text))
    singles_out = re.search(r"(?i)\d|\b(?:first|second|last)\b", text) or any(each.call in text for each in disputes)
    if len(disputes) == 1 or (len(mentioned) == 1 and not singles_out):
        yield [(number, text) for number in numbers]


def _json_answers(data: object, numbers: Sequence[int]) -> list[tuple[int, str]]:
    """`numbers` are the disputes that this part of the JSON speaks of."""

    def entry(item: object, number: int) -> list[tuple[int, str]]:
        return _json_answers(item if isinstance(item, dict) else {"choice": item}, [number])

    if isinstance(data, list) and len(data) == len(numbers):
        return [pair for number, item in zip(numbers, data, strict=True) for pair in entry(item, number)]
    fields = {key.lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
    if key := next((key for key in ANSWER_KEYS if key in fields), None):
        reason = f" - {fields['reason']}" if fields.get("reason") else ""
        own = str(fields.get("dispute", fields.get("number", "")))
        return [(number, f"{fields[key]}{reason}") for number in ([int(own)] if own.isdecimal() else numbers)]
    answers = []
    for key, value in fields.items():
        numbered = re.fullmatch(r"(?:dispute[ _]?)?(\d{1,3})", key)
        answers += entry(value, int(numbered[1])) if numbered else _json_answers(value, numbers)
    return answers


def _choice(answer: str, dispute: Dispute) -> Choice | None:
    for line in answer.split("\n"):
        if dispute.call in line and (choice := _by_value(_after_call(line, dispute), dispute)):
            return _by_letter(answer, dispute) or choice
    answer = _after_call(answer, dispute) if answer.lstrip("`* ").startswith(dispute.call) else answer
    return _by_value(answer, dispute) or _by_letter(answer, dispute)


def _after_call(text: str, dispute: Dispute) -> str:
    before, _, after = text.partition(dispute.call)
    if raises := re.search(r"raises\((\w+)\)", before):
        return raises[1]
    return AFTER_CALL.sub("", after).strip()


def _by_letter(answer: str, dispute: Dispute) -> Choice | None:
    leading = LEADING.match(answer)
    if leading:  # The rest of its line is its reason, which may speak of the other letters.
        stated = list(VERDICT.finditer(answer, len(answer.partition("\n")[0])))[-1:] or [leading]
    else:
        matches = (match for pattern in (VERDICT, PREFERENCE, PRAISE) for match in pattern.finditer(answer))
        stated = [match for match in matches if not DOUBT.search(answer[: match.start(1)][-80:])]
    if len({match[1] for match in stated}) != 1 or stated[0][1] not in dispute.options:
        return None
    reason = answer[leading.end() :].partition("\n")[0] if leading and stated == [leading] else answer
    return Choice(stated[0][1], _sentence(reason))


def _by_value(answer: str, dispute: Dispute) -> Choice | None:
    """The result itself, with or without a reason after it."""
    line = answer.partition("\n")[0]
    head, *reason = re.split(r" [-–—] |,? because | +# ", line, maxsplit=1)
    for text, why in ((answer, ""), (head, "".join(reason)), (BEFORE_VALUE.sub("", head), "".join(reason))):
        text = text.strip(" *`").removesuffix(".").strip("*`")
        labels = [label for label, option in dispute.options.items() if _states(text, option)]
        if len(labels) == 1 and text not in dispute.options and (text == answer or line == answer or reason):
            return Choice(labels[0], _sentence(why))
    return None


def _states(text: str, option: Result) -> bool:
    if isinstance(option, Raised):
        named = EXCEPTION.fullmatch(text)
        return named is not None and named[1] == option.name
    if text == show(option, MAX_ANSWER):
        return True
    try:
        [statement] = parse(text).body
        return isinstance(statement, ast.Expr) and meets(option, Value.of(ast.literal_eval(statement.value)))
    except (SyntaxError, ValueError, TypeError, RecursionError, Unsupported, TooLarge):
        return bool(text) and meets(option, Value.of(text))  # A string without its quotes.


def _sentence(text: str) -> str:
    return " ".join(text.split()).lstrip("*_`\"')]}.,:;-–— ")[:MAX_SENTENCE]
