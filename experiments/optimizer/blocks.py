"""Splitting the optimizer's reply into blocks, as models really write them."""

import re
from dataclasses import dataclass

from experiments.text import storable

KEYWORD = r"(?P<keyword>REASON|APPEND|TEMPLATE|REPLACE|WITH|GUIDANCE|SET|MODELS?|END)\b"
HEADER = re.compile(rf"[ \t#*`]*={{2,}} ?{KEYWORD}(?P<rest>.*)", re.IGNORECASE)
# Markdown headings and bare capitals could be a template's own text, so they count only in a reply with no others.
LOOSE_HEADER = re.compile(rf"[ \t#*`]*{KEYWORD}(?P<rest>.*)")
CLOSER = re.compile(r"={2,} ?END (?:REASON|APPEND|TEMPLATE|REPLACE|GUIDANCE|SET)\b.*")
DECORATION = " \t=*`:\"'"
FENCED = re.compile(r"```(?:text|txt|md|markdown|plaintext)?\n(.*)\n```", re.DOTALL)
WITHOUT_TARGET = ("REASON", "WITH", "END")


@dataclass(frozen=True)
class Block:
    keyword: str
    target: str
    text: str


def read_blocks(reply: str) -> list[Block]:
    """The first block has no keyword: it is what came before any header. Nothing after END is read."""
    reply = storable(reply).replace("\r\n", "\n")
    if reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    lines = reply.split("\n")
    match = header if any(map(header, lines)) else LOOSE_HEADER.fullmatch
    found: list[tuple[str, str, list[str]]] = [("", "", [])]
    for line in lines:
        if not (start := match(line)):
            if not CLOSER.fullmatch(line):
                found[-1][2].append(line)
            continue
        keyword = start["keyword"].upper()
        target, _, same_line = start["rest"].partition("==")
        if keyword in WITHOUT_TARGET and not same_line:
            target, same_line = "", target
        found.append((keyword, target.strip(DECORATION), [same_line.lstrip(DECORATION)]))
        if keyword == "END":
            break
    in_fence = "\n".join(found[0][2]).count("```") % 2 == 1
    return [Block(keyword, target, _body(body, in_fence)) for keyword, target, body in found]


def header(line: str) -> re.Match[str] | None:
    """Not "=== End of examples ===" or "== With care ==", which are a template's own headings."""
    found = HEADER.fullmatch(line)
    if found and found["keyword"].upper() in ("WITH", "END") and found["rest"].partition("==")[0].strip(DECORATION):
        return None
    return found


def _body(lines: list[str], in_fence: bool) -> str:
    text = "\n".join(lines).rstrip().lstrip("\n")
    if in_fence and text.count("```") % 2 == 1:  # The fence around the whole reply closes here.
        text = text.rpartition("```")[0].rstrip()
    fenced = FENCED.fullmatch(text)
    return fenced[1].rstrip() if fenced and "```" not in fenced[1] else text
