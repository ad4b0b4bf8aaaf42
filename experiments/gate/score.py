"""The score M of one trial, and of many at once."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from experiments.gate.evidence import Sample
from experiments.metric import Metric

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]
Weights = Mapping[str, Metric]

TINY = 1e-9  # rounding error is not a difference


def gated(weights: Weights) -> dict[str, Metric]:
    return {name: metric for name, metric in weights.items() if metric.is_gated}


def worst(metric: Metric) -> float:
    return metric.low if metric.is_quality else metric.high


def trial_score(metrics: Mapping[str, float], crashed: bool, weights: Weights) -> float:
    """A crash takes the worst end of every range. A skipped metric adds nothing."""
    weights = gated(weights)
    given = {name: metrics[name] for name in weights if name in metrics}
    if crashed or not given or not all(map(math.isfinite, given.values())):
        given = {name: worst(metric) for name, metric in weights.items()}
    return sum(weights[name].weight * value for name, value in given.items())


def widen(weights: Weights, samples: Iterable[Sample]) -> dict[str, Metric]:
    """The weights with each range stretched over the values seen, so that a crash never beats a finished trial."""
    values, crashed = read(list(samples), gated(weights))
    return stretch(gated(weights), values[~crashed])


def read(samples: Sequence[Sample], weights: Weights) -> tuple[Floats, Mask]:
    """One row a trial and one column a metric, NaN where it was skipped; and which trials count as crashed."""
    values = columns(samples, list(weights))
    crashed = np.array([sample.crashed for sample in samples], dtype=bool)
    for row in np.flatnonzero(~crashed & ~np.isfinite(values).all(axis=1)).tolist():
        given = [samples[row].metrics[name] for name in weights if name in samples[row].metrics]
        crashed[row] = not (given and all(map(math.isfinite, given)))
    return values, crashed


def columns(samples: Sequence[Sample], names: Sequence[str]) -> Floats:
    values = np.empty((len(samples), len(names)))
    for column, name in enumerate(names):
        values[:, column] = [sample.metrics.get(name, math.nan) for sample in samples]
    return values


def stretch(weights: Weights, finished: Floats) -> dict[str, Metric]:
    return {
        name: replace(
            metric,
            low=float(np.fmin.reduce(seen, initial=metric.low)),
            high=float(np.fmax.reduce(seen, initial=metric.high)),
        )
        for (name, metric), seen in zip(weights.items(), finished.T, strict=True)
    }
