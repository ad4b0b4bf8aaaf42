"""GEPA on a simulated task: `run_gepa.py WORLD SEEDS VALIDATION MINIBATCH` prints its mean results as JSON."""

import json
import sys
from functools import cache
from statistics import fmean
from types import SimpleNamespace

import gepa

from tests.other_worlds import WORLDS
from tests.search_world import CALLS, START, World


def run(world, calls, validation, minibatch):
    world.chances = cache(world.chances)
    validation = validation * min(world.cases // 2, calls // 5, 100) // 100  # Fewer, if cases or calls are few.
    data = [{"input": row["ticket"], "answer": row["expected"], "additional_context": {}} for row in world.rows()]
    result = gepa.optimize(
        {"system": START},
        data[validation:],
        data[:validation],
        task_lm=lambda messages: world.answer(messages[0]["content"], messages[1]["content"]),
        reflection_lm=world.write,
        reflection_minibatch_size=minibatch,
        max_metric_calls=calls,
        seed=world.seed,
        logger=SimpleNamespace(log=lambda _: None),
    )
    reported = result.val_aggregate_scores[result.best_idx]
    return world.truth(result.best_candidate["system"]), reported, world.calls["writer"]


make, calls = WORLDS.get(sys.argv[1], (World, CALLS))
seeds, *settings = map(int, sys.argv[2:])
results = [run(make(seed=seed), calls, *settings) for seed in range(seeds)]
print(json.dumps([fmean(column) for column in zip(*results, strict=True)]))
