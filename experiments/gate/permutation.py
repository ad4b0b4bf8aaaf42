"""A permutation test over several looks.

If a change does nothing, then within one problem and stage any deal of the trials to the two sides was as likely as
the real one, whatever their distribution. We follow many such deals through all the looks, and place each look's bar
so that no more of them have crossed by then than the share of alpha spent so far.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from experiments.gate.ledger import TINY
from experiments.gate.score import Floats

DEALS = 2000
DEALT_PROBLEMS = 64  # the noisiest; the sum of the rest is drawn from a normal with its exact variance


@dataclass(frozen=True)
class Stage:
    """Each block has one row a problem: its baseline scores, then as many candidate scores."""

    rounds: int
    alpha_spent: float
    blocks: Sequence[Floats]

    @property
    def change(self) -> float:
        return sum(float(np.diff(block.reshape(len(block), 2, -1).mean(axis=2)).sum()) for block in self.blocks)


def crossed(stages: Sequence[Stage]) -> bool:
    rng = np.random.default_rng(0)
    real, dealt = 0.0, np.zeros(DEALS)
    running = np.ones(DEALS, dtype=bool)
    for stage in stages:
        real += stage.rounds * stage.change
        dealt += stage.rounds * _deal(stage.blocks, rng)
        allowed = int(stage.alpha_spent * (DEALS + 1)) - int((~running).sum())
        if allowed < 1:
            continue
        bar = np.partition(dealt[running], -allowed)[-allowed] + TINY
        if real > bar:
            return True
        running &= dealt <= bar
    return False


def _deal(blocks: Sequence[Floats], rng: np.random.Generator) -> Floats:
    variances = [block.var(axis=1, ddof=1) * 4 / block.shape[1] for block in blocks]
    noisiest = np.argsort(-np.concatenate(variances), kind="stable")[:DEALT_PROBLEMS]
    total, rest, start = np.zeros(DEALS), 0.0, 0
    for block, variance in zip(blocks, variances, strict=True):
        chosen = np.isin(np.arange(start, start + len(block)), noisiest) & (variance > TINY**2)
        start += len(block)
        rest += variance[~chosen].sum()
        for changes in block[chosen] @ _signs(block.shape[1] // 2):
            total += changes[rng.integers(len(changes), size=DEALS)]
    return total + np.sqrt(rest) * rng.standard_normal(DEALS)


@cache
def _signs(seeds: int) -> Floats:
    """One column a deal: multiplying a problem's scores by it gives the difference of the two sides' means."""
    signs = np.tile(np.repeat([-1 / seeds, 1 / seeds], seeds), (DEALS, 1))
    deals = np.random.default_rng(seeds).permuted(signs, axis=1).T
    return np.concatenate([deals, -deals], axis=1)
