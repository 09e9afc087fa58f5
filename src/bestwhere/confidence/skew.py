"""An allowance for skewed losses.

A sample that happens to miss a model's rare large losses flatters its mean and understates its
variance at once, so t is too often large in its favour. Hall's (1992) transformation undoes that:

    g(t) = t · (1 − a t + (a t)² / 3),    a = −(skewness of the mean) / 3.

Those same samples understate the skewness too, so `a` is taken at an upper confidence limit. The
allowance only ever shrinks t, and by no more than about half.
"""

import numpy as np

from bestwhere.arrays import Floats

_STANDARD_ERRORS = 1.75
# The largest a·t. Beyond it the cubic flattens, and no gap would be large enough.
_MOST_BENT = 0.6
_LEAST_KEPT = 1 - _MOST_BENT + _MOST_BENT**2 / 3


def bends(shares: Floats, squares: Floats, inflation: Floats) -> Floats:
    """Hall's `a` for each row's mean, and for its negative: (2, rows).

    `shares` are the units' contributions to the error of a mean. Its variance is `inflation` times
    `squares`, their sum of squares.
    """
    cubes = shares * (squares**-0.5)[:, None]
    cubes *= cubes * cubes
    skewness = cubes.sum(axis=1)
    # The part of its standard error that heavy tails cause: normal ones have E z⁶ = 15.
    doubt = np.sqrt(np.maximum(np.vecdot(cubes, cubes) - 15 / shares.shape[1] ** 2, 0))
    # Dependence leaves fewer independent units.
    scale = np.sqrt(np.maximum(1, inflation)) / 3
    return scale * (_STANDARD_ERRORS * doubt + np.array([-skewness, skewness]))


def shrink(t: Floats, a: Floats) -> Floats:
    """g(t), for t ≥ 0."""
    bent = np.minimum(np.maximum(a, 0) * t, _MOST_BENT)
    return t * (1 - bent + bent * bent / 3)


def stretch(t: Floats, a: Floats) -> Floats:
    """The inverse of `shrink`."""
    root = np.maximum(np.cbrt(1 - 3 * np.maximum(a, 0) * t), 0)
    return t / np.maximum((1 + root + root * root) / 3, _LEAST_KEPT)
