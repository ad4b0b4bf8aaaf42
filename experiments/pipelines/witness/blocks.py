"""The values of the templates' placeholders. Each is set off from the advice around it."""

from collections.abc import Sequence

from experiments.pipelines.witness.assertions import MAX_EXPRESSION, Witness
from experiments.pipelines.witness.choices import Dispute
from experiments.pipelines.witness.trace import Ruling, Writer, WriterRound
from experiments.pipelines.witness.witnesses import WitnessRecord
from experiments.sandbox import Failure, Raised, Result, show

TAGS = ("your_code", "frozen", "feedback", "disputes", "your_reply")
RULE = "General rule: "
BROKEN = "You break a frozen witness: "


def tagged(tag: str, lines: Sequence[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"]) if lines else ""


def spec(source: str) -> str:
    """In a fence, which a model answers with code. Small models answer a tag by repeating it."""
    return f"```python\n{source}\n```"


def in_full(result: Result) -> str:
    return show(result, MAX_EXPRESSION)


def frozen(entries: Sequence[WitnessRecord], rules: Sequence[str]) -> str:
    return tagged("frozen", [*_witnesses(entries), *(RULE + rule for rule in rules)])


def disputes(listed: Sequence[Dispute]) -> str:
    lines = []
    for number, dispute in enumerate(listed, 1):
        lines.append(f"{number}. {dispute.call}")
        lines += [f"   {label}: {in_full(result)}" for label, result in dispute.options.items()]
    return tagged("disputes", lines)


def returning(entries: Sequence[WitnessRecord]) -> str:
    return tagged("disputes", _witnesses(entries))


def feedback(
    writer: Writer, turn: WriterRound, entries: Sequence[WitnessRecord], contributed: bool, escalate: bool
) -> str:
    """Code that gives no result is always reported. Only escalation points out which witnesses it breaks."""
    lines = [f"Not counted as a witness: {item['source']} ({item['reason']})" for item in turn["ignored"][:5]]
    if not contributed:
        lines.append("You have not contributed a witness yet. Give at least one.")
    if turn["load_error"]:
        return tagged("feedback", [f"Your code {turn['load_error']}", *lines])
    for entry in (entry for entry in entries if writer in entry.failing):
        result = entry.results[writer]
        if escalate and entry.expected is not None:
            settled = f"{_grounds(entry.ruling)}: {in_full(entry.expected)}"
            lines.append(f"{BROKEN}{entry.call}\n  Your result: {show(result)}\n  {settled}")
        elif isinstance(result, Failure):
            lines.append(f"On {entry.call} your code {show(result)}.")
    return tagged("feedback", lines)


def _grounds(ruling: Ruling | None) -> str:
    if ruling is None:
        return "Both of you agreed on"
    return f"The resolver ruled ({ruling['reason']})" if ruling["reason"] else "The resolver ruled"


def _witnesses(entries: Sequence[WitnessRecord]) -> list[str]:
    return [
        str(
            Witness(entry.call, entry.expected.name, raises=True)
            if isinstance(entry.expected, Raised)
            else Witness(entry.call, in_full(entry.expected))
        )
        for entry in entries
        if entry.expected is not None
    ]
