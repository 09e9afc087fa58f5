"""The compiled search for one split: sums of losses by bin, and a scan over them.

`values` has a row per observation: each model's weighted loss, then the weight, then a 1.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bestwhere.arrays import Bools, Floats, Ints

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
    spreads: Floats,
    centring: float,
    n_rows: float,
    min_rows: float,
    z: float,
) -> tuple[float, int, int, int, bool, bool]:
    """The set of bins that gains most, net of `z` standard errors, by leaving model `best`.

    The gain is the fall in Σ_leaves min_j Σ L when those bins go to one challenger, after
    `shifts[j]` is taken off each of model j's losses. Returns the net gain, the feature, the
    challenger and, for an ordered feature, the last bin on the left, whether the left is the
    side that switches, and whether missing values switch too.
    """
    weight, count = len(shifts), len(shifts) + 1
    # Centring ties a side's sum to the node's, which takes this share off its variance.
    tied = centring * (2 - centring) / n_rows
    top = (0.0, -1, 0, 0, False, False)
    for feature in range(len(ordered)):
        first, last = starts[feature], starts[feature + 1] - 1
        for model in range(len(shifts)):
            if model == best:
                continue
            shift, spread = shifts[model], spreads[model]
            if not ordered[feature]:
                gain = size = luck = 0.0
                for b in range(first, last + 1):
                    lead = sums[b, best] - sums[b, model] + shift * sums[b, weight]
                    if lead > 0 and sums[b, count] > 0:
                        gain += lead
                        size += sums[b, count]
                        luck += _LUCK * np.sqrt(sums[b, count])
                if min_rows <= size <= n_rows - min_rows:
                    net = gain - spread * (luck + (z - 1) * np.sqrt(size * (1 - tied * size)))
                    if net > top[0]:
                        top = (net, feature, model, 0, False, False)
                continue
            for way in range(4 if sums[last, count] > 0 else 2):
                from_left, with_missing = way % 2 == 0, way >= 2
                gain = size = 0.0
                # Step 0 takes the missing values alone.
                for step in range(0 if with_missing else 1, last - first + 1):
                    b = last if step == 0 else first + step - 1 if from_left else last - step
                    gain += sums[b, best] - sums[b, model] + shift * sums[b, weight]
                    size += sums[b, count]
                    if gain > top[0] and min_rows <= size <= n_rows - min_rows:
                        net = gain - z * spread * np.sqrt(size * (1 - tied * size))
                        if net > top[0]:
                            cut = step - 1 if from_left else last - first - step - 1
                            top = (net, feature, model, cut, from_left, with_missing)
    return top
