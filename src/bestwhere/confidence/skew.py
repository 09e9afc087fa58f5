"""Each model's worst pairwise t statistic, with an allowance for skewed losses.

A sample that happens to miss a model's rare large losses flatters its mean and understates its
variance at once, so t is too often large in its favour. Hall's (1992) transformation undoes that:

    g(t) = t − a t² + a² t³ / 3,    a = skewness of the mean / 3.

Here it only ever shrinks t, and `a` is enlarged, since those same samples understate skewness too.
"""

import math

import numpy as np
from numba import njit

from bestwhere.arrays import Floats

_SKEW_MARGIN = 2.0
_LARGEST_BEND = 0.4


@njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
def bend(first: Floats, second: Floats, error: float) -> float:
    """Hall's `a` for mean(first) − mean(second); positive when `second` has the long upper tail.

    The arrays hold each unit's share in the error of a mean; `error` is the standard error of the
    difference. Dependence leaves fewer independent units, in the ratio error² / Σ shares².
    """
    squares = cubes = 0.0
    for unit in range(len(first)):
        share = second[unit] - first[unit]
        squares += share * share
        cubes += share * share * share
    if squares < 1e-200:
        return 0.0
    a = _SKEW_MARGIN / 3 * cubes / squares * math.sqrt(max(squares, error * error)) / squares
    return min(max(a, -_LARGEST_BEND), _LARGEST_BEND)


@njit(cache=True, nogil=True, error_model="numpy")
def shrink(t: float, a: float) -> float:
    """g(t), for t ≥ 0."""
    if a <= 0 or t > 1e100:
        return t
    return min(t, t * (1 - a * t + a * a * t * t / 3))


def stretch(critical: float, a: Floats) -> Floats:
    """The t that `shrink` takes to `critical`."""
    a = np.maximum(a, 1e-9)
    return np.maximum(critical, (1 + np.cbrt(3 * a * critical - 1)) / a)


@njit(cache=True, nogil=True, error_model="numpy")
def worst_pair_statistics(means: Floats, errors: Floats, shares: Floats, tie: Floats) -> Floats:
    """max_j g(t_ij) for each model i. Means rise; `errors` is packed as in `noise.pair_errors`."""
    worst = np.zeros(len(means))
    plain = np.zeros(len(means))
    for i in range(1, len(means)):
        row = errors[i * (i - 1) // 2 :]
        top = 0
        for j in range(i):
            gap = means[i] - means[j]
            plain[j] = gap / row[j] if gap > tie[i] + tie[j] else 0.0
            if plain[j] > plain[top]:
                top = j
        # g(t) ≤ t, so after the largest t few pairs need their skewness.
        for step in range(i + 1):
            j = step - 1 if step else top
            if plain[j] > worst[i]:
                a = bend(shares[i], shares[j], row[j])
                worst[i] = max(worst[i], shrink(plain[j], a))
    return worst


@njit(cache=True, nogil=True, error_model="numpy")
def bends_against_first(shares: Floats, errors: Floats) -> Floats:
    bends = np.zeros(len(errors))
    for i in range(1, len(errors)):
        bends[i] = bend(shares[i], shares[0], errors[i])
    return bends
