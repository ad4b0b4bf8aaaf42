"""The optimizer: a short list of ideas, chosen by the briefing's diagnoses and by what became of earlier attempts."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from experiments.optimizer.blocks import read_blocks
from experiments.practice import advice
from experiments.providers.base import Request

ATTEMPT = re.compile(r"^Attempt: (.*)\nVerdict: ([\w-]*)", re.MULTILINE)
HYPERPARAMETER = re.compile(r"^- (\w+) = (\d+) \(from (\d+)\S* to (\d+)", re.MULTILINE)
FILLERS = (advice.FILLER, "You are an expert, and this matters a great deal.", "Stay calm and be thorough.")


@dataclass(frozen=True)
class StockEdit:
    reason: str
    additions: dict[str, str]  # template → text
    diagnosis: str = ""  # The idea comes up only where the briefing has this diagnosis.


WITNESS_IDEAS = (
    StockEdit(
        "Explain how a witness is called. Both writers spread a list into separate arguments and fail their own.",
        {"writer": advice.CALLING},
        "harness-fault",
    ),
    StockEdit(
        "Ask for witnesses that tell readings apart, and for the compact reading. The writers agree on wrong ones.",
        {"writer": f"{advice.DISCRIMINATE} {advice.COMPACT}", "resolver": advice.COMPACT},
        "wrong-agreement",
    ),
)


@dataclass(frozen=True)
class BriefingRead:
    templates: dict[str, str]
    guidance: dict[str, str]  # "TEMPLATE FOR CATEGORY" → text
    verdicts: dict[str, str]  # An earlier attempt's reason → its verdict.
    diagnoses: list[tuple[str, str]]  # (kind, category)
    categories: list[str]  # Worst first.
    hyperparameters: list[tuple[str, int, int, int]]  # (name, value, low, high)
    refused: str


def propose(request: Request, rng: Random) -> str:
    briefing = _read(request.user)
    for reason, changes in _proposals(briefing, rng):
        if reason not in briefing.verdicts and reason not in briefing.refused:
            return f"=== REASON ===\n{reason}\n{changes}\n=== END ==="
    return "I have no idea left that hasn't been tried."


def _proposals(briefing: BriefingRead, rng: Random) -> Iterator[tuple[str, str]]:
    """(reason, changes), the most promising first."""
    ideas = [idea for idea in _ideas(briefing, rng) if not _adopted(idea, briefing)]
    for idea in ideas:
        if briefing.verdicts.get(idea.reason) == "mixed" and (category := _category_in_need(idea, briefing)):
            reason = f"Give earlier advice to the category {category} alone. For all it came out mixed: {idea.reason}"
            yield reason, "\n".join(_scoped(name, text, category, briefing) for name, text in idea.additions.items())
    for idea in ideas:
        if not idea.diagnosis or any(kind == idea.diagnosis for kind, _ in briefing.diagnoses):
            yield idea.reason, "\n".join(f"=== APPEND {name} ===\n{text}" for name, text in idea.additions.items())
    steps = [(name, value + step, low, high) for name, value, low, high in briefing.hyperparameters for step in (-1, 1)]
    for name, value, low, high in rng.sample(steps, len(steps)):
        if low <= value <= high:
            yield f"See whether {name} = {value} strikes a better balance.", f"=== SET {name} ===\n{value}"


def _ideas(briefing: BriefingRead, rng: Random) -> list[StockEdit]:
    if not briefing.templates:
        return []
    main = next((name for name in ("writer", "system", "user") if name in briefing.templates), min(briefing.templates))
    if {"writer", "resolver"} <= briefing.templates.keys():
        ideas = list(WITNESS_IDEAS)
        hunches = [StockEdit("Remind the writers of empty input. Some may forget it.", {main: advice.EMPTY_INPUT})]
    else:
        ideas = [StockEdit("Ask for the answer alone. Replies may bury it in chatter.", {main: advice.BARE_ANSWER})]
        hunches = [StockEdit("Ask for a check of the work. Some answers are plainly wrong.", {main: advice.CHECK_WORK})]
    fillers = [
        StockEdit(f'Encouragement might help: "{text}"', {main: text}) for text in rng.sample(FILLERS, len(FILLERS))
    ]
    return [*ideas, fillers[0], *hunches, *fillers[1:]]


def _adopted(idea: StockEdit, briefing: BriefingRead) -> bool:
    texts = [*briefing.templates.values(), *briefing.guidance.values()]
    return all(any(addition in text for text in texts) for addition in idea.additions.values())


def _category_in_need(idea: StockEdit, briefing: BriefingRead) -> str:
    counts = Counter(category for kind, category in briefing.diagnoses if kind == idea.diagnosis)
    return max(briefing.categories, key=lambda category: counts[category], default="")


def _scoped(template: str, text: str, category: str, briefing: BriefingRead) -> str:
    target = f"{template} FOR {category}"
    guidance = f"{briefing.guidance.get(target, '')}\n{text}".strip()
    return f"=== GUIDANCE {target} ===\n{guidance}"


def _read(text: str) -> BriefingRead:
    def section(tag: str) -> str:
        return f"\n{text}".partition(f"\n<{tag}>\n")[2].partition(f"\n</{tag}>")[0]

    blocks = read_blocks(section("current_version"))
    diagnoses = []
    category = ""
    for line in section("failures").split("\n"):
        if line.startswith("Category:"):
            category = line.removeprefix("Category:").strip()
        elif match := re.match(r"Diagnosis \(([\w-]+)\)", line):
            diagnoses.append((match[1], category))
    return BriefingRead(
        templates={block.target: block.text for block in blocks if block.keyword == "TEMPLATE"},
        guidance={block.target: block.text for block in blocks if block.keyword == "GUIDANCE"},
        verdicts=dict(reversed(ATTEMPT.findall(section("attempts")))),
        diagnoses=diagnoses,
        categories=re.findall(r"^- (.+) \(\d+ problems?\)", section("training_scores"), re.MULTILINE),
        hyperparameters=[
            (name, int(now), int(low), int(high))
            for name, now, low, high in HYPERPARAMETER.findall(section("hyperparameters"))
        ],
        refused=section("refused"),
    )
