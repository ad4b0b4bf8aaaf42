"""Made-up benchmarks for the gate's tests. A model is a function from a generator to one sample."""

import json

import numpy as np

from experiments.gate import Evidence, Policy, Report, Sample
from experiments.gate.calibration import simulate
from experiments.gate.worlds import OUTCOMES
from experiments.metric import Metric

ONE = {"passed": Metric(1.0)}
CRASH = Sample({}, crashed=True)


def mark(value):
    return Sample({"passed": value})


def always(value):
    return lambda rng: mark(value)


def coin(chance):
    return lambda rng: mark(float(rng.random() < chance))


def protocol(converge, correct):
    return lambda rng: OUTCOMES[rng.random() < converge, rng.random() < correct]


def problems(count, held_out=0):
    return [Evidence(f"p{row}", held_out=row >= count - held_out) for row in range(count)]


def compare(before, after, evidence=None, weights=ONE, live=None, seed=0, **policy):
    models = {"baseline": before, "candidate": after, "live": live}

    def draw(row, side, count, rng):
        assert count > 0
        return [models[side][row](rng) for _ in range(count)]

    evidence = problems(len(before)) if evidence is None else evidence
    report, _ = simulate(evidence, draw, weights, Policy(**policy), np.random.default_rng(seed))
    assert Report(**json.loads(json.dumps(report.as_dict(), allow_nan=False))) == report
    return report


def reports(repeats, before, after, held_out=0, **options):
    return [compare(before, after, problems(len(before), held_out), seed=seed, **options) for seed in range(repeats)]


def share(found, verdict):
    return sum(report.verdict == verdict for report in found) / len(found)
