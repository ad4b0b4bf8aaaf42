"""A verdict in one sentence for a reviewer, and in one that tells the optimizer nothing about held-out problems."""

from collections.abc import Sequence

import numpy as np

from experiments.gate.ledger import Ledger
from experiments.gate.report import Group, Report
from experiments.gate.rule import Outcome
from experiments.gate.score import Mask

NAMED = 4
UNTOUCHED = "The change touches no problem, so it can neither gain nor lose."


def sentence(report: Report, ledger: Ledger, outcome: Outcome) -> str:
    crashed = sum(tally["crashed"] for tally in report.counts.values())
    if report.missing:
        return f"No verdict: {_count(report.missing, 'planned trial')} didn't finish."
    if report.verdict == "incomplete":
        return "No verdict: it would be different without crashes that didn't recur on fresh seeds."
    if not ledger.touched.any():
        return UNTOUCHED
    faults = _breaks(report, ledger, outcome.broken) or _falls(report.overall, ledger, outcome.fallen)
    if outcome.held_out_failed:
        faults += _held_out_falls(report)
    text = _headline(report, ledger)
    if faults:
        rising = report.verdict == "better" or (report.verdict == "mixed" and _best_term(report.overall, ledger))
        text += (", but " if rising else ", and ") + _join(faults)
    elif report.verdict == "better":
        text += f", though {_join(report.lost)} scored lower" if report.lost else ", and no problem is shown to break"
    if report.verdict == "better" and report.held_out["passed"] is None:
        text += "; not tested on held-out"
    if report.unmeasured:
        text += f"; dropped early, with {_count(len(report.unmeasured), 'problem')} not measured"
    if crashed:
        text += f"; {_count(crashed, 'trial')} crashed"
    return _finish(text)


def optimizer_sentence(report: Report, ledger: Ledger, outcome: Outcome) -> str:
    """Figures are the train split's: with an overall one, the held-out one could be worked out."""
    if report.verdict == "incomplete":
        return "No verdict: trials were missing or crashed."
    if not ledger.touched.any():
        return UNTOUCHED
    train = report.splits["train"]
    parts = [f"M {_movement(train['score']['change'])} on the training problems"] if train else []
    for status, verb in (("gained", "improved"), ("lost", "scored lower")):
        if names := [row["name"] for row in report.problems if row["status"] == status and not row["held_out"]]:
            parts.append(f"{_join(names)} {verb}")
    parts += _breaks(report, ledger, outcome.broken & ~ledger.held_out[:, None])
    if outcome.held_out_failed or outcome.broken[ledger.held_out].any():
        parts.append("it didn't pass on held-out")
    opening = {"better": "Better", "mixed": "Mixed", "no-gain": "No gain beyond noise", "worse": "Worse"}[
        report.verdict
    ]
    return f"{opening}: {'; '.join(parts)}." if parts else f"{opening}."


def _headline(report: Report, ledger: Ledger) -> str:
    overall = report.overall
    if report.verdict == "worse":
        return (
            f"M {_movement(overall['score']['change'])}" if overall else "M fell on the problems that had room to gain"
        )
    if report.verdict != "no-gain" and overall and (name := _best_term(overall, ledger)):
        return f"{name} {_metric_movement(overall, name, ledger)}"
    text = "No gain beyond noise"
    if report.missed_gain:
        text += f" (one of up to {_number(report.missed_gain)} in M could have been missed)"
    if report.no_worse:
        text += f", and no loss beyond {ledger.policy.margin:g}"
    elif ledger.policy.require == "no-worse" and report.verdict == "no-gain" and report.held_out["passed"] is not False:
        text += f", and a loss beyond {ledger.policy.margin:g} isn't ruled out"
    return text


def _best_term(group: Group | None, ledger: Ledger) -> str | None:
    """The metric that adds most to M, if any does."""
    if group is None:
        return None
    gains = {name: metric.weight * (group["metrics"][name]["change"] or 0) for name, metric in ledger.weights.items()}
    return max((name for name in gains if gains[name] > 0), key=gains.__getitem__, default=None)


def _breaks(report: Report, ledger: Ledger, broken: Mask) -> list[str]:
    """Each problem is named once, under the first metric that it broke."""
    clauses, left = [], broken.any(axis=1)
    for name, column in zip(ledger.weights, broken.T, strict=True):
        problems = [report.problems[row]["name"] for row in np.flatnonzero(column & left)]
        left &= ~column
        if problems and name == "convergence":
            clauses.append(f"{_join(problems)} no longer {'converges' if len(problems) == 1 else 'converge'}")
        elif problems:
            clauses.append(f"{name} broke on {_join(problems)}")
    return clauses


def _falls(group: Group | None, ledger: Ledger, fallen: Mask) -> list[str]:
    names = [name for name, fell in zip(ledger.weights, fallen, strict=True) if fell]
    return [f"{name} {_metric_movement(group, name, ledger) if group else 'fell'}" for name in names]


def _held_out_falls(report: Report) -> list[str]:
    held_out = report.held_out
    changes = {"the parent": held_out["parent"], "the live version": held_out["live"]}
    falls = {against: change["change"] or 0 for against, change in changes.items() if change}
    against = min(falls, key=falls.__getitem__)
    return [f"held-out M {_movement(falls[against])} against {against}, past the limit of {held_out['limit']:g}"]


def _metric_movement(group: Group, name: str, ledger: Ledger) -> str:
    change, metric = group["metrics"][name]["change"] or 0, ledger.weights[name]
    if not (metric.is_quality and metric.low >= 0 and metric.high == 1):
        return _movement(change)
    points = abs(change) * 100
    size = f"{points:.0f}" if points >= 1 else _number(points)
    return f"{'up' if change > 0 else 'down'} {size} {'point' if size == '1' else 'points'}"


def _movement(change: float | None) -> str:
    return f"{'up' if change > 0 else 'down'} {_number(abs(change))}" if change else "unchanged"


def _number(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _join(items: Sequence[str]) -> str:
    if len(items) > NAMED + 1:
        items = [*items[:NAMED], f"{len(items) - NAMED:,} others"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def _finish(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
