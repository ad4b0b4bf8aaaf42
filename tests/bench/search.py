"""`kibitzer optimize --trials 4000` on the simulated task of tests/search_world.py, beside GEPA."""

import json
import os
import resource
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, stdev

from tests.bench._harness import UNLIMITED, fresh_lab
from tests.mock_model import MockModel
from tests.search_world import CALLS, START, World

SEEDS = 20
# Its validation cases, and the size of its minibatch.
GEPA_SETTINGS = {"default": (100, 3), "best of five settings": (50, 3)}


def measure(large):
    seeds = range(SEEDS * (3 if large else 1))
    runs = campaigns([World(seed) for seed in seeds])
    score, calls = (
        fmean(run["true"] for run in runs),
        [max(run[role] for run in runs) for role in ("answerer", "writer")],
    )
    peers = "; ".join(
        "GEPA, {}: {:.3f} (it reports {:.3f}) with {:.0f} writer calls".format(name, *gepa("", len(seeds), *settings))
        for name, settings in GEPA_SETTINGS.items()
    )
    measured = f"{score:.3f} in at most {calls[0]:,} and {calls[1]} calls; {peers}"
    yield (
        "search: true score",
        measured,
        "0.78 in 4,000 and 130",
        score >= 0.78 and calls[0] <= CALLS and calls[1] <= 130,
    )
    errors = [100 * (run["reported"] - run["gain"]) for run in runs]
    measured = f"{fmean(errors):+.1f} points, standard error {stdev(errors) / len(errors) ** 0.5:.1f}"
    yield "search: reported less true gain", measured, "within 1.5", abs(fmean(errors)) <= 1.5
    ms = 1000 * sum(run["cpu"] for run in runs) / sum(run["answerer"] + run["writer"] for run in runs)
    yield "search: CPU a call, with start-up", f"{ms:.2f} ms", "under 2 ms", ms < 2
    false = sum(run["verdict"] == "better" for run in campaigns([World(seed, helpful=0) for seed in seeds]))
    yield "search: `better` where no note helps", f"{false} of {len(seeds)}", "at most 5%", false <= 0.05 * len(seeds)


def campaigns(worlds):
    with ProcessPoolExecutor() as pool:
        return list(pool.map(campaign, worlds))


def campaign(world):
    with MockModel(world.reply, record=False) as mock, fresh_lab(mock) as lab:
        world.write_experiment(lab.folder)
        lab.command("new tickets --from experiment.toml")
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        found = lab.command(f"optimize tickets --trials {CALLS} {UNLIMITED}")
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    true = world.truth(found["best"]["system"] if found["best"] else START)
    reported = found["gain"]["change"] if found["gain"] else 0.0
    gain = true - world.truth(START)
    return {"true": true, "gain": gain, "reported": reported, "verdict": found["verdict"], "cpu": cpu, **world.calls}


def gepa(world, seeds, validation, minibatch):
    """Its mean true score, reported score and writer calls."""
    script, root = Path(__file__).parent / "peers" / "run_gepa.py", str(Path(__file__).parents[2])
    command = [os.environ["KIBITZER_PEERS_PYTHON"], script, world, *map(str, (seeds, validation, minibatch))]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": root}))
