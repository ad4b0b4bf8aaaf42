"""What is measured: the problems of an edition, and a version's fingerprint for each of them."""

from typing import NamedTuple

from experiments.digest import digest
from experiments.models import Experiment, Version
from experiments.pipelines.prompts import Setup
from experiments.pipelines.registry import Checkout, pipeline_for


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


def roster(experiment: Experiment, edition: int) -> list[Entry]:
    revisions = experiment.problem_set.revisions_at(edition)
    return [
        Entry(*row) for row in revisions.values_list("id", "problem__name", "category", "split", "problem__critical")
    ]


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
