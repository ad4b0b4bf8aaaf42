"""A permutation test over several looks.

If a change does nothing, then within one problem and stage any deal of the trials to the two sides was as likely as
the real one, whatever their distribution. We follow many such deals through all the looks, and place each look's bar
so that no more of them have crossed by then than the share of alpha spent so far.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from experiments.gate.score import TINY, Floats

DEALS = 2000
DEALT_PROBLEMS = 64  # the noisiest; the sum of the rest is drawn from a normal with its exact variance


@dataclass(frozen=True)
class Stage:
    """Each block has one row a problem: its baseline scores, then as many candidate scores."""

    rounds: int
    alpha_spent: float
    blocks: Sequence[Floats]

    @cached_property
    def change(self) -> float:
        return sum(float(np.diff(block.reshape(len(block), 2, -1).mean(axis=2)).sum()) for block in self.blocks)

    @cached_property
    def variance(self) -> float:
        """Of the change. With one seed a side, the whole difference is taken for noise."""
        total = 0.0
        for block in self.blocks:
            seeds = block.shape[1] // 2
            parts = block.reshape(-1, seeds).var(axis=1, ddof=1) / seeds if seeds > 1 else np.diff(block) ** 2
            total += float(parts.sum())
        return total


def crossed(stages: Sequence[Stage]) -> bool:
    rng = np.random.default_rng(0)
    real = np.cumsum([stage.rounds * stage.change for stage in stages])
    dealt = np.cumsum([stage.rounds * _deal(stage.blocks, rng) for stage in stages], axis=0)
    return bool((real > _bars(dealt, [stage.alpha_spent for stage in stages])).any())


@cache
def normal_bars(plan: tuple[int, ...], alphas_spent: tuple[float, ...]) -> Floats:
    """The z to exceed at each look, for normal noise and stages of these many rounds."""
    so_far = np.cumsum(plan)
    steps = np.random.default_rng(0).standard_normal((len(plan), 50 * DEALS)) * np.sqrt(plan)[:, None]
    bars: Floats = _bars(steps.cumsum(axis=0), alphas_spent) / np.sqrt(so_far)
    return bars


def _bars(paths: Floats, alphas_spent: Sequence[float]) -> Floats:
    bars = np.full(len(paths), np.inf)
    running = np.ones(paths.shape[1], dtype=bool)
    for look, alpha in enumerate(alphas_spent):
        allowed = int(alpha * (len(running) + 1)) - int((~running).sum())
        if allowed > 0:
            bars[look] = np.partition(paths[look, running], -allowed)[-allowed] + TINY
            running &= paths[look] <= bars[look]
    return bars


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
    return total + math.sqrt(rest) * rng.standard_normal(DEALS)


@cache
def _signs(seeds: int) -> Floats:
    """One column a deal: multiplying a problem's scores by it gives the difference of the two sides' means."""
    signs = np.tile(np.repeat([-1 / seeds, 1 / seeds], seeds), (DEALS, 1))
    deals = np.random.default_rng(seeds).permuted(signs, axis=1).T
    return np.concatenate([deals, -deals], axis=1)
