"""The gate's own time. `python -m tests.bench.gate` prints its calibration on the worlds in ../shared/gate."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from experiments.gate import Evidence, Policy, Sample
from experiments.gate.calibration import calibrate, campaign_cost, simulate
from experiments.gate.evidence import Side
from experiments.gate.worlds import WEIGHTS, World, read_world

WORLDS = Path(__file__).parents[3] / "shared" / "gate"
CAMPAIGN = ["no-change"] * 6 + ["harm"] * 2 + ["trade", "gain"]
REPEATS = 2000


def one_verdict(problems: int) -> tuple[float, float]:
    """Seconds over all of a verdict's calls, and trials a problem, where three problems in ten are noisy and gain."""
    before = [(0.9, 0.5) if row % 10 < 3 else (0.995, 0.995) for row in range(problems)]
    world = World([], before, [(converge, max(correct, 0.65)) for converge, correct in before])
    evidence = [Evidence(f"p{row}", f"c{row % 7}", held_out=row % 7 == 0) for row in range(problems)]
    drawing = 0.0

    def draw(problem: int, side: Side, count: int, rng: np.random.Generator) -> list[Sample]:
        nonlocal drawing
        start = time.perf_counter()
        samples = world.draw(problem, side, count, rng)
        drawing += time.perf_counter() - start
        return samples

    start = time.perf_counter()
    report, _ = simulate(evidence, draw, WEIGHTS, Policy(), np.random.default_rng(0))
    return time.perf_counter() - start - drawing, sum(tally["finished"] for tally in report.counts.values()) / problems


def measure(large: bool) -> list[tuple[str, str, str, bool]]:
    rows = []
    for problems in (1000, 10_000, 100_000) if large else (1000, 10_000):
        seconds, trials = one_verdict(problems)
        what = f"gate's own time per verdict, {problems:,} problems"
        measured = f"{seconds:.2f} s, {trials:.1f} trials a problem"
        rows.append((what, measured, f"{problems // 1000} s", seconds <= problems / 1000))
    if WORLDS.is_dir():
        start = time.perf_counter()
        calibrate(read_world(WORLDS / "gain.json"), 500)
        seconds = time.perf_counter() - start
        rows.append(("calibrate, 500 repeats of gain", f"{seconds:.1f} s", "20 s", seconds < 20))
    return rows


def print_calibration() -> None:
    worlds = {path.stem: read_world(path) for path in sorted(WORLDS.glob("*.json"))}
    if not worlds:
        raise SystemExit(f"There are no worlds in {WORLDS}.")
    cost = campaign_cost([worlds[name] for name in CAMPAIGN], REPEATS)
    print(f"campaign: {cost:.0f} trials", flush=True)
    gain = worlds["gain"]
    lower = [
        (converge, correct - 0.1 * held) for (converge, correct), held in zip(gain.after, gain.held_out, strict=True)
    ]
    for name, world in {**worlds, "gain, held-out down 0.10": replace(gain, after=lower)}.items():
        found = calibrate(world, REPEATS)
        shares = f"better {found['better']:.1%}, mixed {found['mixed']:.1%}"
        trials = f"{found['candidate_trials']:.0f} candidate and {found['baseline_trials']:.0f} baseline trials"
        print(f"{name}: {shares}, {trials}, {found['batches']:.1f} batches", flush=True)


if __name__ == "__main__":
    print_calibration()
