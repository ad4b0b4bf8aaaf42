"""Student's t distribution, which numpy lacks."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from experiments.gate.score import Floats


def normal_quantile(tail: float) -> float:
    return -NormalDist().inv_cdf(tail)


def quantile(tail: float, freedom: ArrayLike) -> Floats:
    """The value exceeded with chance `tail`: exact at one and two degrees of freedom, then Fisher's expansion."""
    z = normal_quantile(tail)
    v = np.maximum(np.asarray(freedom, dtype=float), 1.0)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    series = z + (terms[0] + (terms[1] + (terms[2] + terms[3] / v) / v) / v) / v
    one = 1 / math.tan(math.pi * tail)
    two = (1 - 2 * tail) / math.sqrt(2 * tail * (1 - tail))
    return np.where(v < 1.999, one, np.where(v < 2.999, two, series))
