"""Simulated tasks that are unlike the one in tests/search_world.py, so that a search's policy isn't fitted to that."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import NormalDist

from tests.search_world import NOTE, START, World, draw


@dataclass
class SideEffects(World):
    """Whether a note harms has nothing to do with whether it helps."""

    def chances(self, prompt):
        notes = set(NOTE.findall(prompt))
        solved = {"K0"} | {topic for topic, note in notes if draw(self.seed, note) < self.helpful}
        damage = 0.96 ** sum(draw(self.seed, note, "harm") < self.harmful for _, note in notes)
        return {topic: damage * (0.95 if topic in solved else 0.25) for topic in self.shares}


@dataclass
class Blunders(World):
    """One note in six, helpful or not, spoils a third of all the answers."""

    harmful: float = 0.0

    def chances(self, prompt):
        damage = (2 / 3) ** sum(draw(self.seed, note, "harm") < 1 / 6 for _, note in set(NOTE.findall(prompt)))
        return {topic: damage * chance for topic, chance in super().chances(prompt).items()}


@dataclass
class Clashes(World):
    """One pair of notes in twenty cancel each other, and every note distracts a little."""

    harmful: float = 0.0

    def chances(self, prompt):
        notes = sorted(set(NOTE.findall(prompt)))
        void = {note for pair in combinations(notes, 2) if draw(self.seed, pair) < 0.05 for note in pair}
        solved = {"K0"} | {note[0] for note in notes if note not in void and draw(self.seed, note[1]) < self.helpful}
        return {topic: 0.997 ** len(notes) * (0.95 if topic in solved else 0.25) for topic in self.shares}


@dataclass
class SmallSteps(World):
    """No note solves a topic. Each moves its own a little, and all the others less, either way."""

    topics: int = 6
    plain: float = 0.0

    def chances(self, prompt):
        odds = dict.fromkeys(self.shares, 0.0)
        for topic, note in set(NOTE.findall(prompt)):
            odds[topic] += NormalDist(0.1, 0.6).inv_cdf(draw(self.seed, note))
            everywhere = NormalDist(-0.02, 0.15).inv_cdf(draw(self.seed, note, "all"))
            odds = {topic: value + everywhere for topic, value in odds.items()}
        return {topic: 0.95 / (1 + math.exp(-value)) for topic, value in odds.items()}


@dataclass
class Rewriter(World):
    """The writer gives the whole prompt anew as one paragraph, in another order, and forgets one note in twenty."""

    def revise(self, prompt, request):
        kept = [note[0] for note in NOTE.finditer(prompt) if self.rng.random() > 0.05]
        notes = kept + self.notes_for(request).split("\n")
        return " ".join([START, *self.rng.sample(notes, len(notes))])


# Each with the calls of the answering model that an optimizer is given.
WORLDS = {
    "helpful notes can also harm": (SideEffects, 4000),
    "noisy answers": (partial(World, noise=0.5, churn=0.3), 4000),
    "4 topics, and few notes help": (partial(World, topics=4, helpful=0.1), 2000),
    "120 topics": (partial(World, topics=120, cases=600), 4000),
    "notes that clash": (Clashes, 4000),
    "small steps": (SmallSteps, 4000),
    "whole rewrites": (Rewriter, 4000),
    "some notes do great harm": (Blunders, 4000),
    "60 cases": (partial(World, cases=60, topics=8), 600),
    "150 calls": (partial(World, topics=8), 150),
}
