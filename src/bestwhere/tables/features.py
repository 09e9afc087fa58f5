"""Feature columns as arrays: described from the rows that teach a map, matched for new ones."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bestwhere.arrays import Floats, Name
from bestwhere.errors import InputError
from bestwhere.limits import check_limit
from bestwhere.regions.features import MISSING, Column, Feature, Features
from bestwhere.tables.columns import as_labels, codes_among, is_text, read_numbers
from bestwhere.tables.frames import Table


def read_features(table: Table, names: Sequence[Name]) -> Features:
    check_limit("features", len(names), "List the ones that might matter with `features=`.")
    table.require(names)
    schema, columns = [], []
    for name in names:
        series = table.column(name)
        if series.dtype.is_integer() and (table.is_categorical(name) or _is_long_code(series)):
            series = series.cast(pl.String)
        schema.append(_describe(name, series))
        columns.append(_encode(schema[-1], series))
    return Features(tuple(schema), dict(enumerate(columns)), table.n_rows)


def match_features(
    table: Table, schema: tuple[Feature, ...], used: Sequence[int] | None = None
) -> Features:
    """New rows in the terms of `schema`: by name, or by position for a bare array.

    Only the features at the positions in `used` need be present.
    """
    names = [feature.name for feature in schema]
    if all(type(name) is int for name in names):
        # Learned from a bare array, whose columns are named by their places.
        places: dict[Name, Name] = dict(enumerate(table.names))
        names = [name if name in table else places.get(name, name) for name in names]
    elif not table.is_named:
        check_width(table, schema)
        names = table.names
    wanted = range(len(schema)) if used is None else used
    columns = {index: _encode(schema[index], table.column(names[index])) for index in wanted}
    return Features(schema, columns, table.n_rows)


def check_width(table: Table, schema: tuple[Feature, ...]) -> None:
    if not table.is_named and len(table.names) != len(schema):
        raise InputError(
            f"The array has {len(table.names)} columns and the map knows {len(schema)} features. "
            "Pass the same features in the same order, or a table with column names."
        )


def _is_long_code(integers: pl.Series) -> bool:
    """Past 2⁵³ an integer is an identifier, and a float would confuse it with its neighbours."""
    return integers.cast(pl.Float64).abs().ge(2.0**53).any()


def _describe(name: Name, series: pl.Series) -> Feature:
    if series.dtype == pl.Boolean:
        return Feature(name, "boolean", ("false", "true"))
    if series.dtype in (pl.Date, pl.Datetime):
        return Feature(name, "date", in_utc=getattr(series.dtype, "time_zone", None) is not None)
    if series.dtype.is_numeric() or series.dtype == pl.Null:
        return Feature(name, "number", is_whole=series.dtype.is_integer())
    if not is_text(series):
        raise InputError(
            f"Feature {name!r} holds {series.dtype}. Convert it to numbers, text or dates."
        )
    levels = as_labels(series.drop_nulls().unique()).sort()
    check_limit("categories", len(levels), f"Leave out feature {name!r}, or coarsen it.")
    return Feature(name, "category", tuple(levels.to_list()))


def _encode(feature: Feature, series: pl.Series) -> Column:
    if feature.kind == "number":
        return read_numbers(series, f"Feature {feature.name!r}")
    if feature.kind == "date":
        return _microseconds(feature, series)
    if feature.kind == "boolean":
        return _truth(feature, series)
    if not is_text(series):
        # Codes such as 7 are read as numbers from a batch in which all happen to be digits.
        series = as_labels(series)
        whole = series.dtype.is_float() and (series % 1 == 0).all()
        series = (series.cast(pl.Int64) if whole else series).cast(pl.String)
    return codes_among(series, pl.Series(feature.categories, dtype=pl.String), missing=MISSING)


def _truth(feature: Feature, series: pl.Series) -> Column:
    if is_text(series):
        series = series.cast(pl.String).str.to_lowercase().replace({"false": "0", "true": "1"})
    values = read_numbers(series, f"Feature {feature.name!r}")
    if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise InputError(f"Feature {feature.name!r} must hold true or false. Convert it first.")
    return np.where(np.isnan(values), MISSING, values).astype(np.int32)


def _microseconds(feature: Feature, series: pl.Series) -> Floats:
    series = as_labels(series)
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    refusal = InputError(
        f"Feature {feature.name!r} must hold dates. Convert it, or write them as 2020-01-31."
    )
    if is_text(series):
        if not series.str.contains(r"^\d{4}-\d\d-\d\d").all():
            raise refusal
        try:
            series = series.str.to_datetime()
        except pl.exceptions.PolarsError as error:
            raise refusal from error
    if series.dtype not in (pl.Date, pl.Datetime):
        raise refusal
    return series.dt.epoch("us").cast(pl.Float64).to_numpy()
