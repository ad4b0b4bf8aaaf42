"""A trace as the optimizer reads it. Only the fields named here reach it, and no result of a hidden test."""

from experiments.pipelines.witness.task import Task
from experiments.pipelines.witness.trace import Round, WitnessRow, WitnessTrace

MAX_ROWS = 4  # Of one round.
MAX_CODE = 700


def brief(task: Task, trace: WitnessTrace) -> str:
    lines = [task.spec]
    for each in trace.get("rounds", []):
        lines += _round(task, each)
    if rounds := trace.get("rounds"):
        for writer, turn in rounds[-1]["writers"].items():
            if turn["code"] and not _holds_reference(task, turn["code"]):
                lines.append(f"Final code of writer {writer.upper()}:\n{turn['code'][:MAX_CODE]}")
    if deadlock := trace.get("deadlock"):
        lines.append(f"Deadlock: {deadlock['cause']}")
    if unparseable := trace.get("unparseable"):
        lines.append(f"The reply at {unparseable['positions'][-1]} could not be read. {unparseable['reason']}")
    # A model may hit upon a hidden input by itself, anywhere in its code or its reasons.
    hidden = [text.strip() for text in task.inputs]
    return "\n".join(line for line in "\n".join(lines).split("\n") if not any(text in line for text in hidden))


def _round(task: Task, this: Round) -> list[str]:
    agreed = sum(row["state"] == "agreed" for row in this["witnesses"])
    troubled = [row for row in this["witnesses"] if row["failing"] or row["state"] in ("ruled", "open")]
    lines = [f"Round {this['number']}: {agreed} witnesses agreed, {len(troubled)} disputed or broken."]
    for writer, turn in this["writers"].items():
        if turn.get("contributed") is False:
            lines.append(f"- Writer {writer.upper()} gave no witness that counts.")
        reasons = {turn["load_error"], *(f"had a witness ignored. {item['reason']}" for item in turn["ignored"])}
        lines += [f"- Writer {writer.upper()} {reason}" for reason in sorted(reasons - {""})[:MAX_ROWS]]
    lines += [_row(row) for row in troubled if not task.is_hidden(row["call"])][:MAX_ROWS]
    if this["rule"]:
        lines.append(f"- General rule: {this['rule']}")
    return lines


def _row(row: WitnessRow) -> str:
    parts = [f"{writer.upper()} expects {claim}" for writer, claim in row["claims"].items()]
    parts += [f"{writer.upper()} gives {result}" for writer, result in row["results"].items()]
    parts.append("no ruling" if row["expected"] is None else f"{row['state']}: {row['expected']}")
    return f"- {row['call'][:200]}: {'; '.join(parts)}"


def _holds_reference(task: Task, code: str) -> bool:
    """A writer may have written the very same lines."""
    return "".join(task.body.split()) in "".join(code.split())
