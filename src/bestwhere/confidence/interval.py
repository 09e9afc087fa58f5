"""Intervals and tests for one weighted mean or ratio, calibrated as `resampling="auto"` is."""

import math

import numpy as np
from scipy.special import ndtri

from bestwhere.arrays import Floats
from bestwhere.confidence.calibrated import SMALLEST_TAIL, Errors, directions_of, errors_of
from bestwhere.confidence.design import Design
from bestwhere.confidence.sums import LossSums, UnitSums, sum_losses


def ratio_interval_from_sums(
    sums: LossSums, *, alpha: float, serial: bool = True
) -> tuple[float, float, float]:
    """The ratio of the first column's weighted sum to the second's, and its two limits.

    The limits are infinite if the rows cannot measure the error; the estimate is NaN if the
    denominator sums to zero.
    """
    above, below = sums.tables[0].totals.sum(axis=0).tolist()
    if below == 0:
        return math.nan, -math.inf, math.inf
    ratio = above / below
    if sums.shortfall():
        return ratio, -math.inf, math.inf
    # To first order the ratio errs as the mean of (numerator − ratio · denominator) / mean below.
    contrast = np.array([1.0, -ratio]) * (sums.tables[0].weights.sum() / below)
    errors, size = _errors_of_combination(sums, contrast, serial=serial)
    down, up = errors.margins(alpha)[:, 0].tolist()
    return ratio, ratio - down * size, ratio + up * size


def mean_z(values: Floats, design: Design) -> float:
    """The weighted mean over its standard error, on the normal scale; 0 if that is unknown."""
    return mean_z_from_sums(sum_losses(values[:, None], design), serial=design.serial)


def mean_z_from_sums(sums: LossSums, *, serial: bool) -> float:
    """`mean_z` of the first column.

    It steers choices that are then judged on other rows, and states no level. So it makes no
    allowance for dependence that outlasts the sample, which would refuse many real gains.
    """
    if sums.shortfall():
        return 0.0
    mean = float(sums.tables[0].means()[0])
    contrast = np.sign(mean) * np.eye(sums.tables[0].totals.shape[1])[0]
    errors, size = _errors_of_combination(sums, contrast, serial=serial, slow=False)
    tail = errors.tails(errors.statistics(np.array([abs(mean) / size])))[0]
    return math.copysign(ndtri(max(tail, SMALLEST_TAIL) / 2), mean)


def _errors_of_combination(
    sums: LossSums, contrast: Floats, *, serial: bool, slow: bool = True
) -> tuple[Errors, float]:
    """The error of one combination of the means, and the unit in which it is measured."""
    sums = sums.mapped(UnitSums.occupied)
    shares = [table.shares(table.means()) @ contrast for table in sums.tables]
    size = float(np.abs(shares[0]).sum()) or 1.0
    directions = directions_of(sums, [row[None] / size for row in shares], serial=serial, slow=slow)
    return errors_of(directions, lambda rows: rows), size
