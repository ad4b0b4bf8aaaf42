"""An iteration as a patch, and as Markdown for a pull request."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from experiments.models import Iteration, Measurement
from experiments.pipelines.folder import as_files
from experiments.services.outcomes import passed

MAX_PROBLEMS = 20
MAX_DIFF = 30_000  # GitHub takes 65,536 characters in a comment.


def patch(iteration: Iteration) -> str:
    """Paths are relative to the prompts folder."""
    before, after = as_files(iteration.parent.spec), as_files(iteration.candidate.spec)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path in sorted(before.keys() | after.keys())
        for line in difflib.unified_diff(
            _lines(before.get(path, "")),
            _lines(after.get(path, "")),
            f"a/{path}" if path in before else "/dev/null",
            f"b/{path}" if path in after else "/dev/null",
        )
    )


def markdown_summary(iteration: Iteration) -> str:
    return "\n\n".join(_paragraphs(iteration)) + "\n"


def _paragraphs(iteration: Iteration) -> Iterator[str]:
    measurement = iteration.measurement
    yield f"### Kibitzer: {measurement.verdict if measurement else 'no verdict yet'}"
    if iteration.candidate.simulated:
        yield "**Simulated:** these results come from the practice model, not from a real one."
    if measurement is None:
        yield "Planned trials are missing, so nothing can be said about this change."
    else:
        yield _text(measurement.sentence)
        if required := iteration.policy.get("require"):
            yield f"Required: {required}. **{'Passed' if passed(iteration) else 'Not passed'}.**"
        yield from _evidence(measurement)
    if iteration.reason:
        yield f"**Reason:** {_text(iteration.reason)}"
    before, after = iteration.parent.spec.models, iteration.candidate.spec.models
    for role in sorted(role for role in after if after[role] != before.get(role)):
        yield _text(f"The {role} model changes from {before.get(role)} to {after[role]}.")
    if diff := patch(iteration):
        fence = "`" * (max(map(len, re.findall("`+", diff + " ``"))) + 1)
        cut = "\n(cut short)\n" if len(diff) > MAX_DIFF else ""
        yield f"{fence}diff\n{diff[:MAX_DIFF]}{cut}{fence}"


def _evidence(measurement: Measurement) -> Iterator[str]:
    report = measurement.report
    if overall := report["overall"]:
        rows = {"M": overall["score"], **overall["metrics"]}
        rows |= {f"M, {split}": group["score"] for split, group in report["splits"].items() if group}
        yield _table("", [_row(name, change) for name, change in rows.items()])
    if report["held_out"]["parent"] is None:
        yield "Not tested on held-out problems."
    moved = [result.row for result in measurement.problems.order_by("rank")[:MAX_PROBLEMS]]
    if moved := [row for row in moved if row["status"] in ("broken", "lost", "gained")]:
        yield _table("problem", [_row(f"{row['name']} ({row['status']})", row["score"]) for row in moved])
    if report["unmeasured"]:
        yield f"Not measured: {len(report['unmeasured']):,} problems."
    crashed = sum(tally["crashed"] for tally in report["counts"].values())
    cost = "unknown" if measurement.cost is None else f"${measurement.cost:,.2f}"
    yield (
        f"Trials: {measurement.planned_trials:,} planned, {report['missing']:,} missing, {crashed:,} crashed, "
        f"{measurement.new_trials:,} newly run. Cost: {cost}."
    )


def _table(subject: str, rows: list[str]) -> str:
    return "\n".join([f"| {subject} | before | after | change | interval |", "|---|--:|--:|--:|--:|", *rows])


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
