"""Student's t with whole degrees of freedom. SciPy's would double the start-up time of a run."""

import math
from functools import lru_cache

import numpy as np

from bestwhere.arrays import Floats


def two_sided_tail(t: float, df: int) -> float:
    """P(|T| ≥ t), by the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4."""
    angle = math.atan(max(t, 0.0) / math.sqrt(df))
    odd, cosine = df % 2, math.cos(angle)
    term, series = cosine**odd, 0.0
    for power in range(odd, df - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return max(0.0, 1 - (2 / math.pi * (angle + inside) if odd else inside))


@lru_cache(maxsize=1024)
def critical_value(alpha: float, df: int) -> float:
    """The t with P(|T| ≥ t) = alpha."""
    peak = 2 * math.exp(math.lgamma((df + 1) / 2) - math.lgamma(df / 2)) / math.sqrt(df * math.pi)
    t = 0.0
    # The tail is convex, so Newton's steps rise to the root and never pass it.
    for _ in range(200):
        step = (two_sided_tail(t, df) - alpha) / (peak * (1 + t * t / df) ** (-(df + 1) / 2))
        if step <= 1e-10 * t:
            break
        t += step
    return t


def to_normal(t: Floats | float, df: int) -> Floats:
    """The normal deviate as rare as t (Wallace 1959): z = (8ν+1)/(8ν+3) · √(ν log(1 + t²/ν))."""
    return np.sign(t) * (8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(np.square(t) / df))


def from_normal(z: Floats | float, df: int) -> Floats:
    """The inverse of `to_normal`."""
    exponent = np.square(z * (8 * df + 3) / (8 * df + 1)) / df
    return np.sign(z) * np.sqrt(df * np.expm1(np.minimum(exponent, 600.0)))
