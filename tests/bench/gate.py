"""The gate's own time. `python -m tests.bench.gate` prints its calibration on the files in ../shared/gate."""

import json
import math
import statistics
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.gate import Evidence, Policy, Sample
from experiments.gate.calibration import World, calibrate, campaign_cost, read_world, simulate
from experiments.gate.evidence import Side

WORLDS = Path(__file__).parents[3] / "shared" / "gate"
CAMPAIGN = ["no-change"] * 6 + ["harm"] * 2 + ["trade", "gain"]
REAL_CAMPAIGN = {"shuffled": 6, "clear loss": 3, "clear gain": 1}
REPEATS = 1000
REAL_REPEATS = 100
Figures = dict[str, dict[str, float]]


def one_verdict(problems: int) -> tuple[float, float]:
    """Seconds over all of a verdict's calls, and trials a problem, where three problems in ten are noisy and gain."""
    before = [(0.9, 0.5) if row % 10 < 3 else (0.995, 0.995) for row in range(problems)]
    world = World([], before, [(converge, max(correct, 0.65)) for converge, correct in before])
    evidence = [Evidence(f"p{row}", f"c{row % 7}", held_out=row % 7 == 0) for row in range(problems)]
    drawing = 0.0

    def draw(problem: int, side: Side, count: int, rng: np.random.Generator) -> list[Sample]:
        nonlocal drawing
        start = time.process_time()
        samples = world.draw(problem, side, count, rng)
        drawing += time.process_time() - start
        return samples

    start = time.process_time()
    report, _ = simulate(evidence, draw, world.weights, Policy(), np.random.default_rng(0))
    return time.process_time() - start - drawing, sum(tally["finished"] for tally in report.counts.values()) / problems


def measure(large: bool) -> list[tuple[str, str, str, bool]]:
    rows = []
    for problems in (1000, 10_000, 100_000) if large else (1000, 10_000):
        seconds, trials = one_verdict(problems)
        what = f"gate's own time per verdict, {problems:,} problems"
        measured = f"{seconds:.2f} s, {trials:.2f} trials a problem"
        rows.append((what, measured, f"{problems // 1000} s", seconds <= problems / 1000))
    if WORLDS.is_dir():
        start = time.process_time()
        calibrate(read_world(WORLDS / "gain.json"), 500)
        seconds = time.process_time() - start
        rows.append(("calibrate, 500 repeats of gain", f"{seconds:.1f} s", "20 s", seconds < 20))
    return rows


def real_changes(repeats: int, size: int | None = None, crashes: float = 0.0) -> Figures:
    """Each recorded change as it is, reversed and shuffled, with trials in passes. `size` takes so many problems."""
    found = defaultdict(list)
    for seed, line in enumerate((WORLDS / "real-pairs.jsonl").read_text().splitlines()):
        pair = json.loads(line)
        rows = np.sort(np.random.default_rng(seed).permutation(len(pair["before"]))[:size])
        before, after = (np.array(pair[side], dtype=float)[rows] for side in ("before", "after"))
        z = (after - before).sum() / math.sqrt((before * (1 - after) + after * (1 - before)).sum() or 1)
        chances = [[(chance,) for chance in side.tolist()] for side in (before, after)]
        world = World([row % 5 == 4 for row in range(len(rows))], *chances, crashes=crashes)
        worlds = {"shuffled": replace(world, shuffle=True)}
        if z >= 1:
            worlds["clear gain" if z >= 3 else "slight gain"] = world
        if z >= 3:
            worlds["clear loss"] = replace(world, before=world.after, after=world.before)
        for kind, each in worlds.items():
            figures = calibrate(each, repeats, seed)
            found[kind].append({key: value / len(rows) ** key.endswith("trials") for key, value in figures.items()})
    return {kind: {key: statistics.mean(row[key] for row in rows) for key in rows[0]} for kind, rows in found.items()}


def campaign_passes(found: Figures) -> float:
    candidates = sum(count * found[kind]["candidate_trials"] for kind, count in REAL_CAMPAIGN.items())
    return found["clear gain"]["baseline_trials"] + candidates


def show(name: str, found: dict[str, float]) -> None:
    shares = ", ".join(f"{key} {found[key]:.1%}" for key in ("better", "carries", "mixed", "worse"))
    trials = f"candidate {found['candidate_trials']:.3g}, baseline {found['baseline_trials']:.3g}"
    print(f"{name}: {shares}; {trials}; {found['batches']:.1f} batches", flush=True)


def print_calibration() -> None:
    worlds = {path.stem: read_world(path) for path in sorted(WORLDS.glob("*.json"))}
    if not worlds:
        raise SystemExit(f"There are no worlds in {WORLDS}.")
    for size, crashes in ((None, 0), (None, 0.015), (100, 0), (40, 0), (20, 0)):
        found = real_changes(REAL_REPEATS // 5 if crashes or size else REAL_REPEATS, size, crashes)
        print(f"Real, {size or 'all'} problems, {crashes:.1%} crashes: campaign {campaign_passes(found):.2f} passes")
        for kind, figures in sorted(found.items()):
            show(f"  {kind}", figures)
    cost = campaign_cost([worlds[name] for name in CAMPAIGN], REPEATS // 2)
    print(f"Simulated worlds: campaign {cost:.0f} trials", flush=True)
    gain = worlds["gain"]
    lower = [
        (converge, correct - 0.1 * held) for (converge, correct), held in zip(gain.after, gain.held_out, strict=True)
    ]
    for name, world in {**worlds, "gain, held-out down 0.10": replace(gain, after=lower)}.items():
        show(f"  {name}", calibrate(world, REPEATS))


if __name__ == "__main__":
    print_calibration()
