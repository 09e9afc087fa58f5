"""The tree's compiled loops: sums of losses by bin, a scan for one cut, and the way to a leaf.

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
def descend(
    codes: NDArray[np.uint16], rows: Ints, features: Ints, steps: Ints, node: int, depth: int
) -> Ints:
    """Where each row is `depth` steps below `node`. `steps[node, bin]` is the next node."""
    places = np.empty(len(rows), dtype=np.intp)
    for first in range(0, len(rows), _BLOCK):
        block, at = rows[first : first + _BLOCK], places[first : first + _BLOCK]
        for place in range(len(at)):
            at[place] = node
        # A leaf steps to itself, so every row takes as many steps and there is no branch to miss.
        for _ in range(depth):
            for place in range(len(at)):
                here = np.uint64(at[place])
                at[place] = steps[here, codes[np.uint64(features[here]), np.uint64(block[place])]]
    return places


@njit(cache=True, nogil=True)
def scan(
    values: Floats,
    rows: Ints,
    sums: Floats,
    totals: Floats,
    best: int,
    starts: Ints,
    ordered: Bools,
    centrings: Floats,
    min_rows: int,
    z: float,
    left: Bools,
) -> tuple[float, int]:
    """The set of bins that gains most, net of `z` standard errors, by leaving model `best`.

    The gain is the fall in Σ_leaves min_j Σ L when those bins go to one challenger, after a share
    of each model's mean gap is taken off its losses: the least of `centrings` that leaves a gain.
    Returns the net gain and the feature, or −1. The bins of one side are marked in `left`.
    """
    n_rows, n_models = len(rows), len(totals) - 2
    weight, count = n_models, n_models + 1
    # `gains` holds each challenger's on the bins so far.
    gaps, spreads, gains = np.empty(n_models), np.empty(n_models), np.empty(n_models)
    for model in range(n_models):
        gaps[model], spreads[model] = (totals[model] - totals[best]) / totals[weight], 0.0
    for row in rows:
        own = values[row]
        incumbent, mass = own[best], own[weight]
        for model in range(n_models):
            deviation = own[model] - incumbent - gaps[model] * mass
            spreads[model] += deviation * deviation
    for model in range(n_models):
        # The floor keeps rounding error from passing for a signal when a gap never varies.
        spreads[model] = np.sqrt(spreads[model] / n_rows) + 1e-9 * totals[model] / n_rows

    top, top_feature, top_level = 0.0, -1, len(centrings) - 1
    for feature in range(len(ordered)):
        first, n_bins = starts[feature], starts[feature + 1] - starts[feature]
        # The net gain rises with the centring, so most features are dismissed by the first.
        for level in range(top_level, -1, -1):
            centring = centrings[level]
            # Centring ties a side's sum to the node's, which takes this share off its variance.
            tied, unshifted = centring * (2 - centring) / n_rows, (1 - centring) * totals[weight]
            peak, challenger, last_left, missing_left = 0.0, 0, 0, False
            if ordered[feature]:
                for with_missing in range(2 if sums[first + n_bins - 1, count] > 0 else 1):
                    size = 0.0
                    for model in range(n_models):
                        gains[model] = 0.0
                    for step in range(-with_missing, n_bins - 1):
                        own = sums[first + (step if step >= 0 else n_bins - 1)]
                        if step > 0 and own[count] == 0:
                            continue
                        size += own[count]
                        rest = n_rows - size
                        if rest < min_rows:
                            break
                        left_bar = z * np.sqrt(size * (1 - tied * size))
                        right_bar = z * np.sqrt(rest * (1 - tied * rest))
                        incumbent, mass, is_higher = own[best], centring * own[weight], False
                        # Only a flag is kept, which lets this loop vectorise.
                        for model in range(n_models):
                            gain = gains[model] + incumbent - own[model] + gaps[model] * mass
                            gains[model] = gain
                            is_higher |= (gain - spreads[model] * left_bar > peak) | (
                                -gaps[model] * unshifted - gain - spreads[model] * right_bar > peak
                            )
                        if is_higher and step >= 0 and size >= min_rows:
                            for model in range(n_models):
                                gain, spread = gains[model], spreads[model]
                                on_right = -gaps[model] * unshifted - gain - spread * right_bar
                                net = max(gain - spread * left_bar, on_right)
                                if net > peak:
                                    peak, last_left, missing_left = net, step, with_missing == 1
            else:
                for model in range(n_models):
                    gain = size = luck = 0.0
                    shift = centring * gaps[model]
                    for b in range(first, first + n_bins):
                        lead = sums[b, best] - sums[b, model] + shift * sums[b, weight]
                        if lead > 0 and sums[b, count] > 0:
                            gain += lead
                            size += sums[b, count]
                            luck += _LUCK * np.sqrt(sums[b, count])
                    if min_rows <= size <= n_rows - min_rows:
                        error = np.sqrt(size * (1 - tied * size))
                        net = gain - spreads[model] * (luck + (z - 1) * error)
                        if net > peak:
                            peak, challenger = net, model
            if peak <= 0:
                # More centring moves more categories, perhaps too many, so less may yet do.
                if ordered[feature]:
                    break
            elif level < top_level or peak > top:
                top, top_feature, top_level = peak, feature, level
                for b in range(n_bins):
                    own = sums[first + b]
                    if ordered[feature]:
                        left[b] = b <= last_left or (b == n_bins - 1 and missing_left)
                    else:
                        shift = centring * gaps[challenger] * own[weight]
                        left[b] = own[best] - own[challenger] + shift > 0 and own[count] > 0
    return top, top_feature
