"""The figures behind a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from experiments.gate.difference import INTERVAL_TAIL, Difference, blind_variance, lower_bound, reach
from experiments.gate.evidence import Evidence
from experiments.gate.held_out import contests
from experiments.gate.ledger import TINY, Ledger
from experiments.gate.report import Carries, Change, Changes, Group, HeldOut, Report, Row, Tally
from experiments.gate.rule import Outcome
from experiments.gate.score import Counts, Floats, Mask
from experiments.gate.sentences import optimizer_sentence, sentence
from experiments.gate.student import normal_quantile, quantile
from experiments.gate.table import Moments, unweighted_names


@dataclass(frozen=True)
class Figures:
    """What groups of problems are averaged from. NaN stands for not measured, and spreads to any group it is in."""

    names: Sequence[str]
    parts: Floats  # before, after, change, variance and doubt, each by problem and column

    @classmethod
    def of(cls, names: Sequence[str], before: Moments, after: Moments, differ: Mask) -> "Figures":
        difference = Difference.of(before, after, differ)
        first = np.where(before.n > 0, before.mean, np.nan)
        second = np.where(differ[:, None], np.where(after.n > 0, after.mean, np.nan), first)
        change = np.where(differ[:, None] & np.isnan(first + second), np.nan, difference.change)
        return cls(names, np.array([first, second, change, difference.variance, difference.doubt]))

    def groups(self, labels: Counts, count: int) -> list[Group | None]:
        sums = np.zeros((count, len(self.parts), self.parts.shape[2]))
        np.add.at(sums, labels, self.parts.transpose(1, 0, 2))
        sizes = np.bincount(labels, minlength=count)
        found = self.changes(sums.transpose(1, 0, 2), np.maximum(sizes, 1)[:, None])
        return [
            Group(**changes, problems=size) if size and changes["score"]["change"] is not None else None
            for changes, size in zip(found, sizes.tolist(), strict=True)
        ]

    def changes(self, sums: Floats, sizes: Counts | int) -> list[Changes]:
        before, after, change, variance, doubt = sums
        half = reach(variance, doubt)
        table = np.stack([before, after, change, change - half, change + half], axis=2) / np.expand_dims(sizes, -1)
        cells: Any = table.astype(object)
        cells[~np.isfinite(table)] = None
        found = []
        for row in cells.tolist():
            score, *metrics = [Change(before=b, after=a, change=c, low=lo, high=hi) for b, a, c, lo, hi in row]
            found.append(Changes(score=score, metrics=dict(zip(self.names, metrics, strict=True))))
        return found


def write_report(evidence: Sequence[Evidence], ledger: Ledger, outcome: Outcome) -> Report:
    shown, names = _with_unweighted_metrics(evidence, ledger)
    # Where nothing is compared, every baseline trial may serve for the level.
    before = shown.seen("baseline").where(ledger.measured, shown.arms["baseline"].moments())
    after = shown.seen("candidate")
    figures = Figures.of(names, before, after, ledger.touched)
    rows = _rows(evidence, ledger, outcome, figures, before, after)
    categories = sorted({problem.category for problem in evidence})
    index = {name: label for label, name in enumerate(categories)}
    by_category = figures.groups(np.array([index[p.category] for p in evidence], dtype=np.int64), len(categories))
    train, held_out = figures.groups(ledger.held_out.astype(np.int64), 2)
    (overall,) = figures.groups(np.zeros(len(evidence), dtype=np.int64), 1)
    if ledger.policy.missing:
        overall = train = held_out = None
        by_category = [None] * len(categories)

    def named(status: str) -> list[str]:
        return [row["name"] for row in rows if row["status"] == status]

    report = Report(
        verdict=outcome.verdict,
        no_worse=outcome.no_worse,
        sentence="",
        optimizer_sentence="",
        broken=named("broken"),
        gained=named("gained"),
        lost=named("lost"),
        unmeasured=named("unmeasured"),
        missed_gain=_missed_gain(ledger) if outcome.verdict == "no-gain" else None,
        overall=overall,
        splits={"train": train, "held-out": held_out},
        categories=dict(zip(categories, by_category, strict=True)),
        contributions=overall
        and {name: m.weight * (overall["metrics"][name]["change"] or 0) + 0.0 for name, m in ledger.weights.items()},
        held_out=_held_out(ledger),
        carries=_carries(figures.parts[2, :, 0]) if overall and ledger.touched.any() else None,
        counts={
            side: Tally(finished=len(arm.crashed), crashed=int(arm.crashed.sum())) for side, arm in ledger.given.items()
        },
        missing=ledger.policy.missing,
        problems=rows,
    )
    return replace(
        report,
        sentence=sentence(report, ledger, outcome),
        optimizer_sentence=optimizer_sentence(report, ledger, outcome),
    )


def _with_unweighted_metrics(evidence: Sequence[Evidence], ledger: Ledger) -> tuple[Ledger, list[str]]:
    others = unweighted_names([samples for p in evidence for samples in (p.baseline, p.candidate)], ledger.weights)
    shown = Ledger.of(evidence, ledger.weights, ledger.policy, others) if others else ledger
    shown.used.update(ledger.used)
    return shown, [*ledger.weights, *others]


def _rows(
    evidence: Sequence[Evidence], ledger: Ledger, outcome: Outcome, figures: Figures, before: Moments, after: Moments
) -> list[Row]:
    change = figures.parts[2, :, 0]
    bar = normal_quantile(INTERVAL_TAIL) * np.sqrt(blind_variance(before, after)[:, 0]) + TINY
    statuses = np.select(
        [~ledger.touched, ~ledger.measured, outcome.broken.any(axis=1), change > bar, change < -bar],
        ["untouched", "unmeasured", "broken", "gained", "lost"],
        "unchanged",
    )
    trials = [moments.n[:, 0].astype(int).tolist() for moments in (before, after)]
    return [
        Row(
            name=problem.name,
            category=problem.category,
            held_out=problem.held_out,
            status=status,
            baseline_trials=first,
            candidate_trials=second,
            **changes,
        )
        for problem, status, changes, first, second in zip(
            evidence, statuses.tolist(), figures.changes(figures.parts, 1), *trials, strict=True
        )
    ]


def _held_out(ledger: Ledger) -> HeldOut:
    changes: dict[str, Change] = {}
    every = {} if ledger.policy.missing else contests(ledger)
    for name, contest in every.items():
        before, after = contest.sides()
        levels = before.where(contest.rows, ledger.arms["baseline"].moments().where(~ledger.touched, after))
        figures = Figures.of(list(ledger.weights), levels, after, contest.rows)
        if group := figures.groups(ledger.held_out.astype(np.int64), 2)[1]:
            changes[name] = group["score"]
    within = all(every[name].within_limit() for name in changes)
    return HeldOut(
        parent=changes.get("parent"),
        live=changes.get("live"),
        limit=ledger.policy.held_out_limit,
        passed=None if within and (not every or len(changes) < len(every)) else within,
    )


def _carries(changes: Floats) -> Carries | None:
    if len(changes) < 2:
        return None
    mean = float(changes.mean())
    half = float(quantile(INTERVAL_TAIL, len(changes) - 1) * changes.std(ddof=1) / np.sqrt(len(changes)))
    return Carries(change=mean, low=mean - half, high=mean + half, shown=mean - half > TINY)


def _missed_gain(ledger: Ledger) -> float:
    """An upper bound on the change. Problems left out of the race could gain no more than they were seen to lack."""
    if not ledger.touched.any():
        return 0.0
    before, after = ledger.seen("baseline"), ledger.seen("candidate")
    change, variance = Difference.of(before, after, ledger.measured).total()
    stroke = ledger.failure_size(last_look=True) / after.n[ledger.measured, 0].min()
    bound = -lower_bound(-change, variance, stroke, normal_quantile(ledger.policy.alpha))
    levels = ledger.pilot.mean[ledger.touched & ~ledger.measured, 1:]
    room = float(((ledger.ranges[1] - levels) * np.maximum(ledger.terms, 0)).sum())
    return max(0.0, float(bound + room) / len(ledger.touched))
