"""Special functions in log space, where SciPy's own underflow or cancel."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

LOG_HALF = float(np.log(0.5))
LOG_ROOT_2PI = float(np.log(2 * np.pi) / 2)
# Probabilities below this are about to underflow.
TINY = 1e-280


def log1mexp(a: Any) -> Any:
    """log(1 − eᵃ) for a ≤ 0."""
    return np.where(a > LOG_HALF, np.log(-np.expm1(a)), np.log1p(-np.exp(a)))


def softplus(z: Any) -> Any:
    """log(1 + eᶻ), four to eight times as fast as SciPy's `softplus` and `log_expit`."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def log_total(terms: Any) -> Any:
    """log Σ exp over the last axis, which is kept. SciPy's `logsumexp` takes four times as long."""
    top = np.nan_to_num(terms.max(axis=-1, keepdims=True), neginf=0.0)
    return top + np.log(np.exp(terms - top).sum(axis=-1, keepdims=True))


def stirling_error(a: Any) -> Any:
    """log Γ(a) − [(a − ½) log a − a + ½ log 2π]."""
    r = 1 / (a * a)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / a
    return np.where(a > 20, series, special.gammaln(a) - (a - 0.5) * np.log(a) + a - LOG_ROOT_2PI)


def log_rising(a: Any, k: Any) -> Any:
    """log[Γ(a + k) / (Γ(a) aᵏ)], which tends to 0 as a grows."""
    return (a + k - 0.5) * np.log1p(k / a) - k + stirling_error(a + k) - stirling_error(a)


def log_gamma_kernel(a: Any, z: Any) -> Any:
    """log[zᵃ e⁻ᶻ / Γ(a)], written about the mean so that a huge shape loses no digits."""
    ratio = z / a
    return a * (np.log(ratio) - (ratio - 1)) + (np.log(a) / 2 - LOG_ROOT_2PI - stirling_error(a))


def log_tail(
    tail: Callable[..., Any], other: Callable[..., Any], deep: Callable[..., Any], *arguments: Any
) -> Any:
    """log of `tail`: from the `other` tail near 1, and from the expansion `deep` near 0."""
    p = np.asarray(tail(*arguments))
    result = np.asarray(np.log(p))
    for where, formula in ((p > 0.99, lambda *a: np.log1p(-other(*a))), (p < TINY, deep)):
        if where.any():
            exact = formula(*(np.broadcast_to(value, p.shape)[where] for value in arguments))
            result[where] = np.where(np.isnan(exact), -np.inf, exact)
    return result


def log_lower_gamma(a: Any, z: Any) -> Any:
    def deep(a: Any, z: Any) -> Any:
        return log_gamma_kernel(a, z) + np.log(special.hyp1f1(1, a + 1, z) / a)

    return log_tail(special.gammainc, special.gammaincc, deep, a, z)


def log_upper_gamma(a: Any, z: Any) -> Any:
    def deep(a: Any, z: Any) -> Any:
        # Legendre's continued fraction, which converges in a few terms this far out.
        rest = 0.0
        for k in range(12, 0, -1):
            rest = k * (k - a) / (z + 2 * k + 1 - a - rest)
        return log_gamma_kernel(a, z) - np.log(z + 1 - a - rest)

    return log_tail(special.gammaincc, special.gammainc, deep, a, z)


def _deep_beta(a: Any, b: Any, z: Any, rest: Any) -> Any:
    # The continued fraction of DLMF 8.17.22, with rest = 1 − z.
    fraction = 1.0
    for m in range(8, 0, -1):
        fraction = 1 + m * (b - m) * z / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        odd = (a + m - 1) * (a + b + m - 1) * z / ((a + 2 * m - 2) * (a + 2 * m - 1))
        fraction = 1 - odd / fraction
    return a * np.log(z) + b * np.log(rest) - special.betaln(a, b) - np.log(a * fraction)


def log_lower_beta(a: Any, b: Any, z: Any) -> Any:
    return log_tail(
        special.betainc, special.betaincc, lambda a, b, z: _deep_beta(a, b, z, 1 - z), a, b, z
    )


def log_upper_beta(a: Any, b: Any, z: Any) -> Any:
    return log_tail(
        special.betaincc, special.betainc, lambda a, b, z: _deep_beta(b, a, 1 - z, z), a, b, z
    )


def first_true(holds: Callable[[Any], Any], low: Any, high: Any, whole: bool = False) -> Any:
    """The least x in [low, high] at which a condition that stays true from there on holds.

    Bisects the floats in their own order, so 64 steps reach any scale exactly. SciPy's root
    finders need a finite bracket and a continuous function.
    """
    lowest = np.iinfo(np.int64).min

    def mirrored(bits: Any) -> Any:
        return np.where(bits < 0, lowest - bits, bits)

    def value(rank: Any) -> Any:
        return rank.astype(float) if whole else mirrored(rank).view(float)

    if whole:
        below, above = (np.clip(end, -(2.0**61), 2.0**61).astype(np.int64) for end in (low, high))
    else:
        ends = (np.clip(end, -1e300, 1e300) for end in (low, high))
        below, above = (mirrored(np.asarray(end, float).view(np.int64)) for end in ends)
    below = below - 1
    while np.any(below + 1 < above):
        middle = (below >> 1) + (above >> 1) + ((below | above) & 1)
        if whole:
            # Counts are seldom large, so the steps start short and double.
            middle = np.minimum(middle, below + np.abs(below) + 16)
        reached = holds(value(middle)) | (middle == above)
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    return value(np.asarray(above))
