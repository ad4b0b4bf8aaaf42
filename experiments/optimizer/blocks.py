"""Splitting the optimizer's reply into blocks, as models really write them."""

import re
from dataclasses import dataclass

from experiments.text import storable

KEYWORD = r"(?P<keyword>REASON|APPEND|TEMPLATE|REPLACE|WITH|GUIDANCE|SET|MODEL|END)(?:(?<=REASON)S|(?<=MODEL)S)?\b"
HEADER = re.compile(rf"[ \t#*`]*={{2,}} ?{KEYWORD}(?P<rest>.*)", re.IGNORECASE)
# Small models drop the signs: "APPEND user: Be exact." That could be a template's own text, so it counts only in a
# reply that has no change under a proper header.
LOOSE_HEADER = re.compile(
    rf"[ \t#*`]*(?=[A-Z]{{3}}(?<!END)|END\W*$|(?:Reasons?|Append)(?: \w+){{0,2}}\**:)(?i:{KEYWORD})(?P<rest>.*)"
)
CLOSER = re.compile(r"={2,} ?END (?:REASON|APPEND|TEMPLATE|REPLACE|GUIDANCE|SET)\b.*")
SIGNS = re.compile("==")
SIGNS_OR_COLON = re.compile(r"==|:\** ")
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
    is_loose = all(start["keyword"].upper() in WITHOUT_TARGET for start in map(header, lines) if start)
    found: list[tuple[str, str, list[str]]] = [("", "", [])]
    for line in lines:
        if not (start := header(line) or (is_loose and LOOSE_HEADER.fullmatch(line))):
            if not CLOSER.fullmatch(line):
                found[-1][2].append(line)
            continue
        keyword = start["keyword"].upper()
        target, same_line = _split_header(keyword, start["rest"], is_loose)
        found.append((keyword, target.strip(DECORATION), [same_line.lstrip(" \t=*:")]))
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


def _split_header(keyword: str, rest: str, is_loose: bool) -> tuple[str, str]:
    """The target, and any of the block's text that is on the header's own line."""
    rest = rest.rstrip(" \t*").removesuffix("=`").rstrip("= ").lstrip(" \t=*:")
    if keyword in WITHOUT_TARGET:
        return "", rest
    # A category's name may hold a colon.
    parts = (SIGNS if keyword == "GUIDANCE" and not is_loose else SIGNS_OR_COLON).split(rest, maxsplit=1)
    return parts[0], "".join(parts[1:])


def _body(lines: list[str], in_fence: bool) -> str:
    text = "\n".join(lines).rstrip().lstrip("\n")
    if in_fence and text.count("```") % 2 == 1:  # The fence around the whole reply closes here.
        text = text.rpartition("```")[0].rstrip()
    fenced = FENCED.fullmatch(text)
    return fenced[1].rstrip() if fenced and "```" not in fenced[1] else text
