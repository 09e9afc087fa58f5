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
    # For each challenger: its gain on the bins so far, its highest net gain, and where that was.
    lefts, peaks = np.empty(len(shifts)), np.empty(len(shifts))
    places = np.zeros(len(shifts), dtype=np.int64)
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
            size = 0.0
            for model in range(len(shifts)):
                lefts[model] = peaks[model] = 0.0
            # Bins outside and models inside, to read memory in order and let the loop vectorise.
            for step in range(-missing_left, last - first):
                row = sums[last if step < 0 else first + step]
                size += row[count]
                rest = n_rows - size
                allowed = step >= 0 and size >= min_rows and rest >= min_rows
                left_bar = z * np.sqrt(size * (1 - tied * size)) if allowed else np.inf
                right_bar = z * np.sqrt(rest * (1 - tied * rest)) if allowed else np.inf
                incumbent, mass = row[best], row[weight]
                for model in range(len(shifts)):
                    left = lefts[model] + incumbent - row[model] + shifts[model] * mass
                    on_left = left - spreads[model] * left_bar
                    on_right = leads[model] - left - spreads[model] * right_bar
                    net = on_left if on_left > on_right else on_right
                    higher = net > peaks[model]
                    lefts[model] = left
                    peaks[model] = net if higher else peaks[model]
                    places[model] = step if higher else places[model]
            for model in range(len(shifts)):
                if peaks[model] > top[0] and model != best:
                    top = (peaks[model], feature, model, places[model], missing_left == 1)
    return top
