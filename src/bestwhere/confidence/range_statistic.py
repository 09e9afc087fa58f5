"""Resampled values of the range statistic, max |t_ij|, for every step of the elimination.

Standard errors obey the triangle inequality, so the model that shows i at its worst is never
removed before i: the order is one sort by max_j t_ij. Adding the models back, last removed first,
then gives each step's resampled maxima from the next step's, in O(resamples × models²) at worst.

A resample is scanned only if a bound says that the new model k may raise its maximum. With u the
draws z in units of their own standard errors σ, Cauchy–Schwarz gives

    (z_k − z_j)² ≤ (u_k² + u_j²)(σ_k² + σ_j²),

and the smaller u counts only if the signs differ, so the extremes of u so far bound all j at once.
That is loose for the models close to k. They are bounded one by one, in single precision.
"""

import numpy as np
from numpy.typing import NDArray

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit

# Variances within this factor of one keep every term in the range of single precision.
_SINGLE_RANGE = 1e50


def range_exceedances(
    draws: Floats,
    spare: Floats,
    variances: Floats,
    own: Floats,
    order: Ints,
    thresholds: Floats,
    tail: int,
) -> tuple[Ints, float]:
    """Count the resamples whose statistic over `order[: k + 1]` reaches `thresholds[k]`.

    `draws[b, k]` is the resampled error in the mean of model `order[k]`; `variances` and `own` are
    as in `Pairs`. Thresholds must rise. Also returns the `tail`-th largest of the resampled
    statistics over all the models. `spare` has room for (models + 1) × resamples of float32.
    """
    counts, state = np.zeros(len(order), np.int64), np.zeros((4, len(draws)))
    # One row per model, and a spare one to work in.
    rough = spare.view(np.float32)[: draws.size + len(draws)].reshape(-1, len(draws))
    own, inverse = np.maximum(own[order], 1e-300), np.empty(len(order))
    near = np.empty(len(order), np.int64)
    _add_back(
        draws, rough, variances, own, order, thresholds**2, tail, counts, state, inverse, near
    )
    return counts, float(np.sqrt(np.partition(state[0], -tail)[-tail]))


@njit(cache=True, nogil=True, error_model="numpy")
def _add_back(
    draws: Floats,
    rough: NDArray[np.float32],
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
    # their own. It drifts to where bounding them takes as long as the scans that are let in.
    close, floor = 0.8, 0.0
    for k in range(n_models):
        n_near = 0
        for j in range(k):
            high, low = max(order[k], order[j]), min(order[k], order[j])
            variance = variances[high * (high - 1) // 2 + low]
            inverse[j] = 1 / variance if variance > 0 else 0.0
            near[n_near] = j
            n_near += variance < close * (own[k] + own[j])
        for b in range(n_resamples):
            rough[k, b] = draws[b, k]
        steepest = _bound_near(rough, k, near, n_near, inverse)

        newest, reach, precision, slack = rough[k], rough[n_models], 1 / own[k], 1.001 / close
        if steepest < _SINGLE_RANGE and 1 / _SINGLE_RANGE < precision < _SINGLE_RANGE:
            for b in range(n_resamples):
                z, t = np.float64(newest[b]), np.float64(reach[b])
                u = z * abs(z) * precision
                lowest[b], highest[b] = min(lowest[b], u), max(highest[b], u)
                far = max(max(u - lowest[b], highest[b] - u), max(highest[b], -lowest[b]))
                # Rounding moves a difference by up to 2⁻²³ (|z| + |difference|).
                bounds[b] = max(far * slack, 1.002 * t * t + 2e-11 * z * z * steepest)
        else:
            for b in range(n_resamples):
                u = draws[b, k] * abs(draws[b, k]) * precision
                lowest[b], highest[b], bounds[b] = min(lowest[b], u), max(highest[b], u), np.inf

        # A maximum below this step's threshold reaches no later one either, so it need not be
        # exact, provided that the tail lies above it too.
        if _count_from(maxima, thresholds[k]) >= tail:
            floor = thresholds[k]
        work = n_near * n_resamples // 4
        for b in range(n_resamples):
            if bounds[b] >= max(maxima[b], floor):
                maxima[b], work = _scan(draws[b], k, inverse, maxima[b]), work - k
        if work:
            close = min(close * (0.99 if work > 0 else 1.01), 0.95)
        counts[k] = _count_from(maxima, thresholds[k])


@njit(cache=True, nogil=True, inline="always")
def _bound_near(
    rough: NDArray[np.float32], k: int, near: Ints, n_near: int, inverse: Floats
) -> float:
    """Put max |t_kj| over the `near` j in the spare row, and return their largest `inverse`."""
    newest, reach, steepest = rough[k], rough[len(rough) - 1], 0.0
    for b in range(len(reach)):
        reach[b] = 0
    # Four at a time, the last repeated as needed: this loop waits on memory.
    for first in range(0, n_near, 4):
        p, q = near[first], near[min(first + 1, n_near - 1)]
        r, s = near[min(first + 2, n_near - 1)], near[min(first + 3, n_near - 1)]
        zp, zq, zr, zs = rough[p], rough[q], rough[r], rough[s]
        wp, wq = np.float32(np.sqrt(inverse[p])), np.float32(np.sqrt(inverse[q]))
        wr, ws = np.float32(np.sqrt(inverse[r])), np.float32(np.sqrt(inverse[s]))
        steepest = max(steepest, max(max(inverse[p], inverse[q]), max(inverse[r], inverse[s])))
        for b in range(len(reach)):
            z = newest[b]
            one = max(abs(z - zp[b]) * wp, abs(z - zq[b]) * wq)
            two = max(abs(z - zr[b]) * wr, abs(z - zs[b]) * ws)
            reach[b] = max(reach[b], max(one, two))
    return steepest


@njit(cache=True, nogil=True, inline="always")
def _scan(row: Floats, k: int, inverse: Floats, top: float) -> np.float64:
    """The larger of `top` and max_j t_kj²."""
    # Floats that are not negative sort as their bits do, and only a maximum of integers vectorises.
    draw, bits = row[k], np.float64(top).view(np.int64)
    for j in range(k):
        bits = max(bits, np.float64((draw - row[j]) * (draw - row[j]) * inverse[j]).view(np.int64))
    return np.int64(bits).view(np.float64)


@njit(cache=True, nogil=True, inline="always")
def _count_from(values: Floats, least: float) -> int:
    count = 0
    for index in range(len(values)):
        count += values[index] >= least
    return count
