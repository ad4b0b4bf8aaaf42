"""What the optimizer reads. Each part is built from named fields of training data; nothing is passed on whole."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from experiments.errors import InputError
from experiments.optimizer import changes
from experiments.optimizer.answers import Answers, LeakFilter
from experiments.optimizer.findings import Attempt, Findings, TrainingTrial
from experiments.optimizer.instructions import INSTRUCTIONS, closing
from experiments.optimizer.invariants import examples_allowed
from experiments.pipelines.base import Hyperparameter, Pipeline

LIMIT = 40_000
LARGEST_VERSION = 200_000
# Shares of the room. The failures get whatever these leave.
SCORES_SHARE, COMMENTS_SHARE, ATTEMPTS_SHARE, SUCCESSES_SHARE = 0.1, 0.15, 0.25, 0.1
FEWEST_FAILURES = 6
LONGEST_REMARK = 1000
LATEST_COMMENTS = 3
LONGEST_TOOLS = 6000
LONGEST_DIFF = 1500
TAGS_AND_GAPS = 300


@dataclass(frozen=True)
class Briefing:
    system: str
    user: str
    trial_ids: list[int]


def write_briefing(
    pipeline: Pipeline, findings: Findings, limit: int = LIMIT, answers: Answers | None = None
) -> Briefing:
    """At most `limit` characters besides the current version, which is shown whole since it is to be edited."""
    answers = answers or Answers(pipeline, findings.problems)
    leak_filter = answers.leak_filter
    sizes: dict[str, int] = defaultdict(int)
    for problem in findings.problems:
        if problem.split == "train":
            sizes[problem.category] += 1
    categories = sorted(sizes, key=lambda name: findings.scores.get(name, {}).get("score", float("inf")))
    values = findings.parent.hyperparameters
    sections = {
        "rules": pipeline.rules,
        "limits": _limits(pipeline, findings, answers, sizes),
        "tools": _tools(findings),
        "score": "M = " + " + ".join(f"{metric.weight:g} × {name}" for name, metric in findings.weights.items()),
        "hyperparameters": "\n".join(
            _hyperparameter(name, hyperparameter, values.get(name))
            for name, hyperparameter in pipeline.hyperparameters.items()
        ),
    }
    last = closing(changes.names(findings.parent))
    room = limit - sum(map(len, (INSTRUCTIONS, last, *sections.values()))) - TAGS_AND_GAPS

    score_lines = (_score_line(name, sizes[name], findings.scores.get(name, {})) for name in categories)
    scores = "\n".join(_fitting(score_lines, room * SCORES_SHARE))
    remarks = (f"- {_line(text)}" for text in reversed(findings.comments) if leak_filter.allows(text))
    comments = "\n".join(_fitting(remarks, room * COMMENTS_SHARE))
    history = (_attempt(attempt, leak_filter, sizes) for attempt in reversed(findings.attempts))
    attempts = "\n\n".join(_fitting(filter(None, history), room * ATTEMPTS_SHARE))
    passed = [trial for trial in findings.successes if trial.problem.split == "train"]
    each = int(room * SUCCESSES_SHARE) // max(len(passed), 1) - 2
    successes = _fitting((_record(pipeline, trial, each) for trial in passed), room * SUCCESSES_SHARE)
    room -= len(scores) + len(comments) + len(attempts) + len("\n\n".join(successes))
    trials = _varied(findings)
    each = room // max(1, min(len(trials), FEWEST_FAILURES)) - 2
    distinct: dict[str, TrainingTrial] = {}  # A steady model fails in the same words on every seed.
    for trial in trials:
        distinct.setdefault(_record(pipeline, trial, each), trial)
    failures = _fitting(distinct, room)
    shown = [distinct[text] for text in failures] + passed[: len(successes)]

    sections |= {
        "current_version": _version(findings, sizes),
        "training_scores": scores,
        "failures": "\n\n".join(failures) if trials else "None were seen. Look for what the score could still gain.",
        "successes": "\n\n".join(successes),
        "attempts": attempts,
        "comments": comments,
    }
    body = "\n\n".join(f"<{tag}>\n{text}\n</{tag}>" for tag, text in sections.items() if text)
    return Briefing(INSTRUCTIONS, f"{body}\n\n{last}", [t.id for t in shown])


def quote(text: str, limit: int) -> str:
    """Marked as a record, so that nothing in it passes for a header. A long one loses its middle."""
    quoted = "\n".join(f"> {line}" for line in text.splitlines())
    gap = "\n> [...]\n> "
    if len(quoted) <= limit:
        return quoted
    half = (limit - len(gap)) // 2
    return quoted[:half] + gap + quoted[-half:] if half > 0 else ""


def _fitting(entries: Iterable[str], room: float) -> list[str]:
    taken = []
    for entry in entries:
        room -= len(entry) + 2
        if room < 0:
            break
        taken.append(entry)
    return taken


def _line(text: str) -> str:
    return " ".join(text.split())[:LONGEST_REMARK]


def _figures(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {round(value, 3):g}" for name, value in values.items())


def _hyperparameter(name: str, hyperparameter: Hyperparameter, value: object) -> str:
    bounds = " ".join(
        f"{word} {end:g}"
        for word, end in (("from", hyperparameter.low), ("to", hyperparameter.high))
        if end is not None
    )
    shown = hyperparameter.default if value is None else value
    return f"- {name} = {shown}{bounds and f' ({bounds})'}: {hyperparameter.meaning}"


def _score_line(category: str, size: int, scores: Mapping[str, float]) -> str:
    return f"- {category or '(no category)'} ({size} problems): {_figures(scores) or 'not measured'}"


def _limits(pipeline: Pipeline, findings: Findings, answers: Answers, sizes: Mapping[str, int]) -> str:
    most = examples_allowed(pipeline, answers, findings.parent, sum(sizes.values()))
    lines = [f"You may quote up to {most} of the cases below as examples. They are then not scored."] if most else []
    if telling := sorted(answers.telling_categories.intersection(sizes)):
        lines.append(_line(f"These categories give the answer away, and can't have guidance: {', '.join(telling)}."))
    return "\n".join(lines)


def _tools(findings: Findings) -> str:
    tools = changes.bare_tools(findings.parent)
    lines = [f"- {name}: {json.dumps(tool.parameters, ensure_ascii=False)}" for name, tool in tools.items()]
    opening = (
        f"The model is offered these tools. The template {changes.TOOL}NAME is a tool's description, which you may "
        "reword. It takes no placeholder or guidance. Their names and parameters are fixed:"
    )
    return "\n".join([opening, *_fitting(lines, LONGEST_TOOLS)]) if tools else ""


def _version(findings: Findings, categories: Mapping[str, int]) -> str:
    text = "\n".join(
        f"=== TEMPLATE {name} ===\n{text}" if category is None else f"=== GUIDANCE {name} FOR {category} ===\n{text}"
        for (name, category), text in changes.texts(findings.parent).items()
        if category is None or category in categories
    )
    if len(text) > LARGEST_VERSION:
        raise InputError(f"The prompts are too long for the optimizer, which reads {LARGEST_VERSION:,} characters.")
    return text


def _varied(findings: Findings) -> Sequence[TrainingTrial]:
    """Worst first, but each category in turn, and every problem once before any comes twice."""
    training = {problem.name for problem in findings.problems if problem.split == "train"}
    seen: dict[str, int] = defaultdict(int)
    passes: dict[int, dict[str, list[TrainingTrial]]] = defaultdict(lambda: defaultdict(list))
    for trial in sorted(findings.failures, key=lambda trial: trial.score):
        if trial.problem.split == "train" and trial.problem.name in training:
            passes[seen[trial.problem.name]][trial.problem.category].append(trial)
            seen[trial.problem.name] += 1
    turns = chain.from_iterable(zip_longest(*by_category.values()) for by_category in passes.values())
    return [trial for trial in chain.from_iterable(turns) if trial]


def _record(pipeline: Pipeline, trial: TrainingTrial, limit: int) -> str:
    head = "\n".join(
        [
            f"Problem: {trial.problem.name}",
            f"Category: {trial.problem.category}",
            f"Status: {trial.status}",
            f"Metrics: {_figures(trial.metrics)}",
            *(f"Diagnosis ({diagnosis.kind}): {_line(diagnosis.text)}" for diagnosis in trial.diagnoses),
        ]
    )
    return f"{head}\n{quote(pipeline.brief(trial.problem, trial.trace), limit - len(head) - 1)}".rstrip("\n")


def _attempt(attempt: Attempt, leak_filter: LeakFilter, categories: Mapping[str, int]) -> str:
    """Empty if it concerns a held-out problem."""
    candidate = attempt.candidate or attempt.parent
    diff = changes.describe(attempt.parent, candidate)
    if any(category not in (None, *categories) for _, category in changes.changed(attempt.parent, candidate)):
        return ""
    # The texts alone: a hyperparameter's value is no case's number.
    written = diff.partition("@@ hyperparameter ")[0]
    # A count in the verdict's details may be the number of a held-out case. Its first sentence still says enough.
    verdict = attempt.verdict if leak_filter.allows(attempt.verdict) else attempt.verdict.partition(". ")[0]
    if not all(map(leak_filter.allows, (attempt.reason, verdict, written))):
        return ""
    lines = [f"Attempt: {_line(attempt.reason)}", f"Verdict: {_line(verdict)}"]
    lines += [f"Comment: {_line(text)}" for text in attempt.comments if leak_filter.allows(text)][-LATEST_COMMENTS:]
    return "\n".join([*lines, quote(diff, LONGEST_DIFF)]).rstrip("\n")
