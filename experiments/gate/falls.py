"""What a change costs: the problems that it breaks, and the metrics and groups of problems that fall."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from experiments.gate.chance import chance_among, chance_of, fisher, z_score
from experiments.gate.evidence import PAIRED
from experiments.gate.replay import Replay
from experiments.gate.score import TINY, Counts, Floats, Mask

LOSS_CHANCE = 0.02  # for each look at M or a metric
BREAK_CHANCE = 0.05  # over all problems, metrics and looks
GROUP_CHANCE = 0.045  # over all categories and labels
LOOKS = (2, 4, 8, 16, 32)  # seeds a side
FLIP = 0.25  # of the metric's range
RELIABLE = 0.8  # of the metric's range
STEADY = 0.1  # a standard deviation this small is reliable at any level
GATHERED_CHANCE = 0.005
GROUP_SAMPLE = 30
GROUP_SEEDS = 3
LARGE_GROUP = 100
ENOUGH_LAPSES = 60  # on the two sides together, to have shown a doubling


def beyond_luck(changes: Floats, problems: int) -> bool:
    """One or two flips among hundreds are luck, however steady: a gain must amount to more than one in sixty."""
    return z_score(changes) > math.sqrt(problems / 60)


@dataclass(frozen=True)
class Flips:
    """By problem and gated metric, over all the trials that were read, second looks included."""

    fixed: Mask  # Every candidate trial is well above every baseline trial.
    broken: Mask  # The reverse, or `confirmed`.
    confirmed: Mask  # The fall is beyond seed noise.
    suspect: Mask
    glaring: Mask

    @classmethod
    def of(cls, replay: Replay) -> "Flips":
        seeds = replay.pairs_read * replay.touched
        span = np.maximum(replay.high - replay.low, TINY)
        first, second = (replay.arms[side].moments(seeds) for side in PAIRED)
        before, after = ((side.mean[:, replay.gated] - replay.low) / span for side in (first, second))
        wobble, unsteady = (np.sqrt(side.variance[:, replay.gated]) / span for side in (first, second))
        fall = (before - after) * replay.quality * ((first.n * second.n)[:, replay.gated] > 0)
        (least, most), (least_after, most_after) = (replay.arms[side].extremes(seeds) for side in PAIRED)
        fell = fall > FLIP - TINY
        apart = fell & (most_after < least)[:, replay.gated]
        if replay.is_steady:
            confirmed = apart & (seeds > 1)[:, None]
        else:
            confirmed = _beyond_seed_noise(replay, fell & ((before > RELIABLE - TINY) | (wobble <= STEADY)), seeds)
        if replay.must.any():
            confirmed |= _lapses(replay, seeds, span)
        if replay.policy.closed:  # What can't be looked at again isn't cleared.
            confirmed |= apart
        # Lower than RELIABLE, so that one unlucky baseline seed doesn't hide a break.
        suspect = fell & ((before > RELIABLE - 0.15) | (wobble <= STEADY))
        glaring = (fall > 2 * FLIP + TINY) | (wobble + unsteady <= STEADY) | never_tolerated(replay)
        fixed = (fall < TINY - FLIP) & (least_after > most)[:, replay.gated]
        return cls(fixed, apart | confirmed, confirmed, suspect, suspect & glaring)


def never_tolerated(replay: Replay) -> Mask:
    mask: Mask = replay.critical[:, None] | replay.must
    return mask


def _lapses(replay: Replay, seeds: Counts, span: Floats) -> Mask:
    """One failure of a check that must pass is enough, unless some failure of the parent could be chance too."""
    arms = (replay.arms[side] for side in PAIRED)
    before, after = (arm.only(arm.among_first(seeds) & ~arm.crashed) for arm in arms)
    (least, most), (least_after, most_after) = (
        np.array(arm.extremes(arm.counts))[..., replay.gated] / span for arm in (before, after)
    )
    by_chance = (np.fmax(most, most_after) - least > FLIP - TINY).any(axis=0)
    lapses: Mask = (least - least_after > FLIP - TINY) & replay.must & ~by_chance & (seeds >= LOOKS[1])[:, None]
    return lapses


def _beyond_seed_noise(replay: Replay, fell: Mask, seeds: Counts) -> Mask:
    """Fisher's exact test. The breaks that are never tolerated share their chance only with each other."""
    possible, strict = replay.touched[:, None] & replay.quality, never_tolerated(replay)
    tests = np.where(strict, (possible & strict).sum(), possible.sum()) * (len(LOOKS) - 1)
    shown = np.zeros_like(fell)
    for row, column in np.argwhere(fell & (seeds > 2)[:, None]).tolist():
        arms = (replay.arms[side] for side in PAIRED)
        values = np.array([arm.values[arm.starts[row] :][: seeds[row], column + 1] for arm in arms])
        values = np.nan_to_num(values - np.nanmin(values))
        first, second = values.sum(axis=1) / values.max()
        # Part marks are rounded against the break.
        chance = fisher(int(seeds[row]), int(first + TINY), int(np.ceil(second - TINY)))
        shown[row, column] = chance * tests[row, column] <= BREAK_CHANCE
    return shown


def look_again(replay: Replay, among: Mask, *, closely: bool = False) -> Flips:
    """More seeds for the problems that seem broken, until each is confirmed or cleared. `closely` takes slight ones."""
    flips, among = Flips.of(replay), among.reshape(len(among), -1)
    for seeds in LOOKS:
        suspects = flips.suspect if closely and not replay.policy.seeds else flips.glaring
        rows = (suspects & among).any(axis=1) & ~(flips.confirmed & among).any(axis=1)
        if (rows & (replay.pairs_read < seeds)).any():
            replay.need_pairs(np.where(rows, seeds, 0), counted=False)
            flips = Flips.of(replay)
    return flips


def is_loss_beyond_churn(replay: Replay, losses: Floats, chance: float) -> bool:
    """In a sample, small losses must outweigh the few fixes that it could easily have missed."""
    is_whole = (replay.sample == replay.touched).all()
    return bool(losses.sum() > (0 if is_whole else 3 * replay.failure_size())) and chance_of(losses) <= chance


def is_shown_to_fall(replay: Replay, column: int, rows: Mask) -> bool:
    """M or a metric, in either of the ways that a gain is shown: beyond churn, or beyond seed noise with none fixed."""
    losses = -replay.changes()[rows, column]
    if not losses.sum() > TINY:
        return False
    chance = LOSS_CHANCE / (replay.quality.sum() if column else 1)
    if is_loss_beyond_churn(replay, losses, chance):
        return True
    if not beyond_luck(losses, replay.size) or (replay.sample != replay.touched).any():
        return False
    among = rows[:, None] & (replay.quality if column == 0 else np.arange(len(replay.terms)) == column - 1)
    if not replay.is_few and (Flips.of(replay).fixed & among).any():
        return False
    broke = (look_again(replay, among).confirmed & among).any()
    if not (broke or _chance_by_seed_noise(replay, column, rows) <= chance / 2):
        return False
    for seeds in LOOKS[:2]:  # A lucky seed or two is no fix.
        if not replay.is_steady:
            replay.need_pairs(seeds * (Flips.of(replay).fixed & among).any(axis=1), counted=False)
    return not (Flips.of(replay).fixed & among).any()


def lapses_more_often(replay: Replay, column: int, rows: Mask) -> bool:
    """For a check that must pass. Its failures may be rare and scattered, so a lean is followed with more seeds."""
    for least in (1,) if replay.policy.seeds or replay.policy.closed else (1, 2, 4):
        seeds = np.maximum(replay.pairs_counted, least) * rows
        replay.need_pairs(seeds, counted=False)
        arms = (replay.arms[side] for side in PAIRED)
        before, after = (np.where(arm.crashed, np.nan, arm.values[:, column])[arm.among_first(seeds)] for arm in arms)
        losses = np.nan_to_num(before - after)
        if chance_of(losses) <= LOSS_CHANCE:
            return True
        if z_score(losses) < 0.5 or np.count_nonzero(losses) >= ENOUGH_LAPSES or replay.is_steady:
            break
    return False


def is_trade(replay: Replay) -> bool:
    """Whether the breaks in a small set already rule out a pass, whatever more seeds might show."""
    if not replay.is_few or replay.policy.tolerated_breaks or not replay.policy.requirement.needs_gain:
        return False
    columns = np.flatnonzero(Flips.of(replay).confirmed.any(axis=0)) + 1
    return any(is_shown_to_fall(replay, column, replay.touched) for column in columns.tolist())


def _chance_by_seed_noise(replay: Replay, column: int, rows: Mask) -> float:
    seeds = replay.pairs_counted * rows
    before, after = (replay.arms[side].values[replay.arms[side].among_first(seeds), column] for side in PAIRED)
    losses = np.nan_to_num(before - after) / np.repeat(seeds, seeds)
    return chance_of(losses) if z_score(losses) > 2 else 1


def goes_unreported(replay: Replay, column: int) -> bool:
    """A skipped metric costs nothing, so a candidate mustn't get rid of one by no longer reporting it."""
    before, after = (replay.seen(side).n[replay.measured] for side in PAIRED)
    return chance_of(before[:, column] / before[:, 0] - after[:, column] / after[:, 0]) <= LOSS_CHANCE


class Grouping(NamedTuple):
    kind: Literal["category", "label"]
    name: str


def fallen_groups(replay: Replay, allowed: float, *, closely: bool) -> dict[Grouping, float]:
    """The categories and labels shown to fall by more than is allowed, and by how much. `closely` may cost trials."""
    members: dict[Grouping, list[int]] = defaultdict(list)
    for row in np.flatnonzero(replay.touched).tolist():
        members[Grouping("category", replay.evidence[row].category)].append(row)
        members[Grouping("label", replay.evidence[row].label)].append(row)
    members = {group: rows for group, rows in members.items() if group.name and 2 < len(rows) < replay.size}
    if not members:
        return {}

    def mask(rows: list[int]) -> Mask:
        return np.bincount(rows, minlength=len(replay.touched)) > 0

    def losses(seeds: Counts) -> list[Floats]:
        changes = replay.quality_of(replay.changes(seeds))
        return [-changes[rows][seeds[rows] > 0] for rows in members.values()]

    if closely and (replay.touched & ~replay.measured).any():  # A sample of the whole can miss a small group.
        replay.need_pairs(1 * np.any([replay.first(GROUP_SAMPLE, mask(rows)) for rows in members.values()], axis=0))
    seeds = replay.pairs_counted
    found = losses(seeds)
    if closely and not replay.policy.seeds:
        # A large group has problems enough to show a fall that matters.
        chances = [chance_of(each) if 0 < len(each) <= LARGE_GROUP and each.mean() > allowed else 1 for each in found]
        doubtful = [rows for rows, p in zip(members.values(), chances, strict=True) if 0.002 / len(found) < p < 0.06]
        if doubtful and not replay.proves_steady():
            seeds = np.maximum(seeds, GROUP_SEEDS * np.any([mask(rows) & (seeds > 0) for rows in doubtful], axis=0))
            replay.need_pairs(seeds, counted=False)
            found = losses(seeds)
    everywhere = -replay.quality_of(replay.changes(seeds))[replay.measured]
    return {
        group: float(each.mean())
        for group, each, chance in zip(members, found, chance_among(found), strict=True)
        if (chance <= GROUP_CHANCE or _gathers_the_breaks(each, everywhere) * len(found) <= GATHERED_CHANCE)
        and each.mean() > allowed
    }


def _gathers_the_breaks(losses: Floats, everywhere: Floats) -> float:
    """For a small group that lost half or more: at most the chance of that, were it to break as the rest do."""
    broke = int((losses > 0).sum())
    if (losses < 0).any() or not max(3, len(losses) / 2) <= broke < 10:
        return 1
    rate = ((everywhere > 0).sum() - broke + 1) / (len(everywhere) - len(losses) + 2)
    return float(math.comb(len(losses), broke) * rate**broke)
