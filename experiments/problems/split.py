import re

from experiments.digest import digest
from experiments.errors import InputError
from experiments.problems.problem import Split

SPELLINGS: dict[str, Split | None] = {
    "": None,
    "train": "train",
    "training": "train",
    "heldout": "held-out",
    "holdout": "held-out",
    "test": "held-out",
}


def default_split(name: str) -> Split:
    """Hold out about one problem in five, by its name alone, so that no other row can move it."""
    return "held-out" if int(digest(name), 16) % 5 == 0 else "train"


def read_split(text: str) -> Split | None:
    word = re.sub(r"[\s_‐-—-]", "", text).lower()
    if word not in SPELLINGS:
        raise InputError(f"the split is {text[:40]!r}; write train or held-out, or leave it empty.")
    return SPELLINGS[word]
