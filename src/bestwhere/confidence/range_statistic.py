"""Resampled values of the range statistic, max |t_ij|, for every step of the elimination.

Standard errors obey the triangle inequality, so the model that exposes i as worst is never removed
before i: the order is one sort by max_j t_ij. Adding the models back, last removed first, then gives
each step's resampled maxima from the next step's, in O(resamples × models²) at worst.
"""

import numpy as np
from numba import njit

from bestwhere.arrays import Floats, Ints


@njit(cache=True, nogil=True, error_model="numpy")
def range_exceedances(
    draws: Floats, errors: Floats, order: Ints, thresholds: Floats
) -> tuple[Ints, Floats]:
    """Count the resamples whose statistic over `order[: k + 1]` reaches `thresholds[k]`.

    `draws[b, k]` is the resampled error in the mean of model `order[k]`. Also returns each
    resample's statistic over all the models.
    """
    n_resamples, n_models = draws.shape
    counts = np.zeros(n_models, np.int64)
    maxima = np.zeros(n_resamples)
    lowest, highest = np.zeros(n_resamples), np.zeros(n_resamples)
    inverse = np.zeros(n_models)
    for k in range(n_models):
        steepest = 0.0
        for j in range(k):
            high, low = max(order[k], order[j]), min(order[k], order[j])
            error = errors[high * (high - 1) // 2 + low]
            inverse[j] = 1 / error if error > 0 else 0.0
            steepest = max(steepest, inverse[j])
        for b in range(n_resamples):
            draw, top = draws[b, k], maxima[b]
            lowest[b] = min(lowest[b], draw) if k else draw
            highest[b] = max(highest[b], draw) if k else draw
            if max(draw - lowest[b], highest[b] - draw) * steepest > top:
                # Counting vectorises; a running maximum does not.
                above = 0
                for j in range(k):
                    above += abs(draw - draws[b, j]) * inverse[j] > top
                if above:
                    for j in range(k):
                        top = max(top, abs(draw - draws[b, j]) * inverse[j])
                    maxima[b] = top
            counts[k] += top >= thresholds[k]
    return counts, maxima
