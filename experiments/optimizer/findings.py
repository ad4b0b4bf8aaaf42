"""What the optimizer works from, as plain data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from experiments.metric import Metric
from experiments.pipelines.base import Diagnosis, Trace
from experiments.pipelines.prompts import VersionSpec
from experiments.problems.problem import ProblemSpec


@dataclass(frozen=True)
class TrainingTrial:
    id: int
    problem: ProblemSpec
    status: str
    score: float
    metrics: Mapping[str, float]
    trace: Trace
    diagnoses: Sequence[Diagnosis] = ()


@dataclass(frozen=True)
class Attempt:
    """An earlier change. Of held-out problems, `verdict` may say only whether it passed."""

    parent: VersionSpec
    candidate: VersionSpec | None  # None where the proposal was refused.
    reason: str
    verdict: str
    comments: Sequence[str] = ()


@dataclass(frozen=True)
class Findings:
    parent: VersionSpec
    weights: Mapping[str, Metric]
    problems: Sequence[ProblemSpec]  # Both splits: the held-out ones are here so that they can be kept out.
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # category → "score" or metric → mean
    failures: Sequence[TrainingTrial] = ()  # Among those of one score, the first are shown first.
    successes: Sequence[TrainingTrial] = ()  # A few, for contrast.
    attempts: Sequence[Attempt] = ()  # Oldest first.
    comments: Sequence[str] = ()  # Oldest first.
    retired: Collection[str] = ()  # Held-out problems that may come back, and so are kept out too.

    @property
    def current_problems(self) -> list[ProblemSpec]:
        return [problem for problem in self.problems if problem.name not in self.retired]
