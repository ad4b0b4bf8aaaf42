"""Whether a change holds on the held-out problems, against the parent and against the live version."""

from dataclasses import dataclass, replace

import numpy as np

from experiments.gate.chance import chance_of, lower_bound
from experiments.gate.evidence import Side
from experiments.gate.falls import Flips
from experiments.gate.figures import Difference
from experiments.gate.replay import Replay
from experiments.gate.score import TINY, Counts, Floats, Mask
from experiments.gate.screening import room
from experiments.gate.stages import CHURN_CHANCE, Look, share, spread
from experiments.gate.table import Moments

LOOKS = (56, 76, 110, 170, 256)  # trials a side, over the held-out problems that differ
PASS_Z = 1.55  # stopping early takes this much evidence, to pass or to fail
FAIL_Z = 2.0
SHORTFALL_Z = 2.8


@dataclass(frozen=True, eq=False)
class Contest:
    """The candidate against one reference, on the held-out problems where their fingerprints differ."""

    replay: Replay
    rows: Mask
    from_live: Mask  # the reference's trials are `live`; elsewhere they are the parent's
    least_allowance: float = 0

    def sides(self) -> tuple[Moments, Moments]:
        seen = self.replay.seen
        baseline = seen("baseline")
        return seen("live").where(self.from_live, baseline), seen("candidate").where(self.replay.touched, baseline)

    def by_side(self, seeds: Counts) -> dict[Side, Counts]:
        """On an untouched problem, the parent's trials are the candidate's too."""
        touched = self.replay.touched
        baseline = seeds * (~self.from_live | ~touched)
        return {"baseline": baseline, "candidate": seeds * touched, "live": seeds * self.from_live}

    @property
    def allowance(self) -> float:
        replay = self.replay
        problems = int((replay.held_out & (replay.sample | ~replay.touched)).sum())
        return max(replay.policy.held_out_limit * problems, self.least_allowance) + TINY

    def difference(self) -> Difference:
        return Difference.of(*self.sides(), self.rows)

    def within_limit(self) -> bool:
        return self.difference().total()[0] >= -self.allowance

    def settled(self) -> bool:
        """Within the limit with twice the limit ruled out, or past it with the fall beyond noise."""
        before, after = self.sides()
        if not (before.n[self.rows, 0] * after.n[self.rows, 0]).all():
            return False
        change, variance = self.difference().total()
        if change < -self.allowance:
            is_clear = bool(change + FAIL_Z * np.sqrt(variance) < -self.allowance / 2)
        else:
            failure = self.replay.failure_size() / float(after.n[self.rows, 0].min())
            is_clear = lower_bound(change, variance, failure, PASS_Z) >= -2 * self.allowance
        return is_clear or (self.replay.proves_steady() and after.n[self.rows, 0].min() >= self._steady_seeds)

    @property
    def _steady_seeds(self) -> int:
        """A few held-out problems can all pass once by luck, even where the rest never vary."""
        return 3 if self.replay.is_few else 1

    def seeds(self, spreads: Floats, trials: int) -> Counts:
        if self.replay.policy.seeds or self.replay.is_steady:
            return (self.replay.policy.seeds or self._steady_seeds) * self.rows
        # Most are shared evenly: a problem that was quiet before is where a fall would be news.
        return share(spreads, self.rows, trials, max(1, round(0.7 * trials / self.rows.sum())), trials)

    def sample(self, trials: int) -> None:
        # By the reference's noise alone: more seeds where the candidate failed would water those failures down.
        before, _ = self.sides()
        self.replay.need(
            self.by_side(self.seeds(spread(before + self.replay.steering, self.rows), trials)), optional=True
        )


def contests(replay: Replay) -> dict[str, Contest]:
    """Only those with something to compare."""
    held, touched = replay.held_out & (replay.sample | ~replay.touched), replay.touched
    live_is = np.array([problem.live_is for problem in replay.evidence], dtype=str)
    neither = live_is == "neither"
    both = {
        "parent": Contest(replay, held & touched, np.zeros_like(held)),
        "live": Contest(replay, held & (neither | touched & (live_is == "parent")), held & neither),
    }
    return {name: contest for name, contest in both.items() if contest.rows.any()}


def falls_past_limit(replay: Replay, look: Look) -> bool:
    """Spends more seeds while it is close. When they run out, the estimate decides."""
    # Where training problems flip both ways, one flip among a few held-out problems is churn too.
    churns = look.carries and Flips.of(replay).broken[~replay.held_out].any()
    least = replay.failure_size() if churns else 0
    every = [replace(contest, least_allowance=least) for contest in contests(replay).values()]
    if not (look.gain or replay.is_few):  # With no gain to have overfitted, a fall must be beyond churn as well.
        for contest in every:
            contest.sample(int(contest.rows.sum()))
        past = [contest for contest in every if not contest.within_limit()]
        return any(chance_of(-contest.difference().change[:, 0]) <= CHURN_CHANCE for contest in past)
    for trials in LOOKS:
        close = [contest for contest in every if not contest.settled()]
        if not close or any(not contest.within_limit() for contest in every if contest not in close):
            break
        for contest in close:
            contest.sample(trials)
    return not all(contest.within_limit() for contest in every)


def gain_misses_held_out(replay: Replay) -> bool:
    """Held-out problems have room, and close far less of it than training problems: the mark of a learned answer."""
    rooms, gains = room(replay, replay.seen("baseline")), replay.changes()[:, 0]
    rows = replay.measured & (rooms > TINY)
    rooms, gains, held = rooms[rows], gains[rows], replay.held_out[rows]
    if (
        held.all()
        or not held.any()
        or gains[held].sum() / rooms[held].sum() > gains[~held].sum() / rooms[~held].sum() / 4
    ):
        return False
    # If the split made no difference, the held-out problems would be a random draw from these.
    shortfalls = rooms * gains.sum() / rooms.sum() - gains
    variance = shortfalls.var(ddof=1) * held.sum() * (1 - held.mean())
    return bool(shortfalls[held].sum() > SHORTFALL_Z * np.sqrt(variance) + TINY)
