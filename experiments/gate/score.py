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


def worst(metric: Metric) -> float:
    return metric.low if metric.is_quality else metric.high


def trial_score(metrics: Mapping[str, float], crashed: bool, weights: Weights) -> float:
    """A crash, or a weighted metric that is missing or not finite, takes the worst end of every range."""
    weighted = {name: metric for name, metric in weights.items() if metric.weight}
    failed = crashed or not all(math.isfinite(metrics.get(name, math.nan)) for name in weighted)
    return sum(metric.weight * (worst(metric) if failed else metrics[name]) for name, metric in weighted.items())


def widen(weights: Weights, samples: Iterable[Sample]) -> dict[str, Metric]:
    """The weights with each range stretched over the values seen, so that a crash never beats a finished trial."""
    weighted = {name: metric for name, metric in weights.items() if metric.weight}
    values, crashed = read(list(samples), weighted)
    return stretch(weighted, values[~crashed])


def read(samples: Sequence[Sample], weights: Weights) -> tuple[Floats, Mask]:
    """One row a trial and one column a metric, and which trials count as crashed."""
    values = columns(samples, list(weights))
    flagged = np.array([sample.crashed for sample in samples], dtype=bool)
    return values, flagged | ~np.isfinite(values).all(axis=1)


def columns(samples: Sequence[Sample], names: Sequence[str]) -> Floats:
    values = np.empty((len(samples), len(names)))
    for column, name in enumerate(names):
        values[:, column] = [sample.metrics.get(name, math.nan) for sample in samples]
    return values


def stretch(weights: Weights, finished: Floats) -> dict[str, Metric]:
    return {
        name: replace(metric, low=float(seen.min(initial=metric.low)), high=float(seen.max(initial=metric.high)))
        for (name, metric), seen in zip(weights.items(), finished.T, strict=True)
    }
