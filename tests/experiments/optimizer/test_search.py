"""The policy alone, against simulated worlds."""

from random import Random
from statistics import fmean

import pytest

from experiments.optimizer.edits import Edit
from experiments.optimizer.pruning import deal_halves, effects, note_halves, repeats, too_costly, tries_without
from experiments.optimizer.search import TRIALS_PER_QUESTION
from experiments.optimizer.search_state import Idea, Order, State, TrialScore
from experiments.pipelines.prompts import VersionSpec
from tests.experiments.optimizer.driving import best_prompt, in_world, searched
from tests.other_worlds import WORLDS, Blunders, Rewriter
from tests.search_world import START, World


def test_it_gathers_many_small_gains_and_keeps_harmful_notes_out():
    worlds = [World(seed, cases=100, topics=12) for seed in (100, 101, 102)]
    assert fmean(world.truth(best_prompt(in_world(world, 1500))) for world in worlds) > 0.8


@pytest.mark.parametrize("make", [Blunders, Rewriter])
def test_neither_a_ruinous_edit_nor_whole_rewrites_hold_a_generation_back(make):
    worlds = [make(seed, cases=100, topics=12) for seed in (100, 101, 102)]
    assert fmean(world.truth(best_prompt(in_world(world, 1500))) for world in worlds) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_it_ends_within_its_limits_in_every_world(name):
    rng = Random(name)
    for seed in range(30):
        world = WORLDS[name][0](seed=seed, cases=rng.choice([5, 30, 200]), plain=rng.choice([0.1, 0.6, 0.9]))
        assert in_world(world, rng.randrange(20, 900)).ending


def test_it_takes_more_problems_when_few_of_its_sample_fail():
    def passes(prompt, problem):
        return int(problem) < 14 or prompt != START

    state = searched(map(str, range(60)), 150, passes, lambda *_: "Better.")
    assert best_prompt(state) == "Better." and len(state.problems) > 14
    assert state.ending == f"None of the {len(state.problems)} training problems that it tried fails any more."


@pytest.mark.parametrize("trials", [0, 5, 12, 30, 60, 200])
@pytest.mark.parametrize("cases", [1, 2, 9, 60])
def test_it_ends_within_any_budget_on_any_set(cases, trials):
    assert in_world(World(100, cases=cases, topics=3), trials).ending


def test_rewrites_that_exclude_each_other_are_raced_and_the_best_is_built_on():
    levels = iter([12, 2, 16, 14, *[3] * 100])
    state = searched(
        map(str, range(20)),
        900,
        lambda prompt, problem: int(problem) < (int(prompt.split()[1]) if prompt != START else 8),
        lambda prompt, failures: f"Level {next(levels)}",
    )
    assert best_prompt(state) == "Level 16"


@pytest.mark.parametrize("trials", [50, 60, 70])
def test_a_small_search_that_has_found_nothing_saves_no_trials_for_pruning(trials):
    state = searched(map(str, range(40)), trials, lambda *_: False, lambda prompt, failures: f"Mind {failures}.")
    next_generation = len(state.problems) + TRIALS_PER_QUESTION
    assert "too few calls" in state.ending or trials - state.trials < next_generation


def test_each_briefing_shows_other_failures():
    shown = []
    searched(map(str, range(40)), 600, lambda *_: False, lambda prompt, failures: shown.append(failures) or "Other.")
    assert len({problem for failures in shown[:5] for problem in failures}) == 15


def test_pruning_drops_an_edit_that_adds_nothing_and_one_whose_small_harm_outweighs_it():
    rng, lines = Random(0), ["Good.", "Idle.", "Harmful.", "Fine."]
    state = State("seed", VersionSpec({"system": START}), dict.fromkeys(map(str, range(150)), ""))
    for line, mends in zip(lines, "0012", strict=True):
        edit = Edit.between(state.start, VersionSpec({"system": f"{START}\n{line}"}))
        state.ideas.append(Idea(edit, "", 0, [], [], mends=[mends], credit=1))

    def run(orders, harm):
        state.orders, results = orders, []
        for candidate, problem in orders:
            prompt = state.spec(candidate).templates["system"]
            needs = {"0": "Good.", "1": "Harmful.", "2": "Fine."}.get(problem, "")
            score = float(needs in prompt and (needs != "" or rng.random() > harm * ("Harmful." in prompt)))
            results.append(TrialScore(0, score, score))
        state.record(results)

    state.lines = [state.candidate_with([0, 1, 2, 3], 0)]
    run([Order(candidate, problem) for candidate in (0, state.lines[0]) for problem in state.problems], 0)
    run(deal_halves(state, [0, 1, 2, 3], 700, rng), 0.04)
    note_halves(state)
    assert too_costly(state, [0, 1, 2, 3]) == [2]
    intervals = {lines[number]: effect.interval for number, effect in effects(state).items()}
    low, high = intervals.pop("Harmful.")
    assert low < -0.04 < high < 0 and all(low < 0 < high for low, high in intervals.values())
    run([order for orders in tries_without(state, [], [0, 1, 3]).values() for order in orders], 0)
    assert repeats(state, [], [0, 1, 3]) == [1]
