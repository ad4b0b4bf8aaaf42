"""One comparison's trials, handed out as if they were run on demand.

The rule is written as a straight procedure that calls `need` before it reads trials. Each call of `decide` replays it
from the start, and it reads no further than it asked. So trials that happen to be there already save money and
change nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from experiments.gate.difference import Difference
from experiments.gate.evidence import SIDES, Evidence, Policy, Side
from experiments.gate.score import Counts, Floats, Mask, Weights
from experiments.gate.table import Arm, Moments, tabulate

CHOOSING_SEEDS = 2
LARGE = 150  # beyond this many touched problems, one seed each says more than a race would save


class Waiting(Exception):
    def __init__(self, more: dict[Side, Counts]) -> None:
        self.more = more


@dataclass(frozen=True)
class Ledger:
    weights: Weights
    policy: Policy
    touched: Mask
    held_out: Mask
    critical: Mask
    live_is_parent: Mask
    live_is_neither: Mask
    races: bool
    pilot: Moments  # of scouting and choosing trials, which steer and are never scored
    unchosen: Counts  # choosing trials still to be run
    given: dict[Side, Arm]
    arms: dict[Side, Arm]  # the trials that may be scored
    used: dict[Side, Counts] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.used.update({side: np.zeros(len(self.touched), dtype=np.int64) for side in SIDES})

    @classmethod
    def of(cls, evidence: Sequence[Evidence], weights: Weights, policy: Policy, others: Sequence[str] = ()) -> "Ledger":
        lists = [[getattr(problem, side) for problem in evidence] for side in (*SIDES, "scouting")]
        (baseline, candidate, live, scouting), weights = tabulate(lists, weights, others)
        flags = [(p.touched, p.held_out, p.critical, p.live_is == "parent", p.live_is == "neither") for p in evidence]
        touched, held_out, critical, parent, neither = np.array(flags, dtype=bool).reshape(-1, 5).T
        races = policy.seeds is None and policy.require == "better" and int(touched.sum()) <= LARGE
        choosing = np.maximum(CHOOSING_SEEDS - scouting.counts, 0) * touched * races
        chosen = np.minimum(choosing, baseline.counts)
        return cls(
            weights,
            policy,
            touched,
            held_out,
            critical,
            parent,
            neither,
            races,
            pilot=scouting.moments() + baseline.moments(chosen),
            unchosen=choosing - chosen,
            given={"baseline": baseline, "candidate": candidate, "live": live},
            arms={"baseline": baseline.only(~baseline.among_first(chosen)), "candidate": candidate, "live": live},
        )

    def need(self, baseline: Counts | int = 0, candidate: Counts | int = 0, live: Counts | int = 0) -> None:
        """Go on only when each problem has this many trials."""
        for side, counts in zip(SIDES, (baseline, candidate, live), strict=True):
            self.used[side] = np.maximum(self.used[side], counts)
        more = {side: np.maximum(self.used[side] - self.arms[side].counts, 0) for side in SIDES}
        more["baseline"] += self.unchosen
        if any(counts.any() for counts in more.values()):
            raise Waiting(more)

    def seen(self, side: Side) -> Moments:
        return self.arms[side].moments(self.used[side])

    def difference(self) -> Difference:
        return Difference.of(self.seen("baseline"), self.seen("candidate"), self.touched)

    def excusing(self, *sides: Side) -> "Ledger | None":
        """The same comparison with fresh seeds in place of these sides' isolated crashes, if any was scored."""
        arms, scored = dict(self.arms), False
        for side in sides:
            arm = arms[side]
            isolated = arm.crashed & (self.given[side].crashes == 1)[arm.problem]
            if isolated.any():
                scored |= bool((isolated & arm.among_first(self.used[side])).any())
                arms[side] = arm.only(~isolated)
        return replace(self, arms=arms) if scored else None

    @property
    def measured(self) -> Mask:
        return self.touched & (self.used["baseline"] > 0) & (self.used["candidate"] > 0)

    @property
    def large(self) -> bool:
        return int(self.touched.sum()) > LARGE

    @cached_property
    def terms(self) -> Floats:
        """The weights, for columns 1 and up."""
        return np.array([metric.weight for metric in self.weights.values()], dtype=float)

    @cached_property
    def ranges(self) -> Floats:
        return np.array([(metric.low, metric.high) for metric in self.weights.values()], dtype=float).reshape(-1, 2).T

    @cached_property
    def spans(self) -> Floats:
        """The most that M, and then each weighted metric, can change."""
        low, high = self.ranges
        return np.array([np.abs(self.terms) @ (high - low), *(high - low)])

    def failure_size(self, assume_some: bool) -> float:
        """How much a failure that hasn't shown yet is taken to cost: the widest swing of a term within a problem.

        If we `assume_some`, it is at least the narrowest quality term, and half of the widest.
        """
        low, high = self.ranges
        spans = (self.terms * (high - low))[self.terms > 0]
        floor = max(spans.min(), spans.max() / 2) if assume_some and len(spans) else 0.0
        top = np.full((len(self.touched), len(self.terms)), -np.inf)
        bottom = -top
        for side in SIDES[:2]:
            arm, filled = self.arms[side], self.used[side] > 0
            values = arm.values[arm.among_first(self.used[side]), 1:]
            starts = (np.cumsum(self.used[side]) - self.used[side])[filled]
            top[filled] = np.maximum(top[filled], np.maximum.reduceat(values, starts))
            bottom[filled] = np.minimum(bottom[filled], np.minimum.reduceat(values, starts))
        return float(((top - bottom) * np.abs(self.terms)).max(initial=floor))
