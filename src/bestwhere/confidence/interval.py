"""Intervals and tests for one weighted mean or ratio, calibrated as `resampling="auto"` is."""

import math

import numpy as np

from bestwhere.arrays import Floats
from bestwhere.confidence import skew, student
from bestwhere.confidence.calibrated import calibrated_noise
from bestwhere.confidence.design import Design
from bestwhere.confidence.sums import LossSums, sum_losses


def ratio_interval(
    numerator: Floats, denominator: Floats, design: Design, *, alpha: float
) -> tuple[float, float, float]:
    """Σw·numerator / Σw·denominator, and its lower and upper limits.

    The limits are infinite if the rows cannot measure the error; the estimate is NaN if the
    denominator sums to zero.
    """
    sums = sum_losses(np.stack([numerator, denominator]).T, design)
    return ratio_interval_from_sums(sums, alpha=alpha)


def ratio_interval_from_sums(sums: LossSums, *, alpha: float) -> tuple[float, float, float]:
    """`ratio_interval`, from sums whose two columns are the numerator and the denominator."""
    above, below = sums.tables[0].totals.sum(axis=0).tolist()
    if below == 0:
        return math.nan, -math.inf, math.inf
    ratio = above / below
    if sums.shortfall():
        return ratio, -math.inf, math.inf
    # To first order the ratio errs as the mean of (numerator − ratio · denominator) / mean below.
    contrast = np.array([1.0, -ratio]) * (sums.tables[0].weights.sum() / below)
    error, bend, df = _error_of(sums, contrast)
    down, up = skew.stretch(student.critical_value(alpha, df), np.array([bend, -bend])).tolist()
    return ratio, ratio - down * error, ratio + up * error


def mean_z(values: Floats, design: Design) -> float:
    """The weighted mean over its standard error, on the normal scale; 0 if that is unknown."""
    sums = sum_losses(values[:, None], design)
    if sums.shortfall():
        return 0.0
    mean = float(sums.tables[0].means()[0])
    error, bend, df = _error_of(sums, np.ones(1))
    if mean == 0 or error == 0:
        return math.copysign(math.inf, mean) if mean else 0.0
    t = skew.shrink(abs(mean) / error, bend if mean > 0 else -bend)
    return math.copysign(student.to_normal(t, df), mean)


def _error_of(sums: LossSums, contrast: Floats) -> tuple[float, float, int]:
    """Standard error, Hall's `a` and degrees of freedom of one combination of the means."""
    against_zero = np.column_stack([np.zeros_like(contrast), contrast])
    combined = sums.mapped(lambda table: table.occupied().combined(against_zero))
    size = float(np.abs(combined.tables[0].totals).sum() / combined.tables[0].weights.sum()) or 1.0
    noise = calibrated_noise(combined.mapped(lambda table: table.centred(size)))
    error = float(np.linalg.norm(noise.factor[1]))
    return error * size, skew.bend(noise.shares[1], noise.shares[0], error), noise.factor.shape[1]
