"""Telling a model's answer from the reasoning that it wrote before it.

Servers that have no field for reasoning leave it in the text, between tags. Only tags at the start of the text count,
so that an answer may speak of them.
"""

import re

NAMES = "think|thinking|thought|reasoning|seed:think"
PAIRS = {
    **{f"<{name}>": f"</{name}>" for name in NAMES.split("|")},
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
OPENING = re.compile(rf"[\s\ufeff]*({'|'.join(map(re.escape, PAIRS))})", re.IGNORECASE | re.ASCII)
CLOSING = {opening: re.compile(re.escape(closing), re.IGNORECASE) for opening, closing in PAIRS.items()}
# Some chat templates put the opening tag in the prompt. A tag in quotes or code is being spoken of.
LONE_CLOSING = re.compile(r"""(?<![`'"])(?:</(?:think|thinking|seed:think)>|\[/THINK\]|◁/think▷)(?![`'"])""")
CHANNEL_END = "<|end|><|start|>assistant"


def split_reasoning(text: str) -> tuple[str, str]:
    """The answer and the reasoning. Reasoning that is never closed was cut off, and leaves no answer."""
    thoughts, position = [], 0
    while opening := OPENING.match(text, position):
        closing = CLOSING[opening[1].lower()].search(text, opening.end())
        end, position = closing.span() if closing else (len(text), len(text))
        thoughts.append(text[opening.end() : end].removesuffix(CHANNEL_END).strip())
    if thoughts:
        return text[position:].lstrip(), "\n\n".join(filter(None, thoughts))
    if lone := LONE_CLOSING.search(text):
        before = text[: lone.start()]
        is_quoted = before.lstrip().startswith("{") or before.count("```") % 2
        if lone[0].replace("/", "") not in before and not is_quoted:
            return text[lone.end() :].lstrip(), before.strip()
    return text, ""
