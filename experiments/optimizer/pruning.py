"""Finding which edits earn their place.

An edit that costs a little on every problem can't be seen in any one comparison that a search can afford. So the edits
are dealt into two halves in many ways, and each pair of halves is tried on a few problems. Every such trial then bears
on every edit: it was in one half, and not in the other. The evidence adds up from one generation to the next.
"""

import math
from itertools import cycle
from random import Random
from typing import NamedTuple

from experiments.optimizer.search_state import START, Deal, Order, State

MOST_DEALS = 16
MOST_PASSES = 4
USUAL_EFFECT = 0.03  # On problems that pass anyway, as a share of full marks.
FITTING_ROUNDS = 8
TRIED_WITHOUT = 3


class Effect(NamedTuple):
    """Of an edit on the problems that pass without it, as a share of full marks."""

    seen: float = 0.0
    error: float = math.inf  # The standard error of what was seen.
    likely: float = 0.0  # Nearer to zero, since most of what stands out among many edits is luck.

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95%."""
        return max(self.seen - 1.96 * self.error, -1), min(self.seen + 1.96 * self.error, 1)


def deal_halves(state: State, ideas: list[int], trials: int, rng: Random) -> list[Order]:
    start, quoted = state.candidates[START], state.quoted(ideas)
    passing = [p for p in state.problems if p not in quoted and not start.fails(p) and not state.leader.fails(p)]
    problems = [p for _ in range(MOST_PASSES) for p in rng.sample(passing, len(passing))][: max(trials, 0) // 2]
    deals = []
    for _ in problems[:MOST_DEALS] if len(ideas) > 1 else ():
        first = rng.sample(ideas, len(ideas) // 2)
        halves = ([idea for idea in ideas if (idea in first) == side] for side in (True, False))
        one, other = sorted(state.candidate_with(half, START) for half in halves)
        deals.append((one, other))
    state.halves = list(dict.fromkeys((*deal, problem) for deal, problem in zip(cycle(deals), problems, strict=False)))
    return [Order(half, problem) for *deal, problem in state.halves for half in deal]


def note_halves(state: State) -> None:
    gaps: dict[tuple[int, int], list[float]] = {}
    for one, other, problem in state.halves:
        first, second = (state.candidates[half].results[problem][-1].quality for half in (one, other))
        gaps.setdefault((one, other), []).append(first - second)
    state.deals += [Deal(*halves, values) for halves, values in gaps.items()]
    state.halves = []


def effects(state: State) -> dict[int, Effect]:
    """Each is fitted in turn to what the others leave unexplained, so that none is blamed for a bad neighbour."""
    signs: dict[int, dict[int, int]] = {}  # By idea and deal: 1 if it was in the first half.
    for place, deal in enumerate(state.deals):
        one, other = (set(state.candidates[half].ideas) for half in (deal.one, deal.other))
        for idea in sorted(one ^ other):
            signs.setdefault(idea, {})[place] = 1 if idea in one else -1
    sizes, unexplained = [len(deal.gaps) for deal in state.deals], [sum(deal.gaps) for deal in state.deals]
    # With one gap added, since a few pairs that agree don't show that all would.
    noise = (1 + sum(gap * gap for deal in state.deals for gap in deal.gaps)) / (1 + sum(sizes))
    found = dict.fromkeys(signs, Effect())
    for idea, dealt in FITTING_ROUNDS * list(signs.items()):
        old, pairs = found[idea].likely, sum(sizes[place] for place in dealt)
        total = sum(sign * unexplained[place] for place, sign in dealt.items()) + old * pairs
        likely = total / (pairs + noise / (USUAL_EFFECT**2 + old**2))  # A large effect is believed as it is.
        found[idea] = Effect(total / pairs, math.sqrt(noise / pairs), likely)
        for place, sign in dealt.items():
            unexplained[place] -= sign * sizes[place] * (likely - old)
    return found


def too_costly(state: State, ideas: list[int]) -> list[int]:
    """Those that seem to break more problems than they mend."""
    found, passing = effects(state), sum(not state.leader.fails(p) for p in state.scored(state.lines[0]))

    def is_costly(effect: Effect, mended: float) -> bool:
        return effect.seen < -effect.error and -effect.likely * passing > mended

    worth = {number: max(state.ideas[number].credit, len(state.ideas[number].mends)) for number in ideas}
    return [number for number in ideas if is_costly(found.get(number, Effect()), worth[number])]


def tries_without(state: State, base: list[int], ideas: list[int]) -> dict[int, list[Order]]:
    """Two edits may do one job. So the edits before each are tried on what it mends."""
    before = {idea: state.candidate_with(base + ideas[:place], START) for place, idea in enumerate(ideas) if place}
    return {idea: [Order(before[idea], p) for p in state.ideas[idea].mends[-TRIED_WITHOUT:]] for idea in before}


def repeats(state: State, base: list[int], ideas: list[int]) -> list[int]:
    def passed(order: Order) -> bool:
        candidate = state.candidates[order.candidate]
        return order.problem in candidate.results and not candidate.fails(order.problem)

    return [idea for idea, orders in tries_without(state, base, ideas).items() if all(map(passed, orders))]
