"""`confidence_set`: the public front of `bestwhere.confidence`."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bestwhere.arrays import Bools, Floats, Name, Seed
from bestwhere.confidence.design import Design
from bestwhere.confidence.result import ConfidenceSet
from bestwhere.confidence.sets import (
    BLOCK_SCHEMES,
    RESAMPLINGS,
    STATISTICS,
    default_resamples,
    set_from_losses,
)
from bestwhere.errors import (
    InputError,
    check_alpha,
    check_choice,
    check_flag,
    check_seed,
    listing,
    suggests_options,
)
from bestwhere.limits import check_limit
from bestwhere.tables.columns import read_design, read_matrix
from bestwhere.tables.frames import Table


@suggests_options
def confidence_set(
    losses: Any,
    *,
    alpha: float = 0.05,
    statistic: str = "range",
    resampling: str = "auto",
    block_size: int | None = None,
    n_resamples: int | None = None,
    weights: Any = None,
    time: Any = None,
    cluster: Any = None,
    higher_is_better: bool = False,
    missing: str = "error",
    rng: Seed = 0,
) -> ConfidenceSet:
    """Find the models that the data cannot rule out as best.

    The set is built to keep every truly best model with probability ``1 − alpha``. With two
    models this is a two-sided Diebold–Mariano test, and the result names the better one.

    Parameters
    ----------
    losses : table or array of shape (n_observations, n_models)
        One row per observation and one column per model: pandas, Polars, Arrow, a dictionary of
        columns, or an array, whose models are named by position.
    alpha : float, default 0.05
        The chance of leaving out a best model.
    statistic : {"range", "max"}, default "range"
        Compare each model with every other, or with the average of those left.
    resampling : {"auto", "iid", "stationary", "circular", "moving"}, default "auto"
        "auto" allows for skew and for dependence between neighbouring rows or periods. "iid" is
        the same for rows or periods known to be independent. The rest are the textbook block
        bootstraps, which reproduce published results but rule out good models too often.
    block_size : int, optional
        Mean block length of a block bootstrap, in rows or periods. By default, the square root of
        their number.
    n_resamples : int, optional
        By default 1,000, or more if `alpha` is below 0.025.
    weights : sequence of float or column name, optional
        How much each row counts in the mean loss, in any unit. These are not repeat counts.
    time : sequence or column name, optional
        Each row's date or period. Rows may share one and come in any order. Without `time` or
        `cluster`, row order is taken to be time.
    cluster : sequence or column name, optional
        Rows with the same label may depend on each other in any way.
    higher_is_better : bool, default False
        The columns are scores, such as accuracy.
    missing : {"error", "drop"}, default "error"
        What to do about a NaN or infinity. "drop" removes its row for every model, and says so.
    rng : int, numpy.random.Generator or None, default 0
        The source of the resamples.

    Returns
    -------
    ConfidenceSet
        With `included`, `best`, `pvalues`, `gaps` and `cautions`.

    Raises
    ------
    InputError
        If the losses or options cannot be used. The message gives the remedy.

    Examples
    --------
    >>> losses = np.random.default_rng(1).normal([0.0, 0.0, 1.0], size=(200, 3))
    >>> sorted(confidence_set(losses).included)
    [0, 1]
    """
    check_alpha(alpha)
    check_choice("statistic", statistic, STATISTICS)
    check_choice("resampling", resampling, RESAMPLINGS)
    check_choice("missing", missing, ("error", "drop"))
    check_flag("higher_is_better", higher_is_better)
    check_seed(rng)
    block_size = _positive_count("block_size", block_size)
    n_resamples = _positive_count("n_resamples", n_resamples) or default_resamples(alpha)

    table = Table(losses)
    roles = (weights, time, cluster)
    taken = [role for role in roles if isinstance(role, str)]
    table.require(taken)
    names = [name for name in table.names if name not in taken]
    _check_sizes(table.n_rows, len(names), n_resamples, alpha)
    design = read_design(
        table.n_rows, *(table.column(role) if isinstance(role, str) else role for role in roles)
    )
    matrix = read_matrix(table, names)

    cautions = []
    if (complete := _complete_rows(matrix, names, missing)) is not None:
        cautions.append(_dropped(matrix, names, complete))
        matrix, design = matrix[complete], design.take(complete)
    if resampling in BLOCK_SCHEMES:
        _check_blocks(design, len(matrix), resampling, block_size)
    elif block_size is not None:
        cautions.append(
            f'`block_size=` has no effect with `resampling="{resampling}"`. '
            'For blocks of that size, use `resampling="stationary"`.'
        )
    found = set_from_losses(
        -matrix if higher_is_better else matrix,
        names,
        design,
        alpha=alpha,
        statistic=statistic,
        resampling=resampling,
        block_size=block_size,
        n_resamples=n_resamples,
        rng=rng,
        higher_is_better=bool(higher_is_better),
    )
    return replace(found, cautions=(*cautions, *found.cautions)) if cautions else found


def _positive_count(option: str, value: Any) -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"`{option}=` cannot be {value!r}. Give a whole number of 1 or more.")
    return int(value)


def _check_sizes(n_rows: int, n_models: int, n_resamples: int, alpha: float) -> None:
    if not n_models:
        raise InputError("The table has no column of losses. Give one column for each model.")
    if n_rows < 2:
        raise InputError(
            f"The table has {'only one row' if n_rows else 'no rows'}, and averages cannot show "
            "how much losses vary. Give one row per observation and one column per model."
        )
    check_limit("models", n_models, "Check that each column is a model, or compare fewer.")
    check_limit("resamples", n_resamples, "Lower `n_resamples=`.")
    check_limit("resamples × models", n_resamples * n_models, "Lower `n_resamples=`.")
    if alpha * (n_resamples + 1) < 1:
        raise InputError(
            f"{n_resamples:,} resamples cannot give a p-value as small as {alpha:g}. "
            "Raise `n_resamples=` or `alpha=`."
        )


def _complete_rows(matrix: Floats, names: list[Name], missing: str) -> Bools | None:
    """The rows that are finite for every model, or None if all are."""
    finite = np.isfinite(matrix)
    if finite.all():
        return None
    complete = np.logical_and.reduce(finite, axis=1)
    if missing == "error":
        row = int(complete.argmin())
        model = int(finite[row].argmin())
        raise InputError(
            f"Model {names[model]!r} has {_fault(matrix[row, model])} loss in row {row}. "
            'Correct it, or drop such rows for every model with `missing="drop"`.'
        )
    if np.count_nonzero(complete) < 2:
        worst = names[int(finite.sum(axis=0).argmin())]
        raise InputError(
            f"Fewer than two rows have a finite loss for every model; {worst!r} lacks the most. "
            "Leave that model out, or fill in its losses."
        )
    return complete


def _fault(loss: float) -> str:
    return "a missing (NaN)" if np.isnan(loss) else "an infinite"


def _dropped(matrix: Floats, names: list[Name], complete: Bools) -> str:
    lacking = np.count_nonzero(~np.isfinite(matrix[~complete]), axis=0)
    culprits = listing((name for name, lacks in zip(names, lacking, strict=True) if lacks), 5)
    return (
        f"Dropped {np.count_nonzero(~complete):,} of {len(matrix):,} rows for every model, because "
        f"of a missing or infinite loss in {culprits}. That can flatter such a model."
    )


def _check_blocks(design: Design, n_rows: int, scheme: str, block_size: int | None) -> None:
    if design.period is not None and design.cluster is not None:
        raise InputError(
            f"The {scheme} bootstrap cannot follow both `time=` and `cluster=`. "
            'Use `resampling="auto"`, or leave one of them out.'
        )
    if block_size is None or block_size == 1:
        return
    codes = design.period if design.cluster is None else design.cluster
    codes = np.arange(n_rows) if codes is None else codes
    count = np.count_nonzero(np.bincount(codes, design.weights))
    if block_size >= count:
        unit = "rows" if design.period is None else "periods"
        raise InputError(
            f"Blocks of {block_size:,} leave nothing to resample in {count:,} "
            f"{unit if design.cluster is None else 'clusters'}. Lower `block_size=`."
        )
