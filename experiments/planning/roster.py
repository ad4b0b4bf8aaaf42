from typing import NamedTuple

from experiments.models import Experiment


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
