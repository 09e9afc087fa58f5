"""Columns as numbers, weights, periods and groups. Polars is imported only when one needs it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bestwhere.arrays import Floats, Ints, Name
from bestwhere.checks import check_length, check_weights
from bestwhere.confidence.design import Design
from bestwhere.errors import InputError
from bestwhere.tables.frames import Table, as_series

if TYPE_CHECKING:
    import polars as pl


def read_numbers(values: Any, subject: str) -> Floats:
    """Float64 with NaN for what is missing. `subject` opens the message: "Column 'a'"."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "fiub":
        return values.astype(np.float64, copy=False)

    import polars as pl

    series = as_series(values)
    if is_text(series):
        text = series.cast(pl.String).str.strip_chars()
        series = text.cast(pl.Float64, strict=False)
        unread = (series.is_null() & text.is_not_null() & (text != "")).arg_true()
        if len(unread):
            raise InputError(
                f"{subject} must hold numbers, but row {unread[0]} holds {text[unread[0]][:40]!r}. "
                "Correct that value, or choose another column."
            )
    elif not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"{subject} must hold numbers, not {series.dtype}. Choose another column.")
    return series.cast(pl.Float64).to_numpy()


def read_matrix(table: Table, names: Sequence[Name]) -> Floats:
    """The columns as an (n, m) array, NaN where missing. It may share memory with the table."""
    table.require(names)
    matrix = table.as_floats(names)
    if matrix is None:
        matrix = np.empty((table.n_rows, len(names)), order="F")
        for j, name in enumerate(names):
            matrix[:, j] = read_numbers(table.column(name), f"Column {name!r}")
    return matrix


def read_design(n_rows: int, weights: Any = None, time: Any = None, cluster: Any = None) -> Design:
    """A design from sequences of one value per row."""
    design = Design(
        None if weights is None else read_weights(weights),
        None if time is None else _read_periods(as_series(time)),
        None if cluster is None else _read_clusters(as_series(cluster)),
    )
    given = {"weight": design.weights, "time": design.period, "cluster": design.cluster}
    for noun, values in given.items():
        if values is not None:
            check_length(values, noun, n_rows)
    return design


def read_weights(values: Any, *, partial: bool = False) -> Floats:
    weights = read_numbers(values, "The weights")
    check_weights(weights, partial=partial)
    return weights


def group_rows(table: Table, names: Sequence[Name]) -> tuple[Ints, list[tuple[Any, ...]]]:
    """Each row's group, and each group's values in sorted order. Missing is a value, the last."""
    columns = [as_labels(table.column(name)) for name in names]
    codes: Ints = np.zeros(table.n_rows, dtype=np.intp)
    for position, column in enumerate(columns):
        ranks = sorted_codes(column)
        codes = (
            sorted_codes(as_series(codes * (ranks.max(initial=0) + 1) + ranks))
            if position
            else ranks
        )
    examples = np.empty(codes.max(initial=-1) + 1, dtype=np.intp)
    examples[codes] = np.arange(len(codes))
    return codes, list(zip(*(column.gather(examples).to_list() for column in columns), strict=True))


def is_text(series: "pl.Series") -> bool:
    import polars as pl

    return series.dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)


def as_labels(series: "pl.Series") -> "pl.Series":
    """Text as plain strings and NaN as missing, so that equal values look equal."""
    if series.dtype.is_nested():
        raise InputError(f"Column {series.name!r} holds {series.dtype}. Give one value a row.")
    if is_text(series):
        return series.cast(str)
    return series.fill_nan(None) if series.dtype.is_float() else series


def sorted_codes(series: "pl.Series") -> Ints:
    """Each value's place among the sorted distinct values, with missing last."""
    levels = series.drop_nulls().unique().sort()
    return codes_among(series, levels, missing=len(levels)).astype(np.intp)


def codes_among(series: "pl.Series", levels: "pl.Series", *, missing: int) -> Ints:
    """Each value's place in `levels`, or `len(levels)` if it is not there."""
    import polars as pl

    if series.null_count() == len(series):
        return np.full(len(series), missing, dtype=np.int32)
    if isinstance(series.dtype, pl.Categorical) and not series.has_nulls():
        # Looking up each category is faster than each row, unless other columns have added many.
        known = series.dtype.categories.to_series()
        if 4 * len(known) < len(series):
            return codes_among(known, levels, missing=missing).take(series.to_physical().to_numpy())
    if is_text(series):
        places = series.cast(pl.Enum(levels), strict=False).to_physical()
    else:
        places = series.replace_strict(levels, np.arange(len(levels)), default=None)
    places = places.cast(pl.Int32)
    codes = (places.fill_null(len(levels)) if places.has_nulls() else places).to_numpy()
    return np.where(series.is_null().to_numpy(), missing, codes) if series.has_nulls() else codes


def _read_periods(series: "pl.Series") -> Ints:
    series = _complete(series, "time")
    if is_text(series) and len(series):
        # Text sorts in time order only if it starts with the year and has one fixed layout.
        levels = series.unique(maintain_order=True)
        layouts = levels.str.replace_all(r"\d", "0")
        odd = (layouts != layouts[0]) | ~layouts.str.contains(r"^0000|^0+$")
        if odd.any():
            raise InputError(
                f"The time {levels.filter(odd)[0][:40]!r} is text with no certain order. "
                "Convert the times to dates or numbers, or write them all as 2020-01-31."
            )
    return sorted_codes(series)


def _read_clusters(series: "pl.Series") -> Ints:
    return sorted_codes(_complete(series, "cluster"))


def _complete(series: "pl.Series", what: str) -> "pl.Series":
    series = as_labels(series)
    if series.has_nulls():
        row = series.is_null().arg_true()[0]
        raise InputError(f"The {what} is missing in row {row}. Fill it in, or remove that row.")
    return series
