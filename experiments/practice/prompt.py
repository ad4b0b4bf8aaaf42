"""What the practice writer and resolver take from a prompt, whatever template it came from."""

import re
from dataclasses import dataclass

from experiments.pipelines.witness import blocks
from experiments.practice.advice import HeededAdvice, advice_in
from experiments.practice.study import RAISES, Study

SPEC = re.compile(r"```python\n(.*?)\n```", re.DOTALL)
BLOCK = re.compile(rf"<({'|'.join(blocks.TAGS)})>\n(.*?)\n</\1>", re.DOTALL)
COUNT = re.compile(r"\b(\d{1,2}|no) witnesses", re.IGNORECASE)
DEFAULT_COUNT = 4


@dataclass(frozen=True)
class Prompt:
    advice: HeededAdvice
    witnesses: int
    code: str
    frozen: dict[str, str]  # call → result
    has_rule: bool
    shows_breaks: bool
    disputes: list[tuple[str, dict[str, str]]]  # (call, label → result)


def read_prompt(text: str, study: Study) -> Prompt:
    found = dict(BLOCK.findall(text))
    instructions = SPEC.sub("", BLOCK.sub("", text))
    count = [str(DEFAULT_COUNT), *COUNT.findall(instructions)][-1]
    disputes: list[tuple[str, dict[str, str]]] = []
    for line in found.get("disputes", "").split("\n"):
        if match := re.match(r"\d+\. (.*)", line):
            disputes.append((match[1], {}))
        elif disputes and (match := re.match(r" +([A-D]): (.*)", line)):
            disputes[-1][1][match[1]] = match[2]
    return Prompt(
        advice=advice_in(instructions),
        witnesses=int(count) if count.isdigit() else 0,
        code=found.get("your_code", ""),
        frozen=_frozen(found.get("frozen", ""), study),
        has_rule=blocks.RULE in found.get("frozen", ""),
        shows_breaks=blocks.BROKEN in found.get("feedback", ""),
        disputes=disputes,
    )


def _frozen(block: str, study: Study) -> dict[str, str]:
    frozen = {}
    for line in block.split("\n"):
        if match := re.fullmatch(r"with pytest\.raises\((\w+)\): (.*)", line):
            frozen[match[2]] = RAISES + match[1]
        elif match := re.fullmatch(r"assert (.*?\)) == (.*)", line):
            frozen[match[1]] = match[2]
    return {call: result for call, result in frozen.items() if call in study.readings[0].results}
