"""`confidence_set`: the public front of `bestwhere.confidence`."""

from dataclasses import replace
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Name, Seed
from bestwhere.calls import call_text
from bestwhere.checks import check_finite, complete_rows
from bestwhere.comparison.model_columns import as_written, split_roles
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
    check_whole,
    suggests_options,
)
from bestwhere.limits import check_limit, check_resamples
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
    roles = {"weights": weights, "time": time, "cluster": cluster}
    options: dict[str, Any] = {
        "alpha": alpha,
        "statistic": statistic,
        "resampling": resampling,
        "block_size": None if block_size is None else check_whole("block_size", block_size),
        "n_resamples": n_resamples,
        "higher_is_better": bool(higher_is_better),
        "rng": rng,
    }
    call = call_text(confidence_set, options | as_written(roles) | {"missing": missing})
    count = check_resamples(default_resamples(alpha) if n_resamples is None else n_resamples, alpha)
    options["n_resamples"] = count

    table = Table(losses)
    names, columns = split_roles(table, roles, "losses")
    if table.n_rows < 2:
        raise InputError(
            f"The table has {'only one row' if table.n_rows else 'no rows'}, and averages cannot "
            "show how much losses vary. Give one row per observation and one column per model."
        )
    check_limit("resamples × models", count * len(names), "Lower `n_resamples=`.")
    design = read_design(table.n_rows, *columns)
    matrix = read_matrix(table, names)

    cautions: list[str] = []
    if missing == "drop":
        matrix, design, cautions = _without_missing(matrix, names, design)
    else:
        remedy = 'Correct it, or drop such rows for every model with `missing="drop"`.'
        check_finite(matrix, names, remedy, "The loss of model")
    if resampling in BLOCK_SCHEMES:
        _check_blocks(design, len(matrix), resampling, block_size)
    elif block_size is not None:
        cautions.append(
            f'`block_size=` has no effect with `resampling="{resampling}"`. '
            'For blocks of that size, use `resampling="stationary"`.'
        )
    found = set_from_losses(-matrix if higher_is_better else matrix, names, design, **options)
    return replace(found, cautions=(*cautions, *found.cautions), call=call)


def _without_missing(
    matrix: Floats, names: list[Name], design: Design
) -> tuple[Floats, Design, list[str]]:
    rows, dropped = complete_rows(matrix)
    if rows is None:
        return matrix, design, []
    if len(rows) < 2:
        worst = names[int(np.isfinite(matrix).sum(axis=0).argmin())]
        raise InputError(
            f"Fewer than two rows have a finite loss for every model; {worst!r} lacks the most. "
            "Leave that model out, or fill in its losses."
        )
    return matrix[rows], design.take(rows), dropped.cautions(names)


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
