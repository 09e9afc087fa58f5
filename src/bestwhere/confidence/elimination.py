"""Test, remove the worst model, repeat (Hansen, Lunde and Nason 2011), on one set of resamples."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence import skew, student
from bestwhere.confidence.noise import TIE_TOLERANCE, Noise, pair_errors
from bestwhere.confidence.range_statistic import range_exceedances


class Reference(Protocol):
    """The distribution that observed statistics are held against."""

    def draws(self, order: Ints) -> Floats:
        """Resampled errors of the means, (resamples, models), with the models in this order."""

    def from_t(self, t: Floats) -> Floats:
        """Put t statistics on the scale of draws over standard errors."""

    def to_t(self, value: float) -> float:
        """The inverse of `from_t`."""


@dataclass(frozen=True, eq=False)
class Elimination:
    """One entry per model, in the order of the means given; but see `order`."""

    pvalues: Floats
    statistics: Floats
    # Limits for the gap to the first model.
    gap_low: Floats
    gap_high: Floats
    # The models from the last left to the first removed.
    order: Ints


def eliminate(
    means: Floats,
    tie: Floats,
    noise: Noise,
    reference: Reference | None,
    statistic: str,
    alpha: float,
) -> Elimination:
    """Eliminate among models whose `means` rise. Gaps within `tie[i] + tie[j]` are rounding.

    With no `reference`, each step takes Bonferroni's bound on Student's t, exact for two models.
    """
    errors = pair_errors(noise.factor, tie)
    if statistic == "range":
        worst = skew.worst_pair_statistics(means, errors, noise.shares, tie)
        order = np.argsort(worst, kind="stable")
        observed = worst[order]
    else:
        from bestwhere.confidence import max_statistic

        order, observed = max_statistic.max_order(means, errors, noise.shares, tie)

    if reference is None:
        steps, critical = _bonferroni(observed, noise.factor.shape[1], statistic, alpha)
    else:
        draws = reference.draws(order)
        thresholds = reference.from_t(observed) * (1 - TIE_TOLERANCE)
        counts, maxima = range_exceedances(draws, errors, order, thresholds)
        if statistic == "max":
            counts = max_statistic.max_exceedances(draws, errors, order, thresholds)
        steps = (counts + 1) / (len(draws) + 1)
        # A gap is past this limit just when the range statistic's first step would reject it.
        rank = len(draws) - max(1, math.floor(alpha * (len(draws) + 1)))
        critical = reference.to_t(float(np.partition(maxima, rank)[rank]))
    steps[np.isinf(observed)] = 0.0

    pvalues, statistics = np.empty_like(means), np.empty_like(means)
    pvalues[order] = np.maximum.accumulate(steps[::-1])[::-1]
    statistics[order] = observed
    models = np.arange(1, len(means))
    to_first = np.append(0.0, errors[models * (models - 1) // 2])
    bends = skew.bends_against_first(noise.shares, to_first)
    down, up = skew.stretch(critical, np.array([bends, -bends])) * to_first
    gaps = means - means[0]
    return Elimination(pvalues, statistics, gaps - down, gaps + up, order)


def _bonferroni(observed: Floats, df: int, statistic: str, alpha: float) -> tuple[Floats, float]:
    left = np.arange(1, len(observed) + 1)
    pairs = left * (left - 1) / 2
    tails = np.array([student.two_sided_tail(t, df) for t in observed.tolist()])
    steps = np.minimum(1.0, tails * (pairs if statistic == "range" else left / 2))
    steps[0] = 1.0
    return steps, student.critical_value(alpha / max(pairs[-1], 1.0), df)
