"""From trials to a verdict. Every function here raises TrialsNeeded when it needs more trials."""

from dataclasses import dataclass, field, replace

import numpy as np

from experiments.gate.evidence import SIDES, Side
from experiments.gate.falls import (
    Grouping,
    fallen_groups,
    goes_unreported,
    is_shown_to_fall,
    lapses_more_often,
    look_again,
    never_tolerated,
)
from experiments.gate.held_out import falls_past_limit, gain_misses_held_out
from experiments.gate.replay import Replay
from experiments.gate.score import Mask
from experiments.gate.screening import screen
from experiments.gate.spot_check import outdated_samples
from experiments.gate.stages import Look, run_stages
from experiments.verdicts import Verdict

CRITICAL_TRIALS, CRITICAL_SEEDS = 100, 4  # a side: for all the critical problems, and at most for each


@dataclass(frozen=True)
class Trade:
    """What is given up for the change. Any of these makes it `mixed`."""

    breaks: bool = False  # one that is never tolerated, or more than the user tolerates
    metrics: list[str] = field(default_factory=list)
    unreported: list[str] = field(default_factory=list)
    groups: dict[Grouping, float] = field(default_factory=dict)
    held_out_falls: bool = False
    held_out_missed: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class Finding:
    replay: Replay
    verdict: Verdict
    look: Look = field(default_factory=Look)
    trade: Trade = field(default_factory=Trade)
    outdated: Mask | None = None  # reused samples that fresh trials didn't bear out

    @property
    def passed(self) -> bool:
        return self.look.passes(self.replay.policy.requirement) and not self.trade

    @property
    def rank(self) -> int:
        return self.passed - (self.verdict == "worse")


def find(replay: Replay) -> Finding:
    if replay.policy.missing:
        replay.need({side: replay.arms[side].counts for side in SIDES})
        return Finding(replay, "incomplete")
    if not replay.size:
        return Finding(replay, "no-gain", Look(no_worse=True))
    finding = _weigh(replay)
    if (outdated := outdated_samples(replay, finding.look, finding.rank)).any():
        finding = replace(_weigh(_without(replay, outdated)), outdated=outdated)
    return replace(finding, verdict="incomplete", look=Look()) if _hangs_on_crashes(finding) else finding


def _weigh(replay: Replay) -> Finding:
    """The rule itself, with crashes counted as failures."""
    look = screen(replay) or run_stages(replay)
    if not look.gain and replay.baseline_never_passes:
        look = Look()  # Nothing can lose to it, so that nothing did says nothing.
    passes = look.passes(replay.policy.requirement)
    if replay.is_few and not passes and look_again(replay, replay.touched).confirmed.any():
        replay.need_pairs(1 * replay.touched)  # A person will weigh this break, and needs all that goes with it.
    is_loss = not passes and is_shown_to_fall(replay, 0, replay.measured)
    # A loss is a trade only if some metric makes up for a part of it.
    totals = replay.changes().sum(axis=0)
    rise = (totals[replay.gated] * replay.terms)[replay.quality].max(initial=0)
    trade = Trade() if is_loss and rise <= max(-totals[0] / 8, 0) else _trade(replay, look, passes)
    if is_loss and not trade:
        return Finding(replay, "worse")
    return Finding(replay, "mixed" if trade else "better" if look.gain else "no-gain", look, trade)


def _trade(replay: Replay, look: Look, passes: bool) -> Trade:
    breaks, tolerated = _weigh_breaks(replay, passes)
    # A fall within the margin is no trade, where a change need only be no worse.
    allowed = 0 if replay.policy.requirement.needs_gain else replay.policy.requirement.margin
    quality = {name: column for column, name in enumerate(replay.table.weights, 1) if replay.quality[column - 1]}
    rows = replay.sample & replay.measured & ~tolerated
    trade = Trade(
        breaks=breaks,
        metrics=_fallen_metrics(replay, quality, rows, allowed, closely=passes and not breaks),
        unreported=[name for name, column in quality.items() if goes_unreported(replay, column)],
        groups=fallen_groups(replay, allowed, closely=passes),
    )
    if trade or not passes:
        return trade
    held_out_falls = falls_past_limit(replay, look)
    return Trade(held_out_falls=held_out_falls, held_out_missed=look.gain and gain_misses_held_out(replay))


def _weigh_breaks(replay: Replay, passes: bool) -> tuple[bool, Mask]:
    """Whether the breaks are a trade, and which of them the user tolerates: those aren't held against a metric."""
    limit, strict = replay.policy.tolerated_breaks, never_tolerated(replay)
    if passes and (critical := replay.touched & replay.critical).any():
        seeds = min(CRITICAL_SEEDS, replay.policy.seeds or CRITICAL_TRIALS // int(critical.sum()))
        replay.need_pairs(1 * critical)
        replay.need_pairs(seeds * critical, counted=False)
    counts_breaks = replay.is_few or (passes and limit is not None)
    confirmed = look_again(replay, strict | counts_breaks).confirmed
    broken: Mask = np.any(confirmed, axis=1)
    are_too_many = limit is not None and broken.sum() > limit
    return bool(are_too_many or (confirmed & strict).any()), broken & (limit is not None and not are_too_many)


def _fallen_metrics(replay: Replay, columns: dict[str, int], rows: Mask, allowed: float, *, closely: bool) -> list[str]:
    falls = -replay.changes()[rows].sum(axis=0) / max(rows.sum(), 1)
    weights = replay.table.weights

    def matters(name: str) -> bool:
        return bool(weights[name].must or weights[name].weight * falls[columns[name]] > allowed)

    return [
        name
        for name, column in columns.items()
        if (matters(name) and is_shown_to_fall(replay, column, rows))
        or (weights[name].must and closely and lapses_more_often(replay, column, rows))
    ]


def _without(replay: Replay, samples: Mask) -> Replay:
    return Replay(replay.evidence, replay.table, replay.policy, replay.without | samples)


def _hangs_on_crashes(finding: Finding) -> bool:
    """Weighs again without the lone crashes that could have made this verdict, each replaced by a fresh seed.

    If that crashes too, the crash is no longer alone, and stands.
    """
    replay = finding.replay
    sides: tuple[Side, ...] = ("baseline", "live") if finding.passed else ("candidate",)
    lone, were_read = np.zeros_like(replay.without), False
    for side in sides:
        arm, given = replay.arms[side], replay.given[side]
        crashes = arm.crashed & (given.tally(given.crashed) == 1)[arm.problem]
        lone[arm.places[crashes]] = True
        were_read |= bool((crashes & arm.among_first(replay.read[side])).any())
    if replay.policy.closed or not were_read:
        return False
    other = _weigh(_without(replay, lone))
    return other.rank < finding.rank if finding.passed else other.rank > finding.rank
