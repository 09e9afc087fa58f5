"""Elimination by the max statistic, which compares each model with the average of those left.

With v the variances of the pairwise differences among the k models left, that of model i against
their average is  Σ_j v_ij / k − Σ_jl v_jl / (2k²).
"""

import numpy as np
from numba import njit

from bestwhere.arrays import Floats, Ints


@njit(cache=True, nogil=True, inline="always")
def _variance(errors: Floats, i: int, j: int) -> float:
    high, low = max(i, j), min(i, j)
    return errors[high * (high - 1) // 2 + low] ** 2 if i != j else 0.0


@njit(cache=True, nogil=True, inline="always")
def _error_against_average(row_sum: float, total: float, k: int) -> float:
    variance = (row_sum - total / (2 * k)) / k
    return np.sqrt(variance) if variance > 1e-11 * row_sum / k else 0.0


@njit(cache=True, nogil=True, error_model="numpy")
def max_order(means: Floats, errors: Floats, tie: Floats) -> tuple[Ints, Floats]:
    """The models from the last left to the first removed, and the t that removed each."""
    n_models = len(means)
    order, statistics, row_sums = np.arange(n_models), np.zeros(n_models), np.zeros(n_models)
    total, refreshed = 0.0, np.inf
    for k in range(n_models, 1, -1):
        # Subtracting a wild model's terms would leave only rounding: add the rest up afresh.
        if total < 1e-3 * refreshed:
            total = 0.0
            for i in range(k):
                row_sums[order[i]] = 0.0
                for j in range(i):
                    variance = _variance(errors, order[i], order[j])
                    row_sums[order[i]] += variance
                    row_sums[order[j]] += variance
                    total += 2 * variance
            refreshed = total
        centre = slack = 0.0
        for i in range(k):
            centre += means[order[i]] - means[order[0]]
            slack += tie[order[i]]
        centre, slack = centre / k, slack / k
        worst, largest = k - 1, 0.0
        for i in range(k - 1, -1, -1):
            gap = means[order[i]] - means[order[0]] - centre
            if gap > slack + tie[order[i]]:
                t = gap / _error_against_average(row_sums[order[i]], total, k)
                if t > largest:
                    worst, largest = i, t
        removed = order[worst]
        for i in range(worst, k - 1):
            order[i] = order[i + 1]
        order[k - 1], statistics[k - 1] = removed, largest
        total = 0.0
        for i in range(k - 1):
            row_sums[order[i]] -= _variance(errors, order[i], removed)
            total += row_sums[order[i]]
    return order, statistics


@njit(cache=True, nogil=True, error_model="numpy")
def max_exceedances(draws: Floats, errors: Floats, order: Ints, thresholds: Floats) -> Ints:
    """Count the resamples whose statistic over `order[: k + 1]` reaches `thresholds[k]`.

    `draws[b, k]` is the resampled error in the mean of model `order[k]`. Each resample carries its
    last arg-max and an upper bound from step to step; one of them usually settles the comparison.
    """
    n_resamples, n_models = draws.shape
    counts = np.zeros(n_models, np.int64)
    row_sums, inverse = np.zeros(n_models), np.zeros(n_models)
    centres, bounds = np.zeros(n_resamples), np.zeros(n_resamples)
    leaders = np.zeros(n_resamples, np.int64)
    total = 0.0
    for k in range(n_models):
        for j in range(k):
            variance = _variance(errors, order[k], order[j])
            row_sums[j] += variance
            row_sums[k] += variance
        total += 2 * row_sums[k]
        growth = steepest = 0.0
        for j in range(k + 1):
            error = _error_against_average(row_sums[j], total, k + 1)
            updated = 1 / error if error > 0 else 0.0
            if j < k and updated > 0:
                growth = max(growth, min(updated / inverse[j], 1e150))
                steepest = max(steepest, updated)
            inverse[j] = updated
        threshold = thresholds[k]
        for b in range(n_resamples):
            move = (draws[b, k] - centres[b]) / (k + 1)
            centre = centres[b] = centres[b] + move
            newest = (draws[b, k] - centre) * inverse[k]
            bound = max(bounds[b] * growth + max(-move, 0.0) * steepest, newest)
            top = max((draws[b, leaders[b]] - centre) * inverse[leaders[b]], 0.0)
            if newest > top:
                top, leaders[b] = newest, k
            if growth == 1e150 or top < threshold <= bound * (1 + 1e-12):
                for j in range(k):
                    t = (draws[b, j] - centre) * inverse[j]
                    if t > top:
                        top, leaders[b] = t, j
                bound = top
            bounds[b] = bound
            counts[k] += top >= threshold
    return counts
