"""Simulated benchmarks with a known truth, for calibrating the gate."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from experiments.errors import InputError
from experiments.gate.evidence import Sample, Side
from experiments.metric import Metric

WEIGHTS = {"convergence": Metric(1.0), "correctness": Metric(2.0), "rounds": Metric(-0.05, 1, 3)}
OUTCOMES = {
    (converged, correct): Sample(
        {"convergence": float(converged), "correctness": 1.0 if correct else 0.5, "rounds": 1.0 if converged else 3.0}
    )
    for converged in (False, True)
    for correct in (False, True)
}
Chances = tuple[float, float]  # of converging, and of being correct


@dataclass(frozen=True)
class World:
    held_out: list[bool]
    before: list[Chances]
    after: list[Chances]

    def draw(self, problem: int, side: Side, count: int, rng: np.random.Generator) -> list[Sample]:
        converge, correct = (self.after if side == "candidate" else self.before)[problem]
        return [OUTCOMES[first < converge, second < correct] for first, second in rng.random((count, 2)).tolist()]


def read_world(path: Path) -> World:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.") from error
    problems = document.get("problems") if isinstance(document, dict) else None
    if not isinstance(problems, list) or not problems:
        raise InputError(f'{path} needs a list of "problems", with at least one in it.')
    world = World([], [], [])
    for number, problem in enumerate(problems, 1):
        where = f"{path}, problem {number}"
        if not isinstance(problem, dict) or problem.get("split") not in ("train", "held-out"):
            raise InputError(f'{where}: "split" must be "train" or "held-out".')
        world.held_out.append(problem["split"] == "held-out")
        world.before.append(_chances(problem.get("before"), f'{where}: "before"'))
        world.after.append(_chances(problem.get("after"), f'{where}: "after"'))
    return world


def _chances(given: Any, where: str) -> Chances:
    for key in ("converge", "correct"):
        chance = given.get(key) if isinstance(given, dict) else None
        if isinstance(chance, bool) or not isinstance(chance, int | float) or not 0 <= chance <= 1:
            raise InputError(f'{where} needs "{key}", a chance from 0 to 1.')
    return given["converge"], given["correct"]
