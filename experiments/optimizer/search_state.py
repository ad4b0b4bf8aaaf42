"""All that a search knows, as plain data that is stored between its moves."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple

from experiments.optimizer.edits import Edit, apply_edits
from experiments.pipelines.prompts import VersionSpec

Stage = Literal[
    "new", "pilot", "measure", "widen", "ask", "try", "split", "race", "sift", "deal", "weigh", "trim", "check", "done"
]
START = 0  # The candidate with no edits.


class TrialScore(NamedTuple):
    trial: int
    score: float
    quality: float  # The share of full marks, costs apart.


class Deal(NamedTuple):
    """Two candidates that share some edits out between them. See `pruning`."""

    one: int
    other: int
    gaps: list[float]  # In quality, on each problem that both were given.


class Order(NamedTuple):
    """One trial to run."""

    candidate: int
    problem: str


@dataclass
class Consultation:
    """One briefing of the optimizer."""

    parent: int
    failures: list[str]
    successes: list[str]


@dataclass
class Idea:
    """An edit, and what the search has learned of it."""

    edit: Edit
    reason: str
    parent: int  # The candidate that it was written for.
    shown: list[str]  # The failures that it is meant to mend.
    quotes: list[str]
    candidate: int = START  # Its parent with this edit.
    whole: int | None = None  # The idea that it is a part of.
    mends: list[str] = field(default_factory=list)
    credit: float = 0.0  # The problems gained by the candidate that it joined, shared out by what each edit mends.
    fate: str = ""  # Why it was dropped.


@dataclass
class Candidate:
    ideas: list[int]
    parent: int  # The measured candidate that it was built on.
    trials_before: int
    results: dict[str, list[TrialScore]] = field(default_factory=dict)
    score: float | None = None  # Over the whole training sample, once that has been tried.

    def mean(self, problem: str) -> float:
        return fmean([result.score for result in self.results[problem]])

    def quality(self, problem: str) -> float:
        return fmean([result.quality for result in self.results[problem]])

    def fails(self, problem: str) -> bool:
        return any(result.quality < 1 - 1e-9 for result in self.results[problem])


class Descendant(NamedTuple):
    """A candidate that was tried on the whole training sample."""

    name: str
    parent: str
    added: int  # edits
    removed: int
    trials: int
    score: float
    leads: bool


@dataclass
class State:
    seed: str
    start: VersionSpec
    problems: dict[str, str]  # The training sample, in random order, with their categories.
    most_examples: int = 0
    reserve: dict[str, str] = field(default_factory=dict)  # More of them, for when few of the sample fail.
    stage: Stage = "new"
    ideas: list[Idea] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=lambda: [Candidate([], START, 0)])
    lines: list[int] = field(default_factory=lambda: [START])  # The candidates that are built on, the leader first.
    running: list[int] = field(default_factory=list)  # The ideas of this generation that are still in.
    finalists: list[int] = field(default_factory=list)  # The candidates that are being measured whole.
    orders: list[Order] = field(default_factory=list)
    questions: list[Consultation] = field(default_factory=list)
    times_shown: dict[str, int] = field(default_factory=dict)
    halves: list[tuple[int, int, str]] = field(default_factory=list)  # The deals that are being tried.
    deals: list[Deal] = field(default_factory=list)
    trials: int = 0
    generation: int = 0
    generations_without_gain: int = 0
    ending: str = ""

    @property
    def leader(self) -> Candidate:
        return self.candidates[self.lines[0]]

    @property
    def has_found(self) -> bool:
        """The leader gains on the training problems, and so is worth a verdict."""
        return sum(self.gains(self.lines[0], START).values()) > 0

    def training_gain(self) -> dict[str, float] | None:
        """It flatters the leader, which was chosen on these problems."""
        gains = self.gains(self.lines[0], START)
        if not (gains and self.leader.ideas):
            return None
        before, change = fmean(map(self.candidates[START].mean, gains)), fmean(gains.values())
        return {"before": before, "after": before + change, "change": change, "problems": len(gains)}

    def lineage(self) -> list[Descendant]:
        measured = sorted((c.trials_before, n, c.score) for n, c in enumerate(self.candidates) if c.score is not None)
        names = {number: f"#{place}" if number else "Start" for place, (_, number, _) in enumerate(measured)}
        found = []
        for trials, number, score in measured:
            candidate = self.candidates[number]
            parent = candidate.parent
            new, old = set(candidate.ideas), set(self.candidates[parent].ideas)
            built_on = names.get(parent, "") if number else ""
            changed = len(new - old), len(old - new)
            found.append(Descendant(names[number], built_on, *changed, trials, score, number == self.lines[0]))
        return found

    def fate_of(self, idea: int) -> str:
        if idea in self.leader.ideas:
            return "Kept."
        if self.ideas[idea].fate:
            return f"Dropped. {self.ideas[idea].fate}"
        return "Being tried." if idea in self.running else "It is in another candidate than the best."

    def apply(self, ideas: Iterable[int]) -> tuple[VersionSpec, list[int]]:
        return apply_edits(self.start, {number: self.ideas[number].edit for number in ideas})

    def spec(self, candidate: int) -> VersionSpec:
        return self.apply(self.candidates[candidate].ideas)[0]

    def candidate_with(self, ideas: list[int], parent: int) -> int:
        """Without those that don't fit. One that has only served as a half, say, takes the new parent."""
        ideas = self.apply(ideas)[1]
        for number, candidate in enumerate(self.candidates):
            if candidate.ideas == ideas:
                candidate.parent = parent if candidate.score is None else candidate.parent
                return number
        self.candidates.append(Candidate(ideas, parent, self.trials))
        return len(self.candidates) - 1

    def quoted(self, ideas: Iterable[int]) -> set[str]:
        return {problem for number in ideas for problem in self.ideas[number].quotes}

    def scored(self, candidate: int) -> list[str]:
        quoted = self.quoted(self.candidates[candidate].ideas)
        return [problem for problem in self.problems if problem not in quoted]

    def gains(self, candidate: int, over: int) -> dict[str, float]:
        """By problem, where both have been tried."""
        new, old = self.candidates[candidate], self.candidates[over]
        quoted = self.quoted(new.ideas + old.ideas)
        shared = [p for p in new.results if p in old.results and p in self.problems and p not in quoted]
        return {problem: new.mean(problem) - old.mean(problem) for problem in shared}

    def record(self, results: Iterable[TrialScore]) -> None:
        """One for each order."""
        for (candidate, problem), result in zip(self.orders, results, strict=True):
            self.candidates[candidate].results.setdefault(problem, []).append(result)
        self.trials += len(self.orders)
        self.orders = []


def z_score(differences: Iterable[float]) -> float:
    """How far their total is from what random signs would give."""
    values = list(differences)
    return sum(values) / (math.hypot(*values) or 1)
