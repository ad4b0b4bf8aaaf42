"""An iteration as a patch, and as Markdown for a pull request."""

import difflib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from experiments.errors import InputError
from experiments.metric import unweighted_spending
from experiments.models import Iteration, Measurement, Run, Trial
from experiments.pipelines.columns import excerpt
from experiments.pipelines.folder import as_files
from experiments.pipelines.layout import FOLDER, differences, place_of
from experiments.problems.placeholders import expected_text, input_columns, used_columns
from experiments.problems.problem import ProblemSpec
from experiments.problems.rows import as_text
from experiments.providers.messages import read_messages
from experiments.services.grades import about_grades
from experiments.services.own_files import changed_files
from experiments.verdicts import dollars

# GitHub takes 65,536 characters in a comment.
MAX_PROBLEMS = 10
MAX_CELL = 200
MAX_DIFF = 15_000


def quotes_files(iteration: Iteration, real_paths: bool = False) -> bool:
    """Whether its patch is for the user's real files. It shows their lines around a prompt, so it is for admins."""
    return real_paths or bool(iteration.experiment.places.keys() - {FOLDER})


def patch(iteration: Iteration, real_paths: bool = False) -> str:
    if not quotes_files(iteration, real_paths):
        before, after = as_files(iteration.parent.spec), as_files(iteration.candidate.spec)
        return _diff({path: (before.get(path), after.get(path)) for path in sorted(before | after)})
    return _diff(changed_files(iteration), context=1)  # The least that git takes, since a neighbour may be a secret.


def _diff(texts: Mapping[str, tuple[str | None, str | None]], context: int = 3) -> str:
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path, (before, after) in texts.items()
        for line in difflib.unified_diff(
            _lines(before or ""),
            _lines(after or ""),
            "/dev/null" if before is None else f"a/{path}",
            "/dev/null" if after is None else f"b/{path}",
            n=context,
        )
    )


def markdown_summary(iteration: Iteration) -> str:
    return "\n\n".join(_paragraphs(iteration)) + "\n"


def _paragraphs(iteration: Iteration) -> Iterator[str]:
    measurement = iteration.measurement
    yield f"### Kibitzer: {measurement.standing if measurement else 'no verdict yet'}"
    if iteration.candidate.simulated:
        yield "**Simulated:** these results come from the practice model, not from a real one."
    if measurement is None:
        yield "Planned trials are missing, so nothing can be said about this change."
    else:
        yield _text(measurement.sentence)
        yield from map(_text, about_grades(iteration)["grade_notes"])
        if required := iteration.policy.get("require"):
            yield f"Required: {required}. **{'Passed' if iteration.passed else 'Not passed'}.**"
        if measurement.planned_trials:
            yield from _evidence(measurement)
    if iteration.reason:
        yield f"**Reason:** {_text(iteration.reason)}"
    yield from map(_text, iteration.work.options.get("notes", ()))
    yield from _change(iteration)


def _change(iteration: Iteration) -> Iterator[str]:
    """Of the prompts alone, and not of the files around them, since a comment may be public."""
    texts = {}
    for part, (before, after) in differences(iteration.parent.spec, iteration.candidate.spec).items():
        place = place_of(part, iteration.experiment.places)
        if part.kind == "file":
            texts[place] = before, after
        else:
            old, new = (excerpt(value or "not set", MAX_CELL).strip('"') for value in (before, after))
            yield _text(f"T{place[1:]} changes from {old} to {new}.")
    if diff := _diff(texts):
        fence = "`" * (max(map(len, re.findall("`+", diff + " ``"))) + 1)
        cut = "\n(cut short)\n" if len(diff) > MAX_DIFF else ""
        yield f"{fence}diff\n{diff[:MAX_DIFF]}{cut}{fence}"


def _evidence(measurement: Measurement) -> Iterator[str]:
    report = measurement.report
    if overall := report["overall"]:
        # That has lines of its own, in units that can be read.
        spending = unweighted_spending(measurement.iteration.metrics)
        shown = {name: each for name, each in overall["metrics"].items() if name not in spending}
        rows = {"M": overall["score"], **shown}
        rows |= {f"M, {split}": group["score"] for split, group in report["splits"].items() if group}
        yield _table([_row(name, change) for name, change in rows.items()])
    running = measurement.running_cost
    for name, figures in (("Cost of 1,000 cases, without discounts", running.prices), ("Latency", running.times)):
        if figures:
            yield f"**{name}:** {_text(figures)}"
    if report["held_out"]["parent"] is None:
        yield "Not tested on held-out problems."
    for heading, key, sign in (("Broken", "broken", -1), ("Fixed", "fixed", 1)):
        if names := report.get(key):
            more = f" (the first {MAX_PROBLEMS} are shown)" if len(names) > MAX_PROBLEMS else ""
            yield f"**{heading}: {len(names):,}**{more}"
            yield _cases(measurement, names[:MAX_PROBLEMS], sign)
    if report["unmeasured"]:
        yield f"Not measured: {len(report['unmeasured']):,} problems."
    crashed = sum(tally["crashed"] for tally in report["counts"].values())
    yield (
        f"Trials: {measurement.planned_trials:,} planned, {report['missing']:,} missing, {crashed:,} crashed, "
        f"{measurement.new_trials:,} newly run. Cost: {dollars(measurement.cost)}."
    )


def _cases(measurement: Measurement, names: Sequence[str], sign: int) -> str:
    """Each with an answer from either side that shows the change: for a fixed case, the worst before and best after."""
    iteration, lines = measurement.iteration, ["| case | input | expected | before | after |", "|---|---|---|---|---|"]
    weights = {name: metric.weight for name, metric in iteration.metrics.items()}

    def score(trial: Trial) -> float:
        total = sum(weights.get(name, 0) * value for name, value in trial.metrics.items())
        return -math.inf if trial.crashed else total

    for result in measurement.problems.filter(revision__problem__name__in=names).order_by("rank"):
        problem = result.revision.spec()
        cells = [problem.name, _input(problem, iteration), expected_text(problem)]
        for purpose, choose in ((Run.Purpose.BASELINE, -sign), (Run.Purpose.CANDIDATE, sign)):
            trials = Trial.objects.done().filter(
                revision=result.revision, runs__iteration=iteration, runs__purpose=purpose
            )
            shown = (max if choose > 0 else min)(trials, key=score, default=None)
            cells.append(_answer(shown) if shown else "")
        lines.append("| " + " | ".join(_text(excerpt(cell, MAX_CELL)) or "–" for cell in cells) + " |")
    return "\n".join(lines)


def _input(problem: ProblemSpec, iteration: Iteration) -> str:
    """What the prompts take from the case. For a program that takes it all, the columns that give no answer away."""
    columns, experiment = input_columns(problem), iteration.experiment
    used = used_columns("\n".join(iteration.candidate.spec.templates.values()), columns)
    shown = [_last_turn(columns.get("messages", "")), *used.values()]
    if not any(shown) and experiment.runs_users_program:
        left_out = {problem.name, problem.category, *experiment.pipeline.answers(problem)}
        shown = [text for text in columns.values() if text not in left_out]
    return " / ".join(filter(None, shown))


def _last_turn(conversation: str) -> str:
    """What the model had to answer. The start of a conversation is much the same in every case."""
    with suppress(InputError, ValueError):
        *earlier, last = read_messages(conversation)
        return "… " * bool(earlier) + last.text
    return conversation


def _answer(trial: Trial) -> str:
    if trial.crashed:
        return f"Crashed: {trial.error}"
    trace = trial.trace.data
    said = " ".join(as_text(trace[key]) for key in ("answer", "tool_calls") if trace.get(key))
    if said or "answer" in trace:
        return said or "(an empty answer)"
    return ", ".join(f"{name} {value:.3g}" for name, value in trial.metrics.items() if name in trial.experiment.weights)


def _table(rows: list[str]) -> str:
    return "\n".join(["|  | before | after | change | interval |", "|---|--:|--:|--:|--:|", *rows])


def _row(name: str, change: Mapping[str, Any]) -> str:
    def figure(key: str, sign: str = "") -> str:
        return "–" if change[key] is None else format(change[key], f"{sign}.3f")

    interval = f"{figure('low', '+')} to {figure('high', '+')}" if change["low"] is not None else "–"
    return f"| {_text(name)} | {figure('before')} | {figure('after')} | {figure('change', '+')} | {interval} |"


def _text(text: str) -> str:
    """One line that Markdown, HTML and GitHub's mentions all take literally."""
    escaped = re.sub(r"([\\`*_\[\]<>|#~&!$])", r"\\\1", " ".join(text.split()))
    return escaped.replace("@", "@\u200b")


def _lines(text: str) -> list[str]:
    """Git ends a line only at a line feed; `splitlines` knows many more."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
