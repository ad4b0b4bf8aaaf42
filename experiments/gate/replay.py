"""One comparison's trials, handed out as if they were run on demand.

The rule is written as a straight procedure that calls `need` before it reads trials. Each call of `decide` replays it
from the start, and it reads no further than it asked. So trials that happen to be there already save money and
change nothing else.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from experiments.gate.evidence import PAIRED, SIDES, Evidence, Policy, Side
from experiments.gate.score import TINY, Counts, Floats, Mask, Weights
from experiments.gate.table import Moments, TrialTable, tabulate

FEW = 50  # Up to this many touched problems, seeds have to make up for problems.
STEADY_REPEATS = 16
TRIFLE = 0.005  # of the range of quality


class TrialsNeeded(Exception):
    def __init__(self, more: dict[Side, Counts]) -> None:
        self._more = more

    def by_problem(self) -> list[tuple[int, Side, int]]:
        """Each problem's row, the side, and how many more."""
        sides = self._more.items()
        return [(row, side, int(more[row])) for side, more in sides for row in np.flatnonzero(more).tolist()]


def tabulate_sides(evidence: Sequence[Evidence], weights: Weights, *, with_others: bool = False) -> TrialTable:
    lists = [[getattr(problem, side) for problem in evidence] for side in (*SIDES, "scouting")]
    return tabulate(lists, weights, with_others=with_others)


class Replay:
    def __init__(
        self, evidence: Sequence[Evidence], table: TrialTable, policy: Policy, without: Mask | None = None
    ) -> None:
        """`without` marks those of the table's samples to go on without."""
        self.evidence, self.table, self.policy = evidence, table, policy
        self.without = np.zeros(len(table.samples), dtype=bool) if without is None else without
        flags = [(p.touched, p.held_out, p.critical) for p in evidence]
        self.touched: Mask
        self.touched, self.held_out, self.critical = np.array(flags, dtype=bool).reshape(-1, 3).T
        self.size = int(self.touched.sum())
        self.given = dict(zip(SIDES, table.arms, strict=False))
        self.arms = {side: arm.only(~self.without[arm.places]) for side, arm in self.given.items()}
        self.steering = table.arms[-1].moments()  # Parent trials that steer seeds, and are never counted.
        nothing = np.zeros(len(evidence), dtype=np.int64)
        self.read = dict.fromkeys(SIDES, nothing)
        # A second look is taken because of what the first showed, so counting it in the figures would bias them.
        self.counted = dict.fromkeys(SIDES, nothing)
        self.sample = self.touched  # The problems that stand for all the touched ones.
        self.ran_ahead = False  # Some baseline trials were run before the candidate's, not beside them.
        self._varied = False

        metrics = table.weights.values()
        self.terms = np.array([metric.weight for metric in metrics], dtype=float)
        self.quality = np.array([metric.is_quality for metric in metrics], dtype=bool)
        self.must = np.array([metric.must for metric in metrics], dtype=bool)
        self.gated = slice(1, 1 + len(metrics))  # their columns
        self.low, self.high = table.ranges[:, self.gated]

    def need(self, wanted: Mapping[Side, Counts], *, counted: bool = True, optional: bool = False) -> None:
        """Go on only when each problem has this many trials."""
        for side, counts in wanted.items():
            if self.policy.closed and (optional or not counted):
                counts = np.minimum(counts, self.arms[side].counts)
            self.read[side] = np.maximum(self.read[side], counts)
            if counted:
                self.counted[side] = np.maximum(self.counted[side], counts)
        more = {side: np.maximum(self.read[side] - self.arms[side].counts, 0) for side in SIDES}
        if any(counts.any() for counts in more.values()):
            raise TrialsNeeded(more)

    def need_pairs(self, seeds: Counts, *, counted: bool = True) -> None:
        self.need(dict.fromkeys(PAIRED, seeds), counted=counted)

    def steer_by(self, seeds: Counts) -> None:
        """Give up the first baseline trials for steering, until each problem has this many."""
        arm, lacking = self.arms["baseline"], np.maximum(seeds - self.steering.n[:, 0].astype(np.int64), 0)
        if (lacking > arm.counts).any():
            raise TrialsNeeded({"baseline": np.maximum(lacking - arm.counts, 0)})
        self.steering += arm.moments(lacking)
        self.arms["baseline"] = arm.only(~arm.among_first(lacking))

    def take_columns_from(self, table: TrialTable) -> None:
        """The same trials, with the metrics that only figures need."""
        values = np.concatenate([arm.values for arm in table.arms])
        self.table = table
        self.arms = {side: replace(arm, values=values[arm.places]) for side, arm in self.arms.items()}
        added = ((0, 0), (0, len(table.others)))
        self.steering = Moments(*(np.pad(part, added) for part in vars(self.steering).values()))

    def used(self, side: Side) -> Counts:
        """Each problem's trials that were read, given up for steering or left out."""
        return self.read[side] + self.given[side].counts - self.arms[side].counts

    @property
    def pairs_read(self) -> Counts:
        return np.minimum(self.read["baseline"], self.read["candidate"])

    @property
    def pairs_counted(self) -> Counts:
        return np.minimum(self.counted["baseline"], self.counted["candidate"])

    def seen(self, side: Side) -> Moments:
        return self.arms[side].moments(self.counted[side])

    def changes(self, seeds: Counts | None = None) -> Floats:
        """By problem and column, over the counted trials or the first `seeds`. It is 0 where a side has none."""
        before, after = (self.seen(side) if seeds is None else self.arms[side].moments(seeds) for side in PAIRED)
        change = (after.mean - before.mean) * (before.n > 0) * (after.n > 0) * self.touched[:, None]
        change = np.where(np.abs(change) > TINY, change, 0)
        if self._costs_are_trifling(change):
            change[:, 0] = self.quality_of(change)
        return change

    @property
    def ignores_costs(self) -> bool:
        return self._costs_are_trifling(self.seen("candidate").mean - self.seen("baseline").mean)

    def _costs_are_trifling(self, change: Floats) -> bool:
        """A few tokens more on every problem are consistent enough to pass any test, and decide nothing."""
        if not (self.terms < 0).any():
            return False
        costs = change[self.measured, self.gated] @ self.terms.clip(max=0)
        return float(abs(costs.sum())) < TRIFLE * len(costs) * float(self.terms.clip(0) @ (self.high - self.low))

    @property
    def baseline_never_passes(self) -> bool:
        above_worst = self.seen("baseline").mean[self.measured, self.gated] > self.low + TINY
        return bool(self.quality.any() and not above_worst[:, self.quality].any())

    def quality_of(self, columns: Floats) -> Floats:
        """The part of M that isn't cost."""
        quality: Floats = columns[:, self.gated] @ np.maximum(self.terms, 0)
        return quality

    @property
    def measured(self) -> Mask:
        measured: Mask = self.touched & (self.pairs_counted > 0)
        return measured

    @property
    def allowed_loss(self) -> float:
        """The margin, as a total over the sample. Untouched problems count in the mean, and lose nothing."""
        return self.policy.requirement.margin * len(self.touched) * int(self.sample.sum()) / self.size

    @property
    def is_sample_of_new_inputs(self) -> bool:
        return not self.policy.fitted or bool((self.touched & self.held_out).any())

    @property
    def is_few(self) -> bool:
        return self.size <= FEW

    def first(self, count: int, among: Mask) -> Mask:
        """So many of these problems, in a random order that is the same for every candidate, to share a baseline."""
        chosen = np.zeros(len(among), dtype=bool)
        chosen[self._order[among[self._order]][:count]] = True
        return chosen

    @cached_property
    def _order(self) -> Counts:
        return shuffled(tuple(problem.name for problem in self.evidence))

    def _versions(self) -> list[Moments]:
        baseline, candidate = (self.arms[side].moments(self.read[side]) for side in PAIRED)
        return [baseline + self.steering, candidate]

    @property
    def varies(self) -> bool:
        """Some problem has been seen to score differently on two seeds of one version."""
        self._varied = self._varied or any(
            (side.squares[self.touched, self.gated][:, self.quality] > TINY).any() for side in self._versions()
        )
        return self._varied

    @property
    def is_steady(self) -> bool:
        return (
            not self.varies and sum(side.freedom[self.touched, 0].sum() for side in self._versions()) >= STEADY_REPEATS
        )

    def proves_steady(self) -> bool:
        """Repeats a few of the problems on which the sides differ. If those don't vary, more seeds will say nothing."""
        if not (self.varies or self.is_steady or self.policy.seeds):
            differing = self.quality_of(self.changes()) != 0
            self.need_pairs(2 * self.first(STEADY_REPEATS // 2, differing), counted=False)
            return not self.varies and (self.is_steady or not self.is_few)
        return self.is_steady

    def failure_size(self, *, assume_some: bool = True) -> float:
        """How much a failure that hasn't shown yet is taken to cost: the widest swing of a term within a problem.

        If we `assume_some`, it is at least the narrowest quality term, and half of the widest.
        """
        spans = (self.terms * (self.high - self.low))[self.terms > 0]
        floor = max(spans.min(), spans.max() / 2) if assume_some and len(spans) else 0.0
        (low, high), (other_low, other_high) = (self.arms[side].extremes(self.counted[side]) for side in PAIRED)
        swings = (np.fmax(high, other_high) - np.fmin(low, other_low))[:, self.gated] * np.abs(self.terms)
        return float(np.fmax.reduce(swings, axis=None, initial=floor))


@lru_cache(maxsize=2)
def shuffled(names: tuple[str, ...]) -> Counts:
    keys = b"".join(hashlib.blake2b(name.encode(), digest_size=8, person=b"gate").digest() for name in names)
    return np.argsort(np.frombuffer(keys, dtype=">u8"))
