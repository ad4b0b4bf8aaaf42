"""Made-up benchmarks for the gate's tests. A model is a function from a generator to one sample."""

import json

import numpy as np

from experiments.gate import Evidence, Policy, Report, Sample
from experiments.gate.calibration import SAMPLES, simulate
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
    return lambda rng: SAMPLES[rng.random() < converge, rng.random() < correct]


RIGHT, WRONG = always(1.0), always(0.0)


def steady(fixed, broke, working, failing=0):
    """The two sides of a model whose answers never vary."""
    before = [WRONG] * fixed + [RIGHT] * (broke + working) + [WRONG] * failing
    return before, [RIGHT] * fixed + [WRONG] * broke + before[fixed + broke :]


def trials(report, side=None):
    return sum(tally["finished"] for name, tally in report.counts.items() if side in (None, name))


def problems(count, held_out=0, prefix="p"):
    return [Evidence(f"{prefix}{row}", held_out=row >= count - held_out) for row in range(count)]


def compare(before, after, evidence=None, weights=ONE, live=None, seed=0, tolerated_breaks=None, **asked):
    models = {"baseline": before, "candidate": after, "live": live}

    def draw(row, side, count, rng):
        assert count > 0
        return [models[side][row](rng) for _ in range(count)]

    evidence = problems(len(before)) if evidence is None else evidence
    report, _ = simulate(
        evidence, draw, weights, Policy.of(asked, tolerated_breaks=tolerated_breaks), np.random.default_rng(seed)
    )
    assert Report(**json.loads(json.dumps(report.as_dict(), allow_nan=False))) == report
    return report


def reports(repeats, before, after, held_out=0, **options):
    """Names set the order in which problems are tried, so each repeat has its own."""
    return [
        compare(before, after, problems(len(before), held_out, f"{seed}-"), seed=seed, **options)
        for seed in range(repeats)
    ]


def share(found, verdict):
    return sum(report.verdict == verdict for report in found) / len(found)
