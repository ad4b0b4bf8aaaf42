"""The limit on the held-out fall, against the parent and against the live version."""

from dataclasses import dataclass

import numpy as np

from experiments.gate.allocation import share, spread
from experiments.gate.difference import Difference, lower_bound
from experiments.gate.ledger import Ledger
from experiments.gate.score import TINY, Counts, Floats, Mask
from experiments.gate.table import Moments

LOOKS = (64, 112, 176, 256)  # trials a side, over the held-out problems that differ
PASS_Z = 1.7  # stopping early takes this much evidence, to pass or to fail
FAIL_Z = 2.0


@dataclass(frozen=True)
class Contest:
    """The candidate against one reference, on the held-out problems where their fingerprints differ."""

    ledger: Ledger
    rows: Mask
    from_live: Mask  # the reference's trials are `live`; elsewhere they are the parent's

    def sides(self) -> tuple[Moments, Moments]:
        seen = self.ledger.seen
        baseline = seen("baseline")
        return seen("live").where(self.from_live, baseline), seen("candidate").where(self.ledger.touched, baseline)

    def by_side(self, seeds: Counts) -> tuple[Counts, Counts, Counts]:
        """On an untouched problem, the parent's trials are the candidate's too."""
        touched = self.ledger.touched
        return seeds * (~self.from_live | ~touched), seeds * touched, seeds * self.from_live

    @property
    def allowance(self) -> float:
        return self.ledger.policy.held_out_limit * int(self.ledger.held_out.sum()) + TINY

    def within_limit(self) -> bool:
        return Difference.of(*self.sides(), self.rows).total()[0] >= -self.allowance

    def settled(self) -> bool:
        """Within the limit with twice the limit ruled out, or past it with the fall beyond noise."""
        before, after = self.sides()
        if not (before.n[self.rows, 0] * after.n[self.rows, 0]).all():
            return False
        change, variance = Difference.of(before, after, self.rows).total()
        if change < -self.allowance:
            return bool(change + FAIL_Z * np.sqrt(variance) < -self.allowance / 2)
        failure = self.ledger.failure_size(assume_some=True) / float(after.n[self.rows, 0].min())
        return lower_bound(change, variance, failure, PASS_Z) >= -2 * self.allowance

    def seeds(self, spreads: Floats, trials: int) -> Counts:
        if self.ledger.policy.seeds:
            return self.ledger.policy.seeds * self.rows
        # Most are shared evenly: a problem that was quiet before is where a fall would be news.
        return share(spreads, self.rows, trials, max(1, round(0.7 * trials / self.rows.sum())), trials)

    def sample(self, trials: int) -> None:
        # By the reference's noise alone: more seeds where the candidate failed would water those failures down.
        before, _ = self.sides()
        spreads = spread(before + self.ledger.pilot, self.rows, np.zeros_like(self.rows))
        self.ledger.need(*self.by_side(self.seeds(spreads, trials)))


def contests(ledger: Ledger) -> dict[str, Contest]:
    """Only those with something to compare."""
    held, touched, neither = ledger.held_out, ledger.touched, ledger.live_is_neither
    both = {
        "parent": Contest(ledger, held & touched, np.zeros_like(held)),
        "live": Contest(ledger, held & (neither | touched & ledger.live_is_parent), held & neither),
    }
    return {name: contest for name, contest in both.items() if contest.rows.any()}


def held_out_holds(ledger: Ledger) -> bool:
    """Spends more seeds while it is close. When they run out, the estimate decides."""
    every = contests(ledger).values()
    for trials in LOOKS:
        close = [contest for contest in every if not contest.settled()]
        if not close or any(not contest.within_limit() for contest in every if contest.settled()):
            break
        for contest in close:
            contest.sample(trials)
    return all(contest.within_limit() for contest in every)
