"""An allowance for skewed losses.

A sample that happens to miss a model's rare large losses flatters its mean and understates its
variance at once, so t is too often large in its favour. Hall's (1992) transformation undoes that:

    g(t) = t − a t² + a² t³ / 3,    a = −(skewness of the mean) / 3.

Here it only ever shrinks t, and `a` is enlarged, since those same samples understate skewness too.
"""

import numpy as np

from bestwhere.arrays import Floats

_MARGIN = 1.0
_DOUBT = 1.75
_LARGEST_BEND = 9.4
_MOST_BENT = 0.6


def bends(shares: Floats, variances: Floats) -> Floats:
    """Hall's `a` for each row of `shares`, the units' contributions to the error of a mean.

    Dependence leaves fewer independent units, in the ratio of Σ shares² to the mean's variance.
    """
    squared = np.square(shares)
    squares = squared.sum(axis=1) + 1e-200
    cubed = np.multiply(squared, shares / squares[:, None] ** 1.5, out=squared)
    skewness = cubed.sum(axis=1)
    # The part of its standard error that is due to heavy tails: normal ones have E z⁶ = 15.
    doubt = np.sqrt(np.maximum(np.einsum("ij,ij->i", cubed, cubed) - 15 / shares.shape[1] ** 2, 0))
    scale = _MARGIN / 3 * np.sqrt(np.maximum(1, variances / squares))
    return np.minimum(scale * (_DOUBT * doubt + np.array([-skewness, skewness])), _LARGEST_BEND)


def shrink(t: Floats, a: Floats) -> Floats:
    """min(t, g(t)), for t ≥ 0."""
    bent = np.minimum(np.maximum(a, 0) * t, _MOST_BENT)
    return t * (1 - bent + bent * bent / 3)


def stretch(t: Floats, a: Floats) -> Floats:
    """The inverse of `shrink`."""
    root = np.cbrt(1 - 3 * np.maximum(a, 0) * t)
    most = 1 / (1 - _MOST_BENT + _MOST_BENT**2 / 3)
    return t * np.where(root > 1 - _MOST_BENT, 3 / (1 + root + root * root), most)
