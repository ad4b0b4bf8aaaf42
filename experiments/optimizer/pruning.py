"""Finding which of the leader's edits earn their place.

An edit that costs a little on every problem can't be seen in any one comparison that a search can afford. So the edits
are dealt into two halves in many ways, and each pair of halves is tried on a few problems. Every such trial then bears
on every edit: it was in one half, and not in the other.
"""

from itertools import cycle, islice
from random import Random
from statistics import fmean

from experiments.optimizer.search_state import START, Order, State, z_score

OWN_PAIRS = 4  # For each edit, on the problems that it mends.
MOST_PASSES = 4
HARM_Z = -1.5
MENDS_STILL = 0.2
TRIED_WITHOUT = 3
ADDS_NOTHING = "It adds nothing beside the other edits."


def deal_halves(state: State, trials: int, rng: Random) -> list[Order]:
    ideas, start = state.leader.ideas, state.candidates[START]
    # The rows of a Hadamard matrix, in which any two edits are together as often as apart.
    deals = []
    for row in range(2 ** len(ideas).bit_length()):
        first = [idea for column, idea in enumerate(ideas, 1) if (row & column).bit_count() % 2]
        second = [idea for idea in ideas if idea not in first]
        deals.append((state.candidate_with(first, START), state.candidate_with(second, START)))
    passing = [problem for problem in state.scored(state.lines[0]) if not start.fails(problem)]
    own = [problem for idea in ideas for problem in islice(cycle(state.ideas[idea].mends), OWN_PAIRS)]
    others = [problem for _ in range(MOST_PASSES) for problem in rng.sample(passing, len(passing))]
    pairs = zip(cycle(deals), [*own, *others][: trials // 2], strict=False)
    state.halves = [(*deal, problem) for deal, problem in pairs]
    return [Order(half, problem) for *deal, problem in state.halves for half in deal]


def worth_keeping(state: State) -> list[int]:
    start, ideas = state.candidates[START], state.leader.ideas
    passing = {problem for problem in state.problems if not start.fails(problem)}
    gaps = [
        (set(one.ideas), set(other.ideas), problem, one.mean(problem) - other.mean(problem))
        for one, other, problem in ((state.candidates[a], state.candidates[b], p) for a, b, p in state.halves)
    ]
    gained = state.gains(state.lines[0], START)
    for number in ideas:
        idea = state.ideas[number]
        # With the edit, less without it.
        signed = [(p, gap if number in a else -gap) for a, b, p, gap in gaps if (number in a) != (number in b)]
        own = [gap for problem, gap in signed if problem in idea.mends]
        elsewhere = [gap for problem, gap in signed if problem in passing]
        idea.effect = fmean(elsewhere) if elsewhere else None
        worth = fmean([max(gained.get(problem, 0), 0) for problem in idea.mends] or [0])
        if own and fmean(own) <= MENDS_STILL * worth:
            idea.fate = ADDS_NOTHING
        elif z_score(elsewhere) < HARM_Z and -fmean(elsewhere) * len(passing) > idea.credit * worth:
            idea.fate = "It costs more on other problems than it mends."
    return [number for number in ideas if not state.ideas[number].fate]


def tries_without(state: State, ideas: list[int]) -> dict[int, list[Order]]:
    """Two edits that do one job both look useful in halves. So the edits before each are tried on what it mends."""
    return {
        idea: [Order(state.candidate_with(ideas[:place], START), p) for p in state.ideas[idea].mends[-TRIED_WITHOUT:]]
        for place, idea in enumerate(ideas)
        if place
    }


def without_repeats(state: State, ideas: list[int]) -> list[int]:
    for number, orders in tries_without(state, ideas).items():
        tried = [(state.candidates[candidate], problem) for candidate, problem in orders]
        if all(problem in before.results and not before.fails(problem) for before, problem in tried):
            state.ideas[number].fate = ADDS_NOTHING
    return [number for number in ideas if not state.ideas[number].fate]
