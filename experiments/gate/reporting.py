"""The gate's entry point, and the figures behind a verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from experiments.gate.chance import chance_of, lower_bound, normal_quantile, student_quantile
from experiments.gate.evidence import PAIRED, Evidence, Plan, Policy, Wanted
from experiments.gate.falls import Flips
from experiments.gate.figures import INTERVAL_TAIL, Difference, Figures
from experiments.gate.held_out import contests
from experiments.gate.replay import Replay, TrialsNeeded, tabulate_sides
from experiments.gate.report import Carries, Change, Group, HeldOut, ProblemRow, Report, TrialCounts
from experiments.gate.rule import Finding, find
from experiments.gate.score import Floats, Mask, Weights
from experiments.gate.screening import room
from experiments.gate.sentences import optimizer_sentence, sentence
from experiments.gate.summary import MATTERS, SEEDS_TO_SHOW
from experiments.gate.table import Moments


def decide(evidence: Sequence[Evidence], weights: Weights, policy: Policy) -> Plan | Report:
    """The next trials to run, or the verdict. The same evidence always gets the same answer."""
    try:
        finding = find(Replay(evidence, tabulate_sides(evidence, weights), policy))
    except TrialsNeeded as waiting:
        return Plan(tuple(Wanted(evidence[row].name, side, more) for row, side, more in waiting.by_problem()))
    return report_on(finding, weights)


def report_on(finding: Finding, weights: Weights) -> Report:
    replay = finding.replay
    replay.take_columns_from(tabulate_sides(replay.evidence, weights, with_others=True))
    evidence, everything = replay.evidence, np.ones_like(replay.touched)
    # Where nothing is compared, every baseline trial may serve for the level.
    in_figures = replay.counted | {
        "baseline": np.where(replay.touched, replay.counted["baseline"], replay.arms["baseline"].counts)
    }
    before, after = (replay.arms[side].moments(in_figures[side]) for side in PAIRED)
    failure = np.zeros(replay.table.ranges.shape[1])
    failure[0] = replay.failure_size(assume_some=finding.verdict == "no-gain")
    failure[replay.gated] = replay.quality * (replay.high - replay.low) / 2
    figures = Figures.of(replay.table, before, after, replay.touched, failure)
    flips = Flips.of(replay)
    rows, marks = _rows(replay, figures, flips, before, after)

    # A sample stands for the whole only where it was taken to the end, not where the candidate was dropped.
    is_sampled = finding.look.passes(replay.policy.requirement)
    sample, measured = (replay.sample, replay.measured) if is_sampled else (everything, everything)
    names, labels = np.unique(np.array([problem.category for problem in evidence], dtype=object), return_inverse=True)
    categories = figures.groups(labels, len(names), measured)
    train, held_out = figures.groups(replay.held_out.astype(np.int64), 2, sample)
    overall = figures.whole(everything, sample)
    if replay.policy.missing:
        overall = train = held_out = None
        categories = [None] * len(names)
    unmeasured = replay.touched & ~replay.measured
    missed_loss, missed_gain = _bounds(replay) if finding.verdict == "no-gain" else (None, None)

    def named(mask: Mask) -> list[str]:
        return [evidence[row].name for row in np.flatnonzero(mask).tolist()]

    def ids(places: Sequence[int]) -> list[int]:
        return [number for place in places if (number := replay.table.samples[place].id)]

    counted = {side: arm.places[arm.among_first(in_figures[side])].tolist() for side, arm in replay.arms.items()}
    report = Report(
        verdict=finding.verdict,
        passed=bool(finding.passed),
        no_worse=bool(finding.look.no_worse and not finding.trade),
        sentence="",
        optimizer_sentence="",
        fixed=named(marks["fixed"]),
        broken=named(marks["broken"]),
        gained=named(marks["gained"]),
        lost=named(marks["lost"]),
        unmeasured=named(unmeasured),
        missed_gain=missed_gain,
        missed_loss=missed_loss,
        overall=overall,
        tried=figures.whole(replay.measured, everything) if unmeasured.any() and not replay.policy.missing else None,
        splits={"train": train, "held-out": held_out},
        categories=dict(zip(names.tolist(), categories, strict=True)),
        contributions=overall and _contributions(replay, overall, figures),
        held_out=_held_out(finding, failure),
        carries=_carries(finding) if overall else None,
        counts={
            side: TrialCounts(finished=len(arm.crashed), crashed=int(arm.crashed.sum()), counted=len(counted[side]))
            for side, arm in replay.given.items()
        },
        missing=replay.policy.missing,
        problems=rows,
        counted=[number for places in counted.values() for number in ids(places)],
        outdated=[] if finding.outdated is None else ids(np.flatnonzero(finding.outdated).tolist()),
    )
    return replace(
        report, sentence=sentence(report, finding, flips), optimizer_sentence=optimizer_sentence(report, finding, flips)
    )


def _rows(
    replay: Replay, figures: Figures, flips: Flips, before: Moments, after: Moments
) -> tuple[list[ProblemRow], dict[str, Mask]]:
    found = figures.rows()
    scores = [(row["score"]["change"], row["score"]["low"], row["score"]["high"]) for row in found]
    change, low, high = np.array(scores, dtype=float).reshape(-1, 3).T
    can_show = (np.abs(change) >= MATTERS) & (np.minimum(before.n, after.n)[:, 0] >= SEEDS_TO_SHOW)
    broken = flips.broken.any(axis=1)
    marks = {
        "untouched": ~replay.touched,
        "unmeasured": ~replay.measured,
        "broken": broken,
        "fixed": flips.fixed.any(axis=1) & ~broken,
        "gained": can_show & (low > 0) & ~broken,
        "lost": can_show & (high < 0) & ~broken,
    }
    statuses = np.select(list(marks.values()), list(marks), "unchanged").tolist()
    trials = [moments.n[:, 0].astype(int).tolist() for moments in (before, after)]
    rows = [
        ProblemRow(
            name=problem.name,
            category=problem.category,
            held_out=problem.held_out,
            status=status,
            baseline_trials=first,
            candidate_trials=second,
            score=changes["score"],
            metrics=changes["metrics"],
        )
        for problem, status, changes, first, second in zip(replay.evidence, statuses, found, *trials, strict=True)
    ]
    return rows, marks


def _contributions(replay: Replay, overall: Group, figures: Figures) -> dict[str, float]:
    """What each metric adds to the change in M. It adds nothing on the problems that skip it."""
    counts = figures.present[replay.sample | ~replay.touched, replay.gated].sum(axis=0).tolist()
    problems = max(int((replay.sample | ~replay.touched).sum()), 1)
    return {
        name: metric.weight * (overall["metrics"][name]["change"] or 0) * count / problems + 0.0
        for (name, metric), count in zip(replay.table.weights.items(), counts, strict=True)
    }


def _held_out(finding: Finding, failure: Floats) -> HeldOut:
    replay = finding.replay
    changes: dict[str, Change] = {}
    is_complete = not replay.policy.missing and (
        finding.passed or (replay.sample == replay.touched).all() or finding.look.gain
    )
    every = contests(replay) if is_complete else {}
    for name, contest in every.items():
        before, after = contest.sides()
        levels = before.where(contest.rows, replay.arms["baseline"].moments().where(~replay.touched, after))
        figures = Figures.of(replay.table, levels, after, contest.rows, failure)
        if group := figures.whole(replay.held_out & (replay.sample | ~replay.touched), contest.rows):
            changes[name] = group["score"]
    was_tested = bool(changes) and (finding.passed or finding.trade.held_out_falls or finding.trade.held_out_missed)
    return HeldOut(
        parent=changes.get("parent"),
        live=changes.get("live"),
        limit=replay.policy.held_out_limit,
        passed=not finding.trade.held_out_falls if was_tested else None,
    )


def _carries(finding: Finding) -> Carries | None:
    replay = finding.replay
    changes = replay.changes()[replay.sample, 0]
    if len(changes) < 2 or not replay.is_sample_of_new_inputs:
        return None
    mean, span = float(changes.mean()), float(np.ptp(replay.table.ranges[:, 0]))
    half = float(student_quantile(INTERVAL_TAIL, len(changes) - 1) * changes.std(ddof=1) / np.sqrt(len(changes)))
    half = max(half, replay.failure_size() / len(changes))  # Problems that all agree are not certainty.
    # Untouched problems count in the mean, and don't change.
    low, change, high = np.clip([mean - half, mean, mean + half], -span, span) * replay.size / len(replay.touched)
    shown = finding.look.carries and not (finding.trade.held_out_falls or finding.trade.held_out_missed)
    return Carries(change=float(change), low=float(low), high=float(high), chance=chance_of(changes), shown=shown)


def _bounds(replay: Replay) -> tuple[float, float]:
    """The loss and the gain in M that could have been missed. The problems tried on one seed stand for the untried."""
    if not replay.size:
        return 0.0, 0.0
    before, after = (replay.seen(side) for side in PAIRED)
    difference, untried = Difference.of(before, after, replay.touched), replay.touched & ~replay.measured
    seeds = after.n[:, 0]
    standing_in = replay.measured & (seeds == seeds[replay.measured].min())
    weights = replay.measured + standing_in * untried.sum() / standing_in.sum()

    variances = np.maximum(difference.variance, difference.change**2)[:, 0]  # Steady answers still churn.

    def bound(sign: int, weights: Floats) -> float:
        change, variance = (
            float(sign * weights @ difference.change[:, 0]),
            float(weights**2 @ variances),
        )
        failure = replay.failure_size() * float((weights / seeds.clip(1)).max())
        return -lower_bound(change, variance, failure, normal_quantile(0.05))

    gain = bound(-1, weights)
    if replay.steering.n[untried, 0].all():  # They can gain no more than they were seen to lack.
        gain = min(gain, bound(-1, replay.measured.astype(np.float64)) + room(replay, replay.steering)[untried].sum())
    span = float(np.ptp(replay.table.ranges[:, 0])) * replay.size
    loss, gain = np.clip([bound(1, weights), gain], 0, span) / len(replay.touched)
    return float(loss), float(gain)
