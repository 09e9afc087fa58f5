"""The compiled search for one split: sums of losses by bin, and a scan over them.

`values` has a row per observation: each model's weighted loss, then the weight, then a 1.
"""

import numpy as np
from numpy.typing import NDArray

from bestwhere.arrays import Bools, Floats, Ints
from bestwhere.compiled import njit

# The mean size of a standard normal that came out negative: what luck gives a chosen category.
_LUCK = 0.8
_BLOCK = 256


@njit(cache=True, nogil=True)
def accumulate(
    values: Floats, codes: NDArray[np.uint16], rows: Ints, starts: Ints, sums: Floats
) -> None:
    """Add each row's values to its bin of each feature. O(rows × features × models)."""
    width = np.uint64(values.shape[1])
    flat_sums, flat_values = sums.reshape(-1), values.reshape(-1)
    # A block of rows stays in the cache while every feature passes over it.
    for first in range(0, len(rows), _BLOCK):
        for feature in range(codes.shape[0]):
            start = np.uint64(starts[feature])
            for place in range(first, min(first + _BLOCK, len(rows))):
                row = np.uint64(rows[np.uint64(place)])
                source, target = row * width, (start + codes[np.uint64(feature), row]) * width
                for column in range(width):
                    flat_sums[target + column] += flat_values[source + column]


@njit(cache=True, nogil=True)
def pair_variances(values: Floats, rows: Ints, best: int, gaps: Floats, variances: Floats) -> None:
    """Add up the squared deviations of each model's weighted loss difference from `best`."""
    n_models = len(gaps)
    for row in rows:
        for model in range(n_models):
            deviation = values[row, model] - values[row, best] - gaps[model] * values[row, n_models]
            variances[model] += deviation * deviation


@njit(cache=True, nogil=True)
def scan(
    sums: Floats,
    starts: Ints,
    ordered: Bools,
    best: int,
    shifts: Floats,
    leads: Floats,
    spreads: Floats,
    centring: float,
    n_rows: float,
    min_rows: float,
    z: float,
) -> tuple[float, int, int, int, bool]:
    """The set of bins that gains most, net of `z` standard errors, by leaving model `best`.

    The gain is the fall in Σ_leaves min_j Σ L when those bins go to one challenger, after
    `shifts[j]` is taken off each of model j's losses; `leads[j]` is that fall for all the bins.
    Returns the net gain, the feature, the challenger and, for an ordered feature, the last bin on
    the left and whether missing values go left too.
    """
    weight, count = len(shifts), len(shifts) + 1
    # Centring ties a side's sum to the node's, which takes this share off its variance.
    tied = centring * (2 - centring) / n_rows
    top = (0.0, -1, 0, 0, False)
    # For a cut after each bin: the standard error of the left and of the right side's sum, in
    # units of one row's, or infinity if a side is too small.
    errors = np.empty((len(sums), 2))
    for feature in range(len(ordered)):
        first, last = starts[feature], starts[feature + 1] - 1
        if not ordered[feature]:
            for model in range(len(shifts)):
                gain = size = luck = 0.0
                for b in range(first, last + 1):
                    lead = sums[b, best] - sums[b, model] + shifts[model] * sums[b, weight]
                    if lead > 0 and sums[b, count] > 0:
                        gain += lead
                        size += sums[b, count]
                        luck += _LUCK * np.sqrt(sums[b, count])
                if min_rows <= size <= n_rows - min_rows:
                    error = np.sqrt(size * (1 - tied * size))
                    net = gain - spreads[model] * (luck + (z - 1) * error)
                    if net > top[0]:
                        top = (net, feature, model, 0, False)
            continue

        for missing_left in range(2 if sums[last, count] > 0 else 1):
            size = missing_left * sums[last, count]
            for b in range(first, last):
                size += sums[b, count]
                rest = n_rows - size
                allowed = size >= min_rows and rest >= min_rows
                errors[b, 0] = np.sqrt(size * (1 - tied * size)) if allowed else np.inf
                errors[b, 1] = np.sqrt(rest * (1 - tied * rest)) if allowed else np.inf
            for model in range(len(shifts)):
                if model == best:
                    continue
                shift, price = shifts[model], z * spreads[model]
                left = missing_left * (
                    sums[last, best] - sums[last, model] + shift * sums[last, weight]
                )
                for b in range(first, last):
                    left += sums[b, best] - sums[b, model] + shift * sums[b, weight]
                    net_left = left - price * errors[b, 0]
                    net_right = leads[model] - left - price * errors[b, 1]
                    if net_left > top[0] or net_right > top[0]:
                        net = max(net_left, net_right)
                        top = (net, feature, model, b - first, missing_left == 1)
    return top
