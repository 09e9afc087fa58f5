"""Resampled values of the range statistic, max |t_ij|, for every step of the elimination.

Standard errors obey the triangle inequality, so the model that shows i at its worst is never
removed before i: the order is one sort by max_j t_ij. Adding the models back, last removed first,
then gives each step's resampled maxima from the next step's, in O(resamples × models²) at worst.

Most of that is skipped. With u the draws z in units of their own standard errors σ, Cauchy–Schwarz
gives (z_k − z_j)² ≤ (u_k² + u_j²)(σ_k² + σ_j²), and the smaller u counts only if the signs differ.
So the extremes of u so far bound what model k can add. The bound is loose for the few models close
to k, and those are always tried.
"""

import numpy as np
from numba import njit

from bestwhere.arrays import Floats, Ints


def range_exceedances(
    draws: Floats, variances: Floats, own: Floats, order: Ints, thresholds: Floats, tail: int
) -> tuple[Ints, float]:
    """Count the resamples whose statistic over `order[: k + 1]` reaches `thresholds[k]`.

    `draws[b, k]` is the resampled error in the mean of model `order[k]`; `variances` and `own` are
    as in `Pairs`. Thresholds must rise. Also returns the `tail`-th largest of the resampled
    statistics over all the models.
    """
    counts, state = np.zeros(len(order), np.int64), np.zeros((4, len(draws)))
    own, inverse = np.maximum(own[order], 1e-300), np.empty(len(order))
    by_model, near = np.empty(draws.shape[::-1]), np.empty(len(order), np.int64)
    # In strips, which NumPy transposes several times faster than the whole.
    for start in range(0, len(draws), 64):
        by_model[:, start : start + 64] = draws[start : start + 64].T
    _add_back(
        draws, by_model, variances, own, order, thresholds**2, tail, counts, state, inverse, near
    )
    return counts, float(np.sqrt(np.partition(state[0], -tail)[-tail]))


@njit(cache=True, nogil=True, error_model="numpy")
def _add_back(
    draws: Floats,
    by_model: Floats,
    variances: Floats,
    own: Floats,
    order: Ints,
    thresholds: Floats,
    tail: int,
    counts: Ints,
    state: Floats,
    inverse: Floats,
    near: Ints,
) -> None:
    """Statistics are squared throughout; `lowest` and `highest` are the extremes of u·|u|."""
    n_resamples, n_models = draws.shape
    maxima, lowest, highest, bounds = state[0], state[1], state[2], state[3]
    # Two models are close if the variance of their difference is below this share of the sum of
    # their own. It drifts to where trying them takes as long as the scans that the bound lets in.
    close, floor = 0.8, 0.0
    for k in range(n_models):
        newest, n_near = by_model[k], 0
        for j in range(k):
            high, low = max(order[k], order[j]), min(order[k], order[j])
            variance = variances[high * (high - 1) // 2 + low]
            inverse[j] = 1 / variance if variance > 0 else 0.0
            near[n_near] = j
            n_near += variance < close * (own[k] + own[j])
        # Four at a time, the last repeated as needed: this loop waits on memory.
        for first in range(0, n_near, 4):
            p, q = near[first], near[min(first + 1, n_near - 1)]
            r, s = near[min(first + 2, n_near - 1)], near[min(first + 3, n_near - 1)]
            zp, zq, zr, zs = by_model[p], by_model[q], by_model[r], by_model[s]
            wp, wq, wr, ws = inverse[p], inverse[q], inverse[r], inverse[s]
            for b in range(n_resamples):
                z = newest[b]
                one = max(_square(z - zp[b]) * wp, _square(z - zq[b]) * wq)
                two = max(_square(z - zr[b]) * wr, _square(z - zs[b]) * ws)
                maxima[b] = max(maxima[b], max(one, two))
        work = n_near * n_resamples // 2

        # A maximum below this step's threshold reaches no later one either, so it need not be
        # exact, provided that the tail lies above it too.
        threshold = thresholds[k]
        if _count_from(maxima, threshold) >= tail:
            floor = threshold
        precision, slack = 1 / own[k], (1 + 1e-12) / close
        for b in range(n_resamples):
            u = newest[b] * abs(newest[b]) * precision
            lowest[b], highest[b] = min(lowest[b], u), max(highest[b], u)
            bounds[b] = max(u - lowest[b], highest[b] - u, highest[b], -lowest[b]) * slack
        for b in range(n_resamples):
            if bounds[b] > maxima[b] and bounds[b] >= floor:
                # Counting vectorises; a running maximum does not.
                row, draw, top, above = draws[b], newest[b], maxima[b], 0
                for j in range(k):
                    above += _square(draw - row[j]) * inverse[j] > top
                for j in range(k if above else 0):
                    top = max(top, _square(draw - row[j]) * inverse[j])
                maxima[b], work = top, work - k
        close *= 0.99 if work > 0 else 1.01 if work < 0 else 1.0
        counts[k] = _count_from(maxima, threshold)


@njit(cache=True, nogil=True, inline="always")
def _count_from(values: Floats, least: float) -> int:
    count = 0
    for index in range(len(values)):
        count += values[index] >= least
    return count


@njit(cache=True, nogil=True, inline="always")
def _square(value: float) -> float:
    return value * value
