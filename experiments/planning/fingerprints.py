from experiments.digest import digest
from experiments.models import Version, Work
from experiments.pipelines.prompts import Setup
from experiments.providers.registry import endpoint_of

EVERY_PROVIDER = ("openai:", "anthropic:")


def setup_digest(setup: Setup) -> str:
    return digest(vars(setup))


class Fingerprints(dict[str, str]):
    """A version's fingerprint for each category. Trials with the same fingerprint are samples of the same thing."""

    def __init__(self, version: Version, identity: str) -> None:
        self._spec, self._identity = version.spec, identity

    def __missing__(self, category: str) -> str:
        self[category] = digest([setup_digest(self._spec.for_category(category)), self._identity])
        return self[category]


def endpoint_digest(work: Work) -> str:
    """Where this process would send the work's calls. A user's program may read any provider's settings."""
    specs = EVERY_PROVIDER if work.experiment.pays_for_itself else ()
    return digest([endpoint_of(spec) for spec in (*work.model_specs, *specs)])
