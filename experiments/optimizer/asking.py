"""What a search shows the optimizer in one question, and how the answer joins the search."""

from random import Random
from statistics import fmean

from experiments.optimizer.edits import Edit
from experiments.optimizer.search_state import Consultation, Idea, State

FAILURES_SHOWN, SUCCESSES_SHOWN = 3, 2


def next_question(state: State, line: int, failing: list[str], rng: Random) -> Consultation:
    """A problem that an earlier candidate passed may only have had bad luck, so it comes up less often."""
    shown = state.times_shown
    measured = [candidate for candidate in state.candidates if candidate.score is not None]

    def turn(problem: str) -> float:
        passed = fmean([not candidate.fails(problem) for candidate in measured if problem in candidate.results])
        return (shown.get(problem, 0) + rng.random()) * (1 + 4 * passed)

    failures = sorted(failing, key=turn)[:FAILURES_SHOWN]
    shown.update({problem: shown.get(problem, 0) + 1 for problem in failures})
    passing = [problem for problem in state.scored(line) if not state.candidates[line].fails(problem)]
    alike = {state.problems[problem] for problem in failures}
    passing.sort(key=lambda problem: (state.problems[problem] not in alike, rng.random()))
    return Consultation(line, failures, passing[:SUCCESSES_SHOWN])


def add_idea(state: State, question: Consultation, edit: Edit, reason: str, quotes: list[str]) -> None:
    shown = [problem for problem in question.failures if problem not in quotes]
    if not shown:  # It quotes all that it was shown, so other failures must speak for it.
        parent = state.candidates[question.parent]
        shown = [p for p in state.scored(question.parent) if parent.fails(p) and p not in quotes][:FAILURES_SHOWN]
    for twin in (state.ideas[number] for number in state.running):
        if (twin.edit, twin.parent) == (edit, question.parent):
            twin.shown = list(dict.fromkeys(twin.shown + shown))
            return
    enter(state, Idea(edit, reason, question.parent, shown, quotes))


def enter(state: State, idea: Idea) -> None:
    number, built_on = len(state.ideas), state.candidates[idea.parent].ideas
    state.ideas.append(idea)
    # A new value of a hyperparameter takes the place of an earlier one.
    kept = [other for other in built_on if state.ideas[other].edit.settings.keys().isdisjoint(idea.edit.settings)]
    idea.candidate = state.candidate_with([*kept, number], idea.parent)
    state.running.append(number)
