"""Elimination by the max statistic, which compares each model with the average of those left.

With v the variances of the pairwise differences among the k models left (packed as in `Pairs`),
that of model i against their average is  Σ_j v_ij / k − Σ_jl v_jl / (2k²).
"""

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit

# Models added in one sweep over the resamples: few enough for their errors to stay in the cache.
_TILE = 48
# Stands for an infinite ratio of standard errors, which would turn a zero bound into NaN.
_HUGE = 1e100


@njit(cache=True, nogil=True, inline="always")
def _between(variances: Floats, i: int, j: int) -> float:
    high, low = max(i, j), min(i, j)
    return variances[np.uint64((high * (high - 1) >> 1) + low)]


@njit(cache=True, nogil=True, inline="always")
def _against_average(row_sum: float, mean_sum: float) -> float:
    """k times the variance. It is zero for a model that is the average of the others."""
    excess = row_sum - mean_sum / 2
    return excess if excess > 1e-11 * row_sum else 0.0


@njit(cache=True, nogil=True, inline="always")
def _bits(value: float) -> np.int64:
    """Positive floats sort as their bits do, and only a maximum of integers vectorises."""
    return np.float64(value).view(np.int64)


@njit(cache=True, nogil=True, inline="always")
def _float(bits: np.int64) -> np.float64:
    return np.int64(bits).view(np.float64)


@njit(cache=True, nogil=True, error_model="numpy")
def max_order(means: Floats, variances: Floats, tie: Floats) -> tuple[Ints, Floats]:
    """The models from the last left to the first removed, and the t that removed each."""
    n_models = len(means)
    order, statistics, row_sums = np.arange(n_models), np.zeros(n_models), np.zeros(n_models)
    total, refreshed = 0.0, np.inf
    for k in range(n_models, 1, -1):
        # Subtracting a wild model's terms would leave only rounding: add the rest up afresh.
        if total < 1e-3 * refreshed:
            total = 0.0
            for i in range(k):
                row_sum = 0.0
                for j in range(i):
                    variance = _between(variances, order[i], order[j])
                    row_sums[j] += variance
                    row_sum += variance
                row_sums[i] = row_sum
                total += 2 * row_sum
            refreshed = total
        centre = rounding = 0.0
        for i in range(k):
            centre += means[order[i]]
            rounding += tie[order[i]]
        centre, rounding, mean_sum = centre / k, rounding / k, total / k
        worst, largest = k - 1, 0.0
        for i in range(k - 1, -1, -1):
            gap = means[order[i]] - centre
            if gap <= 0:
                break
            variance = _against_average(row_sums[i], mean_sum)
            if gap * gap > largest * variance and gap > rounding + tie[order[i]]:
                worst, largest = i, gap * gap / variance
        removed, total = order[worst], 0.0
        for i in range(k - 1):
            source = i + (i >= worst)
            order[i] = order[source]
            row_sums[i] = row_sums[source] - _between(variances, order[i], removed)
            total += row_sums[i]
        order[k - 1], statistics[k - 1] = removed, np.sqrt(largest * k)
    return order, statistics


@njit(cache=True, nogil=True, error_model="numpy")
def max_exceedances(draws: Floats, variances: Floats, order: Ints, thresholds: Floats) -> Ints:
    """Count the resamples whose statistic over `order[: k + 1]` reaches `thresholds[k]`.

    `draws[b, k]` is the resampled error in the mean of model `order[k]`. Each resample carries its
    last arg-max and an upper bound from step to step; one of them usually settles the comparison.
    """
    n_resamples, n_models = draws.shape
    counts, leaders = np.zeros(n_models, np.int64), np.zeros(n_resamples, np.int64)
    sums, bounds = np.zeros(n_resamples), np.zeros(n_resamples)
    row_sums, inverse = np.zeros(n_models), np.zeros((_TILE, n_models))
    growth, steepest, share = np.zeros(_TILE), np.zeros(_TILE), np.zeros(_TILE)
    total = 0.0
    for start in range(0, n_models, _TILE):
        width = min(_TILE, n_models - start)
        for slot in range(width):
            k, row_sum = start + slot, 0.0
            for j in range(k):
                variance = _between(variances, order[k], order[j])
                row_sums[j] += variance
                row_sum += variance
            row_sums[k], total, share[slot] = row_sum, total + 2 * row_sum, 1 / (k + 1)
            scales, before, mean_sum = inverse[slot], inverse[slot - 1], total / (k + 1)
            for j in range(k + 1):
                variance = _against_average(row_sums[j], mean_sum)
                scales[j] = np.sqrt((k + 1) / variance) if variance > 0 else 0.0
            ratio = largest = 0
            for j in range(k):
                ratio = max(ratio, _bits(scales[j] / before[j] if scales[j] > 0 else 0.0))
                largest = max(largest, _bits(scales[j]))
            growth[slot], steepest[slot] = min(_float(ratio), _HUGE), _float(largest)
        for b in range(n_resamples):
            running, bound, leader, row = sums[b], bounds[b], leaders[b], draws[b]
            centre = running / max(start, 1)
            for slot in range(width):
                k = start + slot
                running += row[k]
                move, centre = running * share[slot] - centre, running * share[slot]
                newest = (row[k] - centre) * inverse[slot, k]
                bound = max(bound * growth[slot] + max(-move, 0.0) * steepest[slot], newest)
                threshold = thresholds[k]
                if growth[slot] == _HUGE:
                    bound = _HUGE
                if bound * (1 + 1e-12) < threshold:
                    continue
                top = max((row[leader] - centre) * inverse[slot, leader], 0.0)
                if top < threshold or bound >= _HUGE:
                    scales, highest = inverse[slot], _bits(top)
                    for j in range(k + 1):
                        highest = max(highest, _bits((row[j] - centre) * scales[j]))
                    if _float(highest) > top:
                        top, leader = _float(highest), 0
                        for j in range(k + 1):
                            leader = max(leader, j * ((row[j] - centre) * scales[j] == top))
                    bound = top
                counts[k] += top >= threshold
            sums[b], bounds[b], leaders[b] = running, bound, leader
    return counts
