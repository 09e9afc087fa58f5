"""Confidence sets from an array of losses, or from their sums."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Ints, Name, Seed
from bestwhere.confidence.bootstrap import BlockBootstrap
from bestwhere.confidence.calibrated import directions_of
from bestwhere.confidence.cautions import copies, textbook, thin_evidence
from bestwhere.confidence.design import Design
from bestwhere.confidence.elimination import Elimination, by_bootstrap
from bestwhere.confidence.residuals import Residuals, residuals_of
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.rotation import by_rotation
from bestwhere.confidence.sums import MOST_UNITS, LossSums, UnitSums, sum_losses
from bestwhere.errors import InputError

STATISTICS = ("range", "max")
BLOCK_SCHEMES = ("stationary", "circular", "moving")
RESAMPLINGS = ("auto", "iid", *BLOCK_SCHEMES)


def default_resamples(alpha: float) -> int:
    """Enough that about 25 or more lie past the critical value."""
    return min(max(1000, math.ceil(25 / alpha)), 100_000)


def set_from_losses(
    losses: Floats, names: Sequence[Name], design: Design, **options: Any
) -> ConfidenceSet:
    """The confidence set of finite (rows, models) losses, with the options of `set_from_sums`."""
    # A block bootstrap resamples every row or period.
    most_units = max(1, len(losses)) if options.get("resampling") in BLOCK_SCHEMES else MOST_UNITS
    return set_from_sums(sum_losses(losses, design, most_units), names, **options)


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
    """The confidence set from sums of losses. Smaller is always better.

    `higher_is_better` says that the losses are negated scores, to be reported with their own sign.
    A block bootstrap resamples the units of the first table.
    """
    sums = sums.mapped(UnitSums.occupied)
    means = sums.tables[0].means() if sums.n else np.full(len(names), np.nan)
    if sums.n and not np.isfinite(means).all():
        raise InputError(
            f"The losses of model {names[int(np.isfinite(means).argmin())]!r} are too large to "
            "add up. Rescale the losses or weights, or leave that model out."
        )
    ranked = np.argsort(means, kind="stable")
    names = [names[model] for model in ranked.tolist()]
    n_resamples = n_resamples or default_resamples(alpha)
    if resampling not in BLOCK_SCHEMES:
        block_size = None
    elif block_size is None:
        block_size = 1 if sums.in_time is None else math.isqrt(len(sums.in_time.weights))

    shortfall = sums.shortfall()
    if len(names) == 1 or shortfall:
        found = _undecided(len(names))
        cautions = [f"No model can be ruled out: {shortfall}."] if len(names) > 1 else []
    else:
        if block_size is None:
            residuals = residuals_of([table.shares(means) for table in sums.tables], means, ranked)
            directions = directions_of(sums, residuals.tables, serial=resampling == "auto")
            residuals = replace(residuals, tables=[])
            found = by_rotation(
                residuals.gaps, residuals.tie, directions, statistic, alpha, n_resamples, rng
            )
        else:
            bootstrap = BlockBootstrap(resampling, block_size, n_resamples, rng)
            residuals, counts = _resampled(bootstrap, sums.tables[0], means, ranked)
            found = by_bootstrap(
                residuals.gaps, residuals.tie, residuals.tables[0], counts, statistic, alpha
            )
        found = residuals.restore(found, min(len(table.weights) for table in sums.tables))
        cautions = copies(residuals, names)
        if block_size is not None:
            cautions.append(textbook(resampling))
        elif np.count_nonzero(found.pvalues > alpha) > 1:
            cautions += thin_evidence(sums, found)

    def by_name(values: Floats) -> dict[Name, float]:
        return dict(zip(names, values.tolist(), strict=True))

    means = means[ranked]
    gaps = means - means[0] if sums.n else np.zeros(len(names))
    return ConfidenceSet(
        means=by_name(0.0 - means if higher_is_better else means),
        pvalues=by_name(found.pvalues),
        alpha=float(alpha),
        n=sums.n,
        statistics=by_name(found.statistics),
        gap_low=by_name(gaps - found.margins[0]),
        gap_high=by_name(gaps + found.margins[1]),
        elimination_order=tuple(names[model] for model in found.order[::-1].tolist()),
        higher_is_better=higher_is_better,
        statistic=statistic,
        resampling=resampling,
        n_resamples=n_resamples,
        block_size=block_size,
        degrees_of_freedom=found.degrees_of_freedom,
        cautions=tuple(cautions),
    )


def _resampled(
    bootstrap: BlockBootstrap, units: UnitSums, means: Floats, ranked: Ints
) -> tuple[Residuals, Floats | None]:
    """The resamples, as `by_bootstrap` takes them. Both forms hold the same ones."""
    if len(units.weights) < min(len(means), bootstrap.n_resamples):
        # With few units, their shares are a smaller account of each model than its resamples.
        return residuals_of([units.shares(means)], means, ranked), bootstrap.counts(units.weights)
    errors = bootstrap.errors(units.totals, units.weights, means)
    return residuals_of([errors], means, ranked), None


def _undecided(count: int) -> Elimination:
    margins = np.full((2, count), np.inf)
    margins[:, 0] = 0.0
    return Elimination(np.ones(count), np.zeros(count), margins, np.arange(count))
