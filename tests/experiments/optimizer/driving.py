"""Running a search's policy without the database."""

from dataclasses import replace
from functools import cache

from experiments.optimizer.asking import add_idea
from experiments.optimizer.edits import Edit
from experiments.optimizer.search import Purse, move, optimizer_calls
from experiments.optimizer.search_state import State, TrialScore
from experiments.pipelines.prompts import VersionSpec
from tests.search_world import START


def searched(problems, trials, passes, write, for_verdict=0):
    """`passes(prompt, problem)` runs a trial, and `write(prompt, failures)` gives the new prompt."""
    state, calls = State("seed", VersionSpec({"system": START}), dict.fromkeys(problems, "")), 0
    while state.stage != "done":
        move(state, Purse(trials - for_verdict - state.trials, optimizer_calls(trials) - calls))
        prompts = {each: state.spec(each).templates["system"] for each in {order.candidate for order in state.orders}}
        scores = [float(passes(prompts[candidate], problem)) for candidate, problem in state.orders]
        state.record(TrialScore(0, score, score) for score in scores)
        for question in state.questions:
            parent, calls = state.spec(question.parent), calls + 1
            candidate = replace(parent, templates={"system": write(parent.templates["system"], question.failures)})
            add_idea(state, question, Edit.between(parent, candidate), "A reason.", [])
        state.questions = []
    assert state.trials <= trials - for_verdict and calls <= optimizer_calls(trials)
    return state


def best_prompt(state):
    return state.spec(state.lines[0]).templates["system"] if state.has_found else START


def in_world(world, trials, kept_back=0, for_verdict=0):
    topics = {f"Ticket T{number}": topic for number, topic in enumerate(world.topic) if number >= kept_back}
    world.chances = cache(world.chances)

    def write(prompt, failures):
        return world.revise(prompt, " ".join(f"unsure-{topics[problem]}" for problem in failures))

    return searched(topics, trials, lambda prompt, ticket: "queue" in world.answer(prompt, ticket), write, for_verdict)
