"""`vuong_set`: the public front of `bestwhere.confidence.vuong`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bestwhere.arrays import Floats, Name
from bestwhere.calls import call_text
from bestwhere.checks import REMOVE_THE_ROW, check_counts, check_finite, check_length
from bestwhere.comparison.model_columns import as_written, split_roles
from bestwhere.confidence.vuong import RULES
from bestwhere.confidence.vuong_result import VuongSet, set_from_logliks
from bestwhere.errors import InputError, check_alpha, check_choice, suggestion, suggests_options
from bestwhere.tables.columns import read_design, read_matrix, read_numbers
from bestwhere.tables.frames import Table

_NOUN = "The log-likelihood of model"
_REMEDY = f"{REMOVE_THE_ROW} If the model calls that row impossible, leave the model out."


@suggests_options
def vuong_set(
    loglik: Any,
    *,
    n_params: Any = 0,
    rule: str = "stable",
    alpha: float = 0.05,
    counts: Any = None,
    weights: Any = None,
) -> VuongSet:
    """Find the fitted models that cannot be ruled out as closest to the truth.

    Closeness is Kullback–Leibler divergence, and the test is Vuong's. Rows must be independent;
    for a time series, pass the negated log-likelihoods to `confidence_set`.

    Parameters
    ----------
    loglik : table or array of shape (n_observations, n_models)
        Each model's log density, or each model's log probability, on each row: pandas, Polars,
        Arrow, a dictionary of columns, or an array, whose models are named by position.
    n_params : int, sequence of int or mapping of name to int, default 0
        How many parameters each model estimated from these rows; 0 for held-out rows.
    rule : {"stable", "paper"}, default "stable"
        "paper" is the rule of Payandeh Najafabadi, Barmalzan and Aghaei. It often rules out a
        true model that contains or overlaps a rival; "stable" does not.
    alpha : float, default 0.05
        The chance of leaving out a best model.
    counts : sequence of int or column name, optional
        How often each row occurred. The result is that of the repeated rows.
    weights : sequence of float or column name, optional
        Sampling weights, in any unit.

    Returns
    -------
    VuongSet
        A confidence set with `included`, `best`, `pvalues`, `statistics` (min_j T_ij) and
        `pairwise` (every T_ij).

    Raises
    ------
    InputError
        If the log-likelihoods or options cannot be used. The message gives the remedy.

    Examples
    --------
    >>> x = np.random.default_rng(1).normal(size=200)
    >>> vuong_set({"centred": -(x**2) / 2, "shifted": -((x - 1) ** 2) / 2}).included
    ['centred']
    """
    check_alpha(alpha)
    check_choice("rule", rule, RULES)
    table, roles = Table(loglik), {"counts": counts, "weights": weights}
    names, (counts, weights) = split_roles(table, roles, "log-likelihoods")
    sizes = _read_n_params(n_params, names)
    weights = read_design(table.n_rows, weights).weights
    if counts is not None:
        counts = read_numbers(counts, "The counts")
        check_length(counts, "count", table.n_rows)
        check_counts(counts)
    matrix = read_matrix(table, names)
    unused = [amounts == 0 for amounts in (counts, weights) if amounts is not None]
    used = ~np.logical_or.reduce(unused) if unused else None
    if used is None or used.all():
        check_finite(matrix, names, _REMEDY, _NOUN)
    else:
        # Blanked, not removed, so that a message counts rows as the table does.
        check_finite(np.where(used[:, None], matrix, 0.0), names, _REMEDY, _NOUN)
        matrix = matrix[used]
        counts, weights = (None if each is None else each[used] for each in (counts, weights))
    if (len(matrix) if counts is None else counts.sum()) < 2:
        raise InputError(
            "The table has fewer than two rows that count, and totals cannot show how much "
            "log-likelihoods vary. Give one row per observation and one column per model."
        )
    found = set_from_logliks(
        matrix, names, sizes, rule=rule, alpha=alpha, counts=counts, weights=weights
    )
    options = {"n_params": sizes if sizes.any() else 0, "rule": rule, "alpha": alpha}
    return replace(found, call=call_text(vuong_set, options | as_written(roles)))


def _read_n_params(n_params: Any, names: list[Name]) -> Floats:
    # A pandas Series is matched by its labels when they are the models' names.
    labelled = hasattr(n_params, "keys") and set(n_params.keys()) >= set(names)
    if labelled or isinstance(n_params, Mapping):
        for name in names:
            if name not in n_params:
                raise InputError(
                    f"`n_params=` has no entry for model {name!r}. {suggestion(name, n_params)}"
                )
        n_params = [n_params[name] for name in names]
    try:
        sizes = np.asarray(n_params, dtype=float)
    except (TypeError, ValueError):
        sizes = np.array(np.nan)
    if sizes.shape not in ((), (len(names),)) or not (np.isfinite(sizes) & (sizes >= 0)).all():
        raise InputError(
            f"`n_params=` must give a number of 0 or more for each of the {len(names):,} models. "
            "Pass a list in column order, or a dictionary by name."
        )
    return np.full(len(names), sizes)
