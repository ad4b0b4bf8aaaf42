"""A search's policy on the simulated tasks of tests/other_worlds.py, beside GEPA. No database or model is used."""

import math
from statistics import fmean, stdev

from experiments.optimizer.search import verdict_size
from tests.bench.search import GEPA_SETTINGS, SEEDS, gepa
from tests.experiments.optimizer.driving import best_prompt, in_world
from tests.other_worlds import WORLDS


def measure(large):
    seeds = SEEDS * (3 if large else 1)
    for name, (make, calls) in WORLDS.items():
        scores = [true_score(make(seed=seed), calls) for seed in range(seeds)]
        peers = [gepa(name, seeds, *settings)[0] for settings in GEPA_SETTINGS.values()]
        measured = f"{fmean(scores):.3f} ± {stdev(scores) / seeds**0.5:.3f}; GEPA {peers[0]:.3f} and {peers[1]:.3f}"
        yield f"search: {name}", measured, "GEPA's better setting", fmean(scores) >= max(peers)


def true_score(world, calls):
    """The problems and the trials of a verdict are set aside, as a real search does."""
    kept_back = min(world.cases // 3, 100)
    for_verdict = math.ceil(2.2 * math.prod(verdict_size(calls, kept_back)))  # Two sides, and some second looks.
    return world.truth(best_prompt(in_world(world, calls, kept_back, for_verdict)))
