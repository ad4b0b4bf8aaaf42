"""The memory of `serve` and its worker through a long run."""

import time

from tests.bench._harness import UNLIMITED, TimedModel, fresh_lab
from tests.running_site import RunningSite


def measure(large):
    cases, seeds = 1000, 100 if large else 10
    with TimedModel(0) as mock, fresh_lab(mock) as lab:
        lab.quiz("quiz", cases)
        with RunningSite(lab.env) as site:
            site.sign_in()
            lab.command(f"run quiz --seeds {seeds} --concurrency 64 {UNLIMITED} --detach")
            readings = []
            while lab.count("work WHERE state != 'finished'"):
                readings.append((mock.count, sum(process.memory_info().rss for process in site.processes()) / 1e6))
                time.sleep(0.1)
    early, late = (next(mb for calls, mb in readings if calls >= share * cases * seeds) for share in (0.2, 0.9))
    peak = max(mb for _, mb in readings)
    measured = f"{early:.0f} MB at a fifth, {late:.0f} MB at nine tenths, peak {peak:.0f} MB"
    what = f"memory of `serve` through {cases * seeds:,} trials"
    return [(what, measured, "flat, under 300 MB", peak < 300 and late < early * 1.1)]
