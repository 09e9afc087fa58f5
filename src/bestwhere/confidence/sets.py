"""Confidence sets from an array of losses, or from their sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bestwhere.arrays import Floats, Name, Seed
from bestwhere.confidence.calibrated import calibrated_noise
from bestwhere.confidence.copies import originals
from bestwhere.confidence.design import Design
from bestwhere.confidence.elimination import Elimination, Reference, eliminate
from bestwhere.confidence.noise import Noise
from bestwhere.confidence.references import Resamples, Rotations
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.sums import MOST_UNITS, LossSums, UnitSums, sum_losses
from bestwhere.errors import listing

STATISTICS = ("range", "max")
BLOCK_SCHEMES = ("stationary", "circular", "moving")
RESAMPLINGS = ("auto", "iid", *BLOCK_SCHEMES)
_ROUNDING = 16 * np.finfo(np.float64).eps


def default_resamples(alpha: float) -> int:
    """Enough that about 25 or more lie past the critical value."""
    return min(max(1000, math.ceil(25 / alpha)), 100_000)


def set_from_losses(
    losses: Floats,
    names: Sequence[Name],
    design: Design,
    *,
    alpha: float,
    statistic: str = "range",
    resampling: str = "auto",
    block_size: int | None = None,
    n_resamples: int | None = None,
    rng: Seed = 0,
    higher_is_better: bool = False,
) -> ConfidenceSet:
    """The confidence set of finite (rows, models) losses. Smaller is better.

    `higher_is_better` says that the losses are negated scores, to be reported with their own sign.
    """
    most_units = max(1, len(losses)) if resampling in BLOCK_SCHEMES else MOST_UNITS
    return set_from_sums(
        sum_losses(losses, design, most_units),
        names,
        alpha=alpha,
        statistic=statistic,
        resampling=resampling,
        block_size=block_size,
        n_resamples=n_resamples,
        rng=rng,
        higher_is_better=higher_is_better,
    )


def set_from_sums(
    sums: LossSums,
    names: Sequence[Name],
    *,
    alpha: float,
    statistic: str = "range",
    resampling: str = "auto",
    block_size: int | None = None,
    n_resamples: int | None = None,
    rng: Seed = 0,
    higher_is_better: bool = False,
) -> ConfidenceSet:
    """`set_from_losses`, from sums. A block bootstrap resamples the units of the first table."""
    sums = sums.mapped(UnitSums.occupied)
    means = sums.tables[0].means() if sums.n else np.full(len(names), np.nan)
    ranked = np.argsort(means, kind="stable")
    means, names = means[ranked], [names[model] for model in ranked.tolist()]
    n_resamples = n_resamples or default_resamples(alpha)
    if resampling not in BLOCK_SCHEMES:
        block_size = None
    elif block_size is None:
        block_size = 1 if sums.in_time is None else math.isqrt(len(sums.in_time.weights))

    df, cautions = None, []
    if len(names) == 1 or (shortfall := sums.shortfall()):
        found = _undecided(len(names))
        if len(names) > 1:
            cautions.append(f"No model can be ruled out: {shortfall}.")
    else:
        residuals, size, tie, source = _residuals(sums, ranked)
        distinct = np.flatnonzero(source == np.arange(len(source)))
        reference: Reference | None
        if block_size is not None:
            noise, reference = _bootstrapped(residuals, resampling, block_size, n_resamples, rng)
        else:
            noise = calibrated_noise(residuals, serial=resampling == "auto")
            df = noise.factor.shape[1]
            exact = len(distinct) <= 2 or df <= 3
            reference = None if exact else Rotations(noise.factor, n_resamples, rng)
        gaps = (means - means[0]) / size
        found = eliminate(gaps[distinct], tie[distinct], noise, reference, statistic, alpha)
        found = _with_copies(found, source, gaps, tie)
        found = replace(found, gap_low=found.gap_low * size, gap_high=found.gap_high * size)

    def by_name(values: Floats) -> dict[Name, float]:
        return dict(zip(names, values.tolist(), strict=True))

    return ConfidenceSet(
        means=by_name(0.0 - means if higher_is_better else means),
        pvalues=by_name(found.pvalues),
        alpha=float(alpha),
        n=sums.n,
        statistics=by_name(found.statistics),
        gap_low=by_name(found.gap_low),
        gap_high=by_name(found.gap_high),
        elimination_order=tuple(names[model] for model in found.order[::-1].tolist()),
        higher_is_better=higher_is_better,
        statistic=statistic,
        resampling=resampling,
        n_resamples=n_resamples,
        block_size=block_size,
        degrees_of_freedom=df,
        cautions=tuple(cautions),
    )


def _undecided(count: int) -> Elimination:
    reach = np.append(0.0, np.full(count - 1, np.inf))
    return Elimination(np.ones(count), np.zeros(count), 0.0 - reach, reach, np.arange(count))


def _residuals(sums, ranked):
    table = sums.tables[0]
    magnitudes = (np.abs(table.totals).sum(axis=0) / table.weights.sum())[ranked]
    size = float(np.median(magnitudes)) or float(magnitudes.max()) or 1.0
    tie = _ROUNDING * magnitudes / size
    centred = sums.mapped(lambda t: UnitSums(t.totals[:, ranked], t.weights).centred(size))
    source = originals(np.vstack([t.totals for t in centred.tables]), tie)
    distinct = np.flatnonzero(source == np.arange(len(source)))
    first = centred.tables[0].totals
    spread = np.einsum("ij,ij->j", first, first)[distinct]
    typical = distinct[np.argsort(spread)[(len(distinct) - 1) // 2]]
    return (
        centred.mapped(
            lambda t: UnitSums(t.totals[:, distinct] - t.totals[:, [typical]], t.weights)
        ),
        size,
        tie,
        source,
    )


def _bootstrapped(residuals, scheme, block_size, n_resamples, rng):
    from bestwhere.confidence.bootstrap import resampled_errors

    table = residuals.tables[0]
    errors = resampled_errors(
        np.ascontiguousarray(table.totals),
        table.weights,
        scheme,
        block_size,
        n_resamples,
        np.random.default_rng(rng),
    )
    factor = np.divide(errors.T, math.sqrt(n_resamples), order="C")
    return Noise(factor, np.empty((len(factor), 0))), Resamples(errors)


def _with_copies(found, source, gaps, tie):
    if len(source) == len(found.order):
        return found
    slot = np.unique(source, return_inverse=True)[1]
    extra = gaps - gaps[source]
    worse = extra > tie + tie[source]
    step = np.argsort(found.order)[slot]
    return Elimination(
        np.where(worse, 0.0, found.pvalues[slot]),
        np.where(worse, np.inf, found.statistics[slot]),
        found.gap_low[slot] + extra,
        found.gap_high[slot] + extra,
        np.lexsort((step, worse)),
    )
