"""Test, remove the worst model, repeat (Hansen, Lunde and Nason 2011), on one set of resamples.

Models come in order of rising mean. Gaps within `tie[i] + tie[j]` are rounding, and count as zero.
"""

import math
from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.max_statistic import max_exceedances, max_order
from bestwhere.confidence.pairs import pair_errors
from bestwhere.confidence.range_statistic import range_exceedances

# A resample this close to the observed statistic, relatively, counts as reaching it.
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Elimination:
    """Arrays of one entry per model, and the order in which the models left."""

    pvalues: Floats
    statistics: Floats
    # How far each model's interval reaches below and above its gap to the first: (2, models).
    margins: Floats
    # The models from the last left to the first removed.
    order: Ints
    degrees_of_freedom: int | None = None


def by_bootstrap(
    means: Floats, tie: Floats, draws: Floats, statistic: str, alpha: float
) -> Elimination:
    """The textbook procedure. `draws` are resampled means less `means`: (resamples, models)."""
    factor = np.divide(draws.T, math.sqrt(len(draws)), order="C")
    errors, worst, _ = pair_errors(factor, means, tie)
    del factor
    if statistic == "range":
        order = np.argsort(worst, kind="stable")
        observed = worst[order]
    else:
        order, observed = max_order(means, errors, tie)
    draws = draws.take(order, axis=1)
    steps, critical = resampled_pvalues(draws, errors, order, observed, statistic, alpha)
    later = np.arange(1, len(means))
    margin = critical * np.append(0.0, errors[later * (later - 1) // 2])
    return conclude(order, steps, observed, np.array([margin, margin]))


def resampled_pvalues(
    draws: Floats, errors: Floats, order: Ints, observed: Floats, statistic: str, alpha: float
) -> tuple[Floats, float]:
    """The p-value of each step, and the critical value for all pairs at once.

    Columns of `draws`, and `observed`, follow `order`.
    """
    thresholds = observed * (1 - TIE_TOLERANCE)
    counts, maxima = range_exceedances(draws, errors, order, thresholds)
    if statistic == "max":
        counts = max_exceedances(draws, errors, order, thresholds)
    rank = len(draws) - max(1, math.floor(alpha * (len(draws) + 1)))
    steps = np.where(np.isinf(observed), 0.0, (counts + 1) / (len(draws) + 1))
    return steps, float(np.partition(maxima, rank)[rank])


def conclude(
    order: Ints, steps: Floats, observed: Floats, margins: Floats, degrees: int | None = None
) -> Elimination:
    """A model's p-value is the largest of any step up to the one that removes it."""
    pvalues, statistics = np.empty(len(order)), np.empty(len(order))
    pvalues[order] = np.maximum.accumulate(steps[::-1])[::-1]
    statistics[order] = observed
    return Elimination(pvalues, statistics, margins, order, degrees)
