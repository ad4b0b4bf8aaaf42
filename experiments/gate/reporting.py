"""The figures behind a verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from experiments.gate.allocation import room
from experiments.gate.difference import INTERVAL_TAIL, lower_bound
from experiments.gate.evidence import Evidence
from experiments.gate.figures import Figures
from experiments.gate.held_out import contests
from experiments.gate.ledger import Ledger
from experiments.gate.report import Carries, Change, HeldOut, Report, Row, Tally
from experiments.gate.rule import Outcome
from experiments.gate.score import TINY, Floats
from experiments.gate.sentences import optimizer_sentence, sentence
from experiments.gate.student import normal_quantile, quantile
from experiments.gate.table import Moments, unweighted_names


def write_report(evidence: Sequence[Evidence], ledger: Ledger, outcome: Outcome) -> Report:
    shown, names = _with_unweighted_metrics(evidence, ledger)
    # Where nothing is compared, every baseline trial may serve for the level.
    before = shown.seen("baseline").where(ledger.measured, shown.arms["baseline"].moments())
    after = shown.seen("candidate")
    low, high = ledger.ranges
    score_failure = ledger.failure_size(assume_some=outcome.verdict == "no-gain")
    failure = np.array([score_failure, *(ledger.terms > 0) * (high - low) / 2])
    figures = Figures.of(
        names, before, after, ledger.touched, np.pad(failure, (0, len(names) - len(low))), ledger.spans
    )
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
        held_out=_held_out(ledger, failure),
        carries=_carries(figures.score_changes) if overall and ledger.touched.any() else None,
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
    found = figures.rows()
    low, high = np.array([(row["score"]["low"], row["score"]["high"]) for row in found], dtype=float).reshape(-1, 2).T
    matters = np.abs(figures.score_changes) >= ledger.policy.margin
    statuses = np.select(
        [~ledger.touched, ~ledger.measured, outcome.broken.any(axis=1), matters & (low > 0), matters & (high < 0)],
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
            score=changes["score"],
            metrics=changes["metrics"],
        )
        for problem, status, changes, first, second in zip(evidence, statuses.tolist(), found, *trials, strict=True)
    ]


def _held_out(ledger: Ledger, failure: Floats) -> HeldOut:
    changes: dict[str, Change] = {}
    every = {} if ledger.policy.missing else contests(ledger)
    for name, contest in every.items():
        before, after = contest.sides()
        levels = before.where(contest.rows, ledger.arms["baseline"].moments().where(~ledger.touched, after))
        figures = Figures.of(list(ledger.weights), levels, after, contest.rows, failure, ledger.spans)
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
    change, variance = ledger.difference().total()
    seeds = np.where(ledger.measured, ledger.used["candidate"], ledger.pilot.n[:, 0])[ledger.touched]
    stroke = ledger.failure_size(assume_some=False) / float(seeds.min())
    bound = -lower_bound(-change, variance, stroke, normal_quantile(ledger.policy.alpha))
    unraced = float(room(ledger, ledger.pilot)[ledger.touched & ~ledger.measured].sum())
    return max(0.0, (bound + unraced) / len(ledger.touched))
