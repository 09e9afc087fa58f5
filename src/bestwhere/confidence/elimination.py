"""Test, remove the worst model, repeat (Hansen, Lunde and Nason 2011), on one set of resamples.

Models come in order of rising mean. Gaps within `tie[i] + tie[j]` are rounding, and count as zero.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.counted import resample
from bestwhere.confidence.max_statistic import max_exceedances, max_order
from bestwhere.confidence.pairs import Pairs, pairs_of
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
    # Of a typical gap's standard error; a block bootstrap has neither. See `Errors`.
    degrees_of_freedom: float | None = None
    inflation: float = 1.0


def by_bootstrap(
    means: Floats, tie: Floats, rows: Floats, counts: Floats | None, statistic: str, alpha: float
) -> Elimination:
    """The textbook procedure.

    The resampled means, less `means`, are `counts @ rows.T`; or `rows.T` itself with no `counts`.
    """
    if counts is None:
        pairs = pairs_of(rows, rows / rows.shape[1], means, tie)
    else:
        pairs = pairs_of(rows, rows @ (counts.T @ counts / len(counts)), means, tie)
    if statistic == "range":
        order = np.argsort(pairs.worst, kind="stable")
        observed = pairs.worst[order]
    else:
        order, observed = max_order(means, pairs.variances, tie)
    draws, spare = room_for(rows.shape[1] if counts is None else len(counts), len(means))
    if counts is None:
        draws.T[np.argsort(order)] = rows
    else:
        resample(counts, rows, order, draws)
    steps, critical = resampled_pvalues(draws, spare, pairs, order, observed, statistic, alpha)
    if critical is None:
        critical = -ndtri(bonferroni_tail(alpha, len(means)) / 2)
    margin = critical * pairs.errors_against_first()
    return conclude(order, steps, observed, np.array([margin, margin]))


def room_for(n_resamples: int, n_models: int) -> tuple[Floats, Floats]:
    """Empty draws, and the spare room that `resampled_pvalues` works in.

    They share one allocation, because a large one costs far fewer page faults.
    """
    size = n_resamples * n_models
    room = np.empty(size + size // 2 + n_resamples)
    return room[:size].reshape(n_resamples, n_models), room[size:]


def resampled_pvalues(
    draws: Floats,
    spare: Floats,
    pairs: Pairs,
    order: Ints,
    observed: Floats,
    statistic: str,
    alpha: float,
) -> tuple[Floats, float | None]:
    """The p-value of each step, and from the range statistic a critical value for all pairs.

    The columns of `draws`, and `observed`, follow `order`.
    """
    thresholds, critical = observed * (1 - TIE_TOLERANCE), None
    if statistic == "max":
        counts = max_exceedances(draws, pairs.variances, order, thresholds)
    else:
        tail = min(max(1, math.floor(alpha * (len(draws) + 1))), len(draws))
        counts, critical = range_exceedances(
            draws, spare, pairs.variances, pairs.own, order, thresholds, tail
        )
    return np.where(np.isinf(observed), 0.0, (counts + 1) / (len(draws) + 1)), critical


def bonferroni_tail(alpha: float, n_models: int) -> float:
    """The two-sided level for each pair that holds `alpha` for all, however they are related."""
    return alpha / max(math.comb(n_models, 2), 1)


def conclude(
    order: Ints, steps: Floats, observed: Floats, margins: Floats, *typical: float
) -> Elimination:
    """A model's p-value is the largest of any step up to the one that removes it."""
    pvalues, statistics = np.empty(len(order)), np.empty(len(order))
    pvalues[order] = np.maximum.accumulate(steps[::-1])[::-1]
    statistics[order] = observed
    return Elimination(pvalues, statistics, margins, order, *typical)
