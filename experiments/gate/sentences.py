"""A verdict in words for a reviewer, and in words that tell the optimizer nothing about held-out problems."""

from collections.abc import Iterator, Sequence

import numpy as np

from experiments.gate.chance import chance_of
from experiments.gate.falls import LOSS_CHANCE, Flips, never_tolerated
from experiments.gate.replay import Replay
from experiments.gate.report import Group, Report
from experiments.gate.rule import Finding
from experiments.gate.score import Mask
from experiments.metric import ALWAYS_RECORDED, Metric
from experiments.verdicts import VERDICTS

NAMED = 4
UNTOUCHED = "The change touches no problem, so it can neither gain nor lose."


def sentence(report: Report, finding: Finding, flips: Flips) -> str:
    if report.missing:
        return f"No verdict: {_count(report.missing, 'planned trial')} didn't finish."
    if report.verdict == "incomplete":
        return "No verdict: it would be different without crashes that didn't recur on fresh seeds."
    if not finding.replay.size:
        return UNTOUCHED
    return " ".join(f"{text[0].upper()}{text[1:]}." for text in _sentences(report, finding, flips))


def _sentences(report: Report, finding: Finding, flips: Flips) -> Iterator[str]:
    replay, trade = finding.replay, finding.trade
    if report.verdict == "no-gain" and report.passed:
        margin = replay.policy.requirement.margin
        yield f"Any loss is under {_amount(min(report.missed_loss or margin, margin), replay)}: {_flips(report)}"
    else:
        yield f"{_headline(report, finding)}: {_flips(report)}"
    if trade:
        yield f"{'but ' if finding.look.gain or report.fixed else ''}{_join(list(_costs(report, finding, flips)))}"
    elif finding.look.gain and not replay.is_sample_of_new_inputs:
        yield "The optimizer wrote the change from these very problems, so the gain is shown for them only"
    elif finding.look.carries:
        yield "The gain is beyond churn, so it should carry to new inputs"
    elif finding.look.gain:
        yield "The gain is beyond seed noise, but it is shown for these problems only"
    elif report.passed and finding.look.on_seeds:
        yield "That is shown for these problems only"
    elif report.verdict == "worse" and chance_of(-replay.changes()[replay.measured, 0]) > LOSS_CHANCE:
        yield "The loss is beyond seed noise, but it is shown for these problems only"
    elif report.missed_loss is not None and report.missed_gain is not None and not report.passed:
        bounds = {"gain": report.missed_gain, "loss": report.missed_loss}
        missed = [f"a {kind} of up to {_amount(bound, replay)}" for kind, bound in bounds.items() if bound]
        yield f"{' or '.join(missed) or 'nothing'} could have been missed"
    if report.verdict == "no-gain" and not (report.passed or replay.policy.requirement.needs_gain):
        if replay.baseline_never_passes:
            yield "The parent passed no problem, so there was nothing to lose"
        elif (report.missed_loss or 0) > (margin := replay.policy.requirement.margin):
            yield f"A loss beyond {_amount(margin, replay)} isn't ruled out"
        else:  # A pass allows for its many looks, and the bound above doesn't.
            yield f"It takes firmer evidence than that to pass with a margin of {_amount(margin, replay)}"
    if report.unmeasured:
        tried = f"{replay.size - len(report.unmeasured):,} of {_count(replay.size, 'problem')}"
        if report.overall and report.carries:
            low, high = (_amount(report.carries[end], replay) for end in ("low", "high"))
            yield f"It was measured on a random {tried}, which puts the change between {low} and {high}"
        else:
            yield f"It was dropped after {tried}"
    if report.verdict == "better" and report.held_out["passed"] is None:
        yield "It was not tested on held-out"
    if finding.outdated is not None:
        yield "Earlier trials disagreed with fresh ones, so they were run again"
    if crashed := sum(tally["crashed"] for tally in report.counts.values()):
        yield f"{_count(crashed, 'trial')} crashed"


def optimizer_sentence(report: Report, finding: Finding, flips: Flips) -> str:
    """Figures are the train split's: with an overall one, the held-out one could be worked out."""
    replay = finding.replay
    if report.verdict == "incomplete":
        return "No verdict: trials were missing or crashed."
    if not replay.size:
        return UNTOUCHED
    train = report.splits["train"]
    parts = [f"M {_movement(train['score']['change'])} on the training problems"] if train else []
    for statuses, verb in ((("fixed", "gained"), "improved"), (("lost",), "scored lower")):
        if names := [row["name"] for row in report.problems if row["status"] in statuses and not row["held_out"]]:
            parts.append(f"{_join(names)} {verb}")
    parts += _breaks(replay, flips.broken & ~replay.held_out[:, None])
    if finding.trade and (
        finding.trade.held_out_falls or finding.trade.held_out_missed or not flips.broken[~replay.held_out].any()
    ):
        parts.append("it didn't pass on held-out" if finding.look.gain else "something was shown to fall")
    opening = VERDICTS[report.verdict].opening
    return f"{opening}: {'; '.join(parts)}." if parts else f"{opening}."


def _headline(report: Report, finding: Finding) -> str:
    """The metric that moves M most in the verdict's direction."""
    group, weights = report.overall or report.tried, finding.replay.table.weights
    sign = -1 if report.verdict == "worse" else 1
    if group and (report.verdict == "worse" or finding.look.gain or (finding.trade and report.fixed)):
        adds = {
            name: sign * metric.weight * (group["metrics"][name]["change"] or 0) for name, metric in weights.items()
        }
        if adds[name := max(adds, key=adds.__getitem__)] > 0:
            return _metric_movement(group, name, weights[name])
    return "No gain shown"


def _flips(report: Report) -> str:
    counts = f"fixed {len(report.fixed):,}, broke {len(report.broken):,}"
    improved = len(set(report.gained) - set(report.fixed))
    return counts + "".join(
        f", {verb} {number:,}" for verb, number in (("improved", improved), ("lowered", len(report.lost))) if number
    )


def _costs(report: Report, finding: Finding, flips: Flips) -> Iterator[str]:
    replay, trade = finding.replay, finding.trade
    weights, group = replay.table.weights, report.overall or report.tried
    strict = flips.confirmed & never_tolerated(replay)
    for clause in _breaks(replay, strict):
        yield f"{clause} (which is never tolerated)"
    if trade.breaks and not strict.any():
        yield f"{_join(_breaks(replay, flips.confirmed))}, more than the {replay.policy.tolerated_breaks:,} tolerated"
    for name in trade.metrics if group else ():
        assert group is not None
        rows = flips.broken[:, list(weights).index(name)]
        where = f" (it broke on {_join(_names(replay, rows))})" if rows.any() and not trade.breaks else ""
        yield _metric_movement(group, name, weights[name], levels=False).replace(" down ", " fell ", 1) + where
    for name in trade.unreported:
        yield f"{name} is reported on fewer problems"
    for (kind, name), fall in sorted(trade.groups.items(), key=lambda pair: -pair[1]):
        yield f"the {kind} “{name}” fell {_amount(fall, replay)}"
    if trade.held_out_falls:
        changes = {"the parent": report.held_out["parent"], "the live version": report.held_out["live"]}
        falls = {against: -(change["change"] or 0) for against, change in changes.items() if change}
        against = max(falls, key=falls.__getitem__)
        limit = _amount(report.held_out["limit"], replay)
        yield f"held-out fell {_amount(falls[against], replay)} against {against}, past the limit of {limit}"
    elif trade.held_out_missed:
        yield "the gain doesn't reach the held-out problems, which have room for it"


def _breaks(replay: Replay, broken: Mask) -> list[str]:
    """Each problem is named once, under the first metric that it broke."""
    clauses, left = [], broken.any(axis=1)
    for name, column in zip(replay.table.weights, broken.T, strict=True):
        if problems := _names(replay, column & left):
            clauses.append(f"{name} broke on {_join(problems)}")
        left &= ~column
    return clauses


def _names(replay: Replay, rows: Mask) -> list[str]:
    return [replay.evidence[row].name for row in np.flatnonzero(rows).tolist()]


def _is_share(metric: Metric) -> bool:
    return metric.is_quality and metric.low >= 0 and metric.high == 1


def _metric_movement(group: Group, name: str, metric: Metric, *, levels: bool = True) -> str:
    figures = group["metrics"][name]
    change, before, after = figures["change"] or 0, figures["before"], figures["after"]
    if name in ALWAYS_RECORDED and before:
        return f"{name} {'up' if change > 0 else 'down'} {abs(change) / before:,.0%}"
    if not _is_share(metric):
        return f"{name} {_movement(change)}"
    size = _points_between(before, after) if levels and before is not None and after is not None else _points(change)
    return f"{name} {'up' if change > 0 else 'down'} {size}"


def _points_between(before: float, after: float) -> str:
    """With a decimal where whole points wouldn't add up, or would round a level to all or none."""
    first, last = (round(100 * level) for level in (before, after))
    hides_some = any(0 < min(level, 1 - level) < 0.005 for level in (round(before, 9), round(after, 9)))
    if _points(after - before) == _points((last - first) / 100) and not hides_some:
        return f"{_points(after - before)} ({first}% → {last}%)"
    return f"{100 * abs(after - before):.1f} points ({100 * before:.1f}% → {100 * after:.1f}%)"


def _amount(score: float, replay: Replay) -> str:
    """So much M, in points where M is one share."""
    metric, *others = [metric for metric in replay.table.weights.values() if metric.weight]
    return f"{_number(score)} in M" if others or not _is_share(metric) else _points(score / metric.weight)


def _points(share: float) -> str:
    size = f"{abs(share) * 100:.0f}" if abs(share) >= 0.02 else _number(abs(share) * 100)
    return f"{size} {'point' if size == '1' else 'points'}"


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
