"""The policy alone, against simulated worlds."""

from dataclasses import replace
from random import Random
from statistics import fmean

import pytest

from experiments.optimizer.edits import Edit
from experiments.optimizer.pruning import deal_halves, worth_keeping
from experiments.optimizer.search import TRIALS_PER_QUESTION, Purse, add_idea, move, optimizer_calls
from experiments.optimizer.search_state import Idea, Order, Result, State
from experiments.pipelines.prompts import VersionSpec
from tests.search_world import NOTE, START, World


def searched(problems, trials, passes, write):
    """`passes(prompt, problem)` runs a trial, and `write(prompt, failures)` gives the new prompt."""
    state, calls = State("seed", VersionSpec({"system": START}), dict.fromkeys(problems, "")), 0
    while state.stage != "done":
        move(state, Purse(trials - state.trials, optimizer_calls(trials) - calls))
        prompts = {order.candidate: state.spec(order.candidate).templates["system"] for order in state.orders}
        scores = [float(passes(prompts[candidate], problem)) for candidate, problem in state.orders]
        state.record(Result(0, score, score) for score in scores)
        for question in state.questions:
            parent, calls = state.spec(question.parent), calls + 1
            candidate = replace(parent, templates={"system": write(parent.templates["system"], question.failures)})
            add_idea(state, question, Edit.between(parent, candidate), "A reason.", [])
        state.questions = []
    assert state.trials <= trials and calls <= optimizer_calls(trials)
    return state


def best_prompt(state):
    return state.spec(state.lines[0]).templates["system"] if state.has_found else START


def in_world(world, trials):
    topics = {f"Ticket T{number}": topic for number, topic in enumerate(world.topic)}

    def write(prompt, failures):
        reply = world.write("=== REASON === " + " ".join(f"unsure-{topics[problem]}" for problem in failures))
        return "\n".join([prompt, *(note[0] for note in NOTE.finditer(reply))])

    return searched(topics, trials, lambda prompt, problem: "queue" in world.answer(prompt, problem), write)


def test_it_gathers_many_small_gains_and_keeps_harmful_notes_out():
    worlds = [World(seed, cases=100, topics=12) for seed in (100, 101, 102)]
    assert fmean(world.truth(best_prompt(in_world(world, 1500))) for world in worlds) > 0.8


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
            results.append(Result(0, score, score))
        state.record(results)

    state.lines = [state.candidate_with([0, 1, 2, 3], 0)]
    run([Order(candidate, problem) for candidate in (0, state.lines[0]) for problem in state.problems], 0)
    run(deal_halves(state, 700, rng), 0.04)
    assert worth_keeping(state) == [0, 3]
