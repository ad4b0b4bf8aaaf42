"""Takes worked examples out of a docstring, since they give away hidden inputs. Definitions and notes stay."""

import re
from itertools import groupby

_HEADING = re.compile(r"((for )?exam[pb]les?|\[input/output\] samples)\b ?\d* ?(:|$)", re.IGNORECASE)
_WORKING = re.compile(r">>>|For \w+ = |\w+ = \[")
_OTHER_HEADING = re.compile(r"(note|constrain(ts?)?|variables|restrictions)\b", re.IGNORECASE)
_SENTENCE = re.compile(r"(?!For |Input|Output|Explanation)[A-Z][a-z]+( [^\s=\[(]+){5}")


def without_examples(docstring: str, function: str) -> str:
    call = re.compile(rf"(\* |for |assert )?{re.escape(function)} ?\(")
    kept = []
    in_example = in_explanation = False
    for is_call, run in groupby(docstring.splitlines(), lambda line: bool(call.match(line.strip()))):
        lines = list(run)
        if is_call:
            # Among lines such as `fib(0) = 0`, one that reads `fib(n) = ...` makes the whole a definition.
            general = any(re.match(rf"\s*{re.escape(function)}\([a-z]\)", line) for line in lines)
            in_example = in_example or not general
            kept += [] if in_example else lines
            continue
        for line in lines:
            text = line.strip()
            in_explanation = bool(text) and (in_explanation or text.startswith("Explanation"))
            if _HEADING.match(text) or _WORKING.match(text):
                in_example = True
            elif inline := re.search(rf"For example,? {re.escape(function)}\(", line):
                kept += [] if in_example else [line[: inline.start()]]
                in_example = in_explanation = True
            elif _OTHER_HEADING.match(text) or (_SENTENCE.match(text) and not in_explanation):
                in_example = False
            if not in_example or not text:
                kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in kept)).strip()
