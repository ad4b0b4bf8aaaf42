"""What is measured: the problems of an edition, and a version's fingerprint for each of them."""

from collections.abc import Iterable
from typing import NamedTuple

from experiments.digest import digest
from experiments.models import Experiment, Version
from experiments.optimizer.changes import all_text
from experiments.optimizer.quoting import Questions
from experiments.pipelines.prompts import Setup
from experiments.pipelines.registry import Checkout, pipeline_for
from experiments.problems.problem import ProblemSpec


class Entry(NamedTuple):
    """A problem revision without its content."""

    revision_id: int
    name: str
    category: str
    split: str
    critical: bool

    @property
    def held_out(self) -> bool:
        return self.split == "held-out"


def roster(experiment: Experiment, edition: int, without: Iterable[str] | None = None) -> list[Entry]:
    rows = experiment.problem_set.revisions_at(edition).values_list(
        "id", "problem__name", "category", "split", "problem__critical"
    )
    left_out = set(without or ())
    return [Entry(*row) for row in rows if row[1] not in left_out]


def quoted_in(experiment: Experiment, edition: int, *versions: Version) -> list[str]:
    """The cases that a prompt quotes. They aren't scored, since the model has been shown them."""
    if experiment.pipeline.problem_kind != "cases":
        return []
    rows = experiment.problem_set.revisions_at(edition).values_list("problem__name", "data")
    questions = Questions([ProblemSpec(*row) for row in rows])
    return sorted({problem.name for version in versions for problem in questions.quoted(all_text(version.spec))})


def setup_digest(setup: Setup) -> str:
    return digest(setup.as_dict())


class Fingerprints(dict[str, str]):
    """A version's fingerprint for each category. Trials with the same fingerprint are samples of the same thing."""

    def __init__(self, version: Version, identity: str) -> None:
        self._spec = version.spec
        self._pipeline = pipeline_for(self._spec.checkout, version.experiment.pipeline)
        self._identity = Checkout.of(self._spec.checkout).identity if self._spec.checkout else identity

    def __missing__(self, category: str) -> str:
        setup = self._pipeline.one_spelling(self._spec.for_category(category))
        self[category] = digest([setup_digest(setup), self._identity])
        return self[category]
