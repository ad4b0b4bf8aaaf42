import os
import re

from experiments.digest import digest
from experiments.models import Version, Work
from experiments.pipelines.prompts import Setup
from experiments.providers.registry import account_of

# What differs between two terminals of one person, or between our own processes.
INCIDENTAL = re.compile(
    r"_|KIBITZER_|CELERY_|UV_RUN_|I?TERM|TMUX|SSH_|VSCODE_|XDG_SESSION|(OLD)?PWD$|SHLVL$|WINDOWID$|COLUMNS$|LINES$"
)


def setup_digest(setup: Setup) -> str:
    return digest(vars(setup))


class Fingerprints(dict[str, str]):
    """A version's fingerprint for each category. Trials with the same fingerprint are samples of the same thing."""

    def __init__(self, version: Version, identity: str) -> None:
        self._spec, self._identity = version.spec, identity

    def __missing__(self, category: str) -> str:
        self[category] = digest([setup_digest(self._spec.for_category(category)), self._identity])
        return self[category]


def environment_digest(work: Work) -> str:
    """All of this process's environment that decides the work's results, or who pays for them."""
    accounts = [account_of(spec) for spec in work.model_specs]
    if not work.experiment.runs_users_program:
        return digest(accounts)
    # A user's program may read any variable.
    return digest([accounts, {name: value for name, value in os.environ.items() if not INCIDENTAL.match(name)}])
