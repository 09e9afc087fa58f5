"""Feature columns as arrays: described from the rows that teach a map, matched for new ones."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bestwhere.arrays import Floats, Name
from bestwhere.errors import InputError, listing
from bestwhere.limits import check_limit
from bestwhere.regions.features import MISSING, Column, Feature, Features
from bestwhere.tables.cells import TRUTH, truth_as_digits
from bestwhere.tables.columns import as_labels, codes_among, is_text, read_numbers
from bestwhere.tables.dates import parse_dates, parse_iso
from bestwhere.tables.frames import Table

# Up to this many values such as "1.10" are taken to be names, like versions.
_MOST_DECIMAL_CODES = 100
_ISO_DATE = r"^\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?$"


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
    """An integer that no float holds is an identifier, and must not merge with its neighbours."""
    return integers.cast(pl.Float64).cast(integers.dtype, strict=False).ne_missing(integers).any()


def _describe(name: Name, series: pl.Series) -> Feature:
    if series.dtype == pl.Boolean:
        return Feature(name, "boolean", ("false", "true"))
    if series.dtype in (pl.Date, pl.Datetime):
        return Feature(name, "date", in_utc=getattr(series.dtype, "time_zone", None) is not None)
    if series.dtype in (pl.Duration, pl.Time):
        return Feature(name, "number", is_duration=True)
    if series.dtype.is_numeric() or series.dtype == pl.Null:
        return Feature(name, "number", is_whole=series.dtype.is_integer())
    if not is_text(series):
        raise InputError(
            f"Feature {name!r} holds {series.dtype}. Convert it to numbers, text or dates."
        )
    levels = as_labels(series.drop_nulls().unique()).sort()
    # Tables read without types hold dates, and numbers with a stray word among them, as text.
    if len(levels) and _iso_dates(levels) is not None:
        return Feature(name, "date")
    decimals = levels.head(1000).str.contains(r"^-?\d*\.\d+(?:[eE][-+]?\d+)?$")
    if decimals.sum() > max(_MOST_DECIMAL_CODES, len(decimals) / 2):
        return Feature(name, "number")
    check_limit("categories", len(levels), f"Leave out feature {name!r}, or coarsen it.")
    return Feature(name, "category", tuple(levels.to_list()))


def _encode(feature: Feature, series: pl.Series) -> Column:
    if feature.is_duration:
        return _seconds(feature, series)
    if feature.kind == "number":
        return read_numbers(series, f"Feature {feature.name!r}")
    if feature.kind == "date":
        return _microseconds(feature, series)
    if feature.kind == "boolean":
        return _truth(feature, series)
    if not is_text(series):
        series = _as_categories(feature, as_labels(series))
    return codes_among(series, pl.Series(feature.categories, dtype=pl.String), missing=MISSING)


def _as_categories(feature: Feature, values: pl.Series) -> pl.Series:
    """The categories that were read as other types: "007" as 7, or "True" as true."""
    if values.null_count() == len(values):
        return values
    known = pl.Series(feature.categories, dtype=pl.String)
    text = known.str.to_lowercase()
    if values.dtype == pl.Boolean:
        parsed = text.replace_strict(TRUTH, default=None).cast(pl.Boolean)
    elif values.dtype.is_integer():
        parsed = text.str.replace(r"\.0+$", "").cast(values.dtype, strict=False)
    else:
        parsed = text.cast(values.dtype if values.dtype.is_float() else pl.Null, strict=False)
    usable = parsed.is_not_null()
    known, parsed = known.filter(usable), parsed.filter(usable)
    if parsed.is_empty() or values.is_in(parsed.filter(parsed.is_duplicated()).implode()).any():
        raise InputError(
            f"Feature {feature.name!r} held text such as {listing(feature.categories, 3)} when the "
            f"map was learned, and now holds {values.dtype}. Read it as text."
        )
    once = parsed.is_unique()
    # A value that matches none is a new category, which its own spelling marks as well as any.
    return values.replace_strict(
        parsed.filter(once), known.filter(once), default=values.cast(pl.String)
    )


def _truth(feature: Feature, series: pl.Series) -> Column:
    if is_text(series):
        series = truth_as_digits(series.cast(pl.String))
    values = read_numbers(series, f"Feature {feature.name!r}")
    if ((values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise InputError(f"Feature {feature.name!r} must hold true or false. Convert it first.")
    return np.where(np.isnan(values), MISSING, values).astype(np.int32)


def _seconds(feature: Feature, series: pl.Series) -> Floats:
    if series.dtype not in (pl.Duration, pl.Time) and as_labels(series).count():
        raise InputError(f"Feature {feature.name!r} must hold durations or times. Convert it.")
    if not series.dtype.is_temporal():
        return np.full(len(series), np.nan)
    return series.cast(pl.Duration("us")).to_physical().to_numpy() / 1e6


def _microseconds(feature: Feature, series: pl.Series) -> Floats:
    series = as_labels(series)
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    dates = _iso_dates(series) if is_text(series) else series
    if dates is None or dates.dtype not in (pl.Date, pl.Datetime):
        raise InputError(
            f"Feature {feature.name!r} must hold dates. Convert it, or write them as 2020-01-31."
        )
    return dates.dt.epoch("us").cast(pl.Float64).to_numpy()


def _iso_dates(text: pl.Series) -> pl.Series | None:
    """Only this layout counts in a dataframe: SQL must be able to compare the text as it is."""
    if not text.head(5).str.contains(_ISO_DATE).all():
        return None
    if (dates := parse_iso(text)) is None and text.unique().str.contains(_ISO_DATE).all():
        dates = parse_dates(text, None)
    return dates if dates is not None and dates.null_count() == text.null_count() else None
