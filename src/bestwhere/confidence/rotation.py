"""Elimination with calibrated standard errors, held against random rotations.

Each comparison gets its own t test. What is left is to allow for making many, correlated as they
are. If the ν columns of a factor F are independent normal vectors, any rotation of them is equally
likely, and along a random direction u the cosines

    r_ij = u'(F_i − F_j) / ‖F_i − F_j‖,    r² ~ Beta(½, (ν − 1)/2),

vary together as t statistics with separate standard errors do. Their p-values are the reference for
the observed ones.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betaincc, betainccinv

from bestwhere.arrays import Floats, Ints, Seed
from bestwhere.confidence.calibrated import (
    SMALLEST_TAIL,
    Direction,
    Errors,
    common_factor,
    errors_of,
    errors_of_pairs,
)
from bestwhere.confidence.elimination import (
    Elimination,
    bonferroni_tail,
    conclude,
    resampled_pvalues,
    room_for,
)
from bestwhere.confidence.max_statistic import max_order
from bestwhere.confidence.pairs import pairs_of

# In fewer dimensions, unrelated pairs look alike and the rotations undercount the comparisons.
_FEWEST_DIMENSIONS = 5


def by_rotation(
    means: Floats,
    tie: Floats,
    directions: list[Direction],
    statistic: str,
    alpha: float,
    n_resamples: int,
    rng: Seed,
) -> Elimination:
    """`directions` is emptied once used, so that the draws can have its memory."""
    count = len(means)
    factor = common_factor(directions)
    pairs = pairs_of(factor, factor, means, tie)
    if statistic == "range":
        to_first, observed, tails = _against_rivals(means, tie, directions, pairs.rivals)
        order = np.argsort(-tails, kind="stable")
        observed, tails = observed[order], tails[order]
    else:
        order, plain = max_order(means, pairs.variances, tie)
        to_first = errors_of_pairs(directions, np.arange(count), np.zeros(count, np.int64))
        observed, tails = _against_average(means, directions, order, plain > 0)
    directions.clear()

    dimensions, tail = factor.shape[1], bonferroni_tail(alpha, count)
    if count <= 2 or dimensions < _FEWEST_DIMENSIONS:
        # Bonferroni's bound, which is exact for two models.
        left = np.arange(1, count + 1)
        tests = left * (left - 1) / 2 if statistic == "range" else left / 2
        steps = np.minimum(1, tails * np.maximum(tests, 1))
    else:
        # Sets for thousands of small groups would spend most of their time redrawing directions.
        repeatable = isinstance(rng, int) and dimensions * n_resamples <= 1 << 17
        draw = _remembered_directions if repeatable else _random_directions
        draws, spare = room_for(n_resamples, count)
        np.matmul(draw(dimensions, n_resamples, rng), factor[order].T, out=draws)
        shape = (0.5, (dimensions - 1) / 2)
        cosines = np.sqrt(betainccinv(*shape, np.maximum(tails, SMALLEST_TAIL)))
        steps, critical = resampled_pvalues(draws, spare, pairs, order, cosines, statistic, alpha)
        if critical is not None:
            tail = float(betaincc(*shape, min(critical**2, 1.0)))
    margins = to_first.margins(tail)[:, :count]
    margins[:, 0] = 0.0
    if count == 1:
        return conclude(order, steps, observed, margins)
    evidence = np.array([to_first.degrees.min(axis=0), to_first.inflation[0]])
    degrees, inflation = np.sort(evidence[:, 1:count])[:, (count - 2) // 2].tolist()
    return conclude(order, steps, observed, margins, round(degrees, 1), inflation)


def _against_rivals(
    means: Floats, tie: Floats, directions: list[Direction], rivals: Ints
) -> tuple[Errors, Floats, Floats]:
    """Each model's strongest t and its tail, against the two best models and its own `rivals`.

    Trying only these errs towards keeping a model. The errors start with those against the best.
    """
    count = len(means)
    models = np.arange(count)
    others = np.array([np.zeros_like(rivals), np.minimum(models, 1), rivals])
    errors = errors_of_pairs(directions, np.concatenate([models] * 3), others.ravel())
    gaps = means - means[others]
    t = errors.statistics(np.where(gaps > tie + tie[others], gaps, 0.0).ravel())
    tails = errors.tails(t)
    strongest = tails.reshape(3, count).argmin(axis=0) * count + models
    return errors, t[strongest], tails[strongest]


def _against_average(
    means: Floats, directions: list[Direction], order: Ints, behind: Floats
) -> tuple[Floats, Floats]:
    """t and its tail for each model in `order`, against the average of it and those before it."""
    left = np.arange(1, len(order) + 1)[:, None]

    def contrast(rows: Floats) -> Floats:
        ordered = rows[order]
        # In strips, to spare a second copy of the whole.
        for start in range(0, rows.shape[1], 128):
            strip = ordered[:, start : start + 128]
            strip -= np.cumsum(strip, axis=0) / left
        return ordered

    errors = errors_of(directions, contrast)
    t = errors.statistics(np.where(behind, np.abs(contrast(means[:, None])[:, 0]), 0.0))
    return t, errors.tails(t)


def _random_directions(dimensions: int, count: int, rng: Seed) -> Floats:
    normals = np.random.default_rng(rng).standard_normal((count, dimensions))
    return normals / np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, None]


_remembered_directions = lru_cache(maxsize=64)(_random_directions)
