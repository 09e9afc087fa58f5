"""One view of pandas, Polars and Arrow tables, dictionaries of columns and bare arrays."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bestwhere.arrays import Floats, Name
from bestwhere.errors import InputError, listing, suggestion

if TYPE_CHECKING:
    import polars as pl


class Table:
    """Columns by name, converted only when asked for. A bare array's names are positions."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, Table):
            source = source.source
        if isinstance(source, Mapping):
            names, n_rows = list(source), _common_length(source)
        elif hasattr(source, "collect") or hasattr(source, "compute"):
            raise InputError("This call needs a table in memory. Collect the lazy one first.")
        elif hasattr(source, "columns"):
            # Arrow's `columns` are the arrays themselves.
            is_arrow = hasattr(type(source), "column_names")
            names = list(source.column_names if is_arrow else source.columns)
            n_rows = len(source)
        else:
            source = _as_matrix(source)
            names, n_rows = list(range(source.shape[1])), len(source)
        self.source: Any = source
        self.names: list[Name] = names
        self.n_rows: int = n_rows
        self._known = set(names)
        if len(self._known) < len(names):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise InputError(f"More than one column is named {listing(repeated)}. Rename them.")

    @property
    def is_named(self) -> bool:
        return not isinstance(self.source, np.ndarray)

    def __contains__(self, name: Name) -> bool:
        return name in self._known

    def require(self, names: Sequence[Name]) -> None:
        for name in names:
            if name not in self._known:
                raise InputError(f"There is no column {name!r}. {suggestion(name, self.names)}")

    def column(self, name: Name) -> "pl.Series":
        self.require([name])
        values = self.source[name] if self.is_named else self.source[:, name]
        return as_series(values).alias(str(name))

    def is_categorical(self, name: Name) -> bool:
        """Whether pandas marks the column as categories, whatever its values look like."""
        return self.is_named and str(getattr(self.source[name], "dtype", "")) == "category"

    def as_floats(self, names: Sequence[Name]) -> Floats | None:
        """The columns at once, if that is cheap: thousands are slow to convert one by one."""
        if isinstance(self.source, Mapping) or list(names) != self.names:
            return None
        whole = np.asarray(self.source)
        return whole.astype(np.float64, copy=False) if whole.dtype.kind in "fiub" else None


def as_series(values: Any) -> "pl.Series":
    """Any one-dimensional sequence as a Polars series."""
    import polars as pl

    if isinstance(values, pl.Series):
        return values
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(
        values, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return _from_pandas(pandas.Series(values, copy=False), pandas)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series(values)
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"Expected one value per row, not {_describe(values)}.")
    values = _unmasked(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiub":
        return pl.Series(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
    return _from_objects(list(values))


def _from_pandas(values: Any, pandas: Any) -> "pl.Series":
    import polars as pl

    if (
        isinstance(values.dtype, pandas.CategoricalDtype)
        and values.cat.categories.dtype.kind == "O"
    ):
        levels = as_series(values.cat.categories)
        return levels.gather(pl.Series(values.cat.codes.to_numpy()).replace(-1, None))
    if isinstance(values.dtype, pandas.PeriodDtype):
        values = values.dt.to_timestamp()
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return as_series(values.to_numpy())
    if isinstance(values.dtype, pandas.IntervalDtype):
        values = values.astype("string")
    try:
        return pl.Series(pl.from_pandas(values))
    except (TypeError, ValueError):
        # Polars goes through PyArrow, which refuses columns of mixed types.
        return _from_objects(values.to_numpy(dtype=object, na_value=None).tolist())


def _from_objects(values: list[Any]) -> "pl.Series":
    import polars as pl

    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    plain = [None if isinstance(value, float) and value != value else value for value in plain]
    series = pl.Series(plain, strict=False)
    if series.dtype == pl.Object or series.null_count() > sum(value is None for value in plain):
        return pl.Series([None if value is None else str(value) for value in plain])
    return series


def _as_matrix(source: Any) -> np.ndarray[Any, Any]:
    try:
        matrix = np.asarray(_unmasked(source))
    except ValueError as error:
        raise InputError("The rows differ in length. Give every row each column.") from error
    if matrix.ndim != 2:
        raise InputError(
            f"Expected a table with one row per observation, not {_describe(source)}. "
            "Pass a dataframe, a dictionary of columns or a two-dimensional array."
        )
    # NumPy turns a list that mixes numbers and text into all text.
    return np.asarray(source, dtype=object) if matrix.dtype.kind == "U" else matrix


def _unmasked(values: Any) -> Any:
    """A masked array with its masked cells missing, since `asarray` would expose them."""
    if not isinstance(values, np.ndarray) or getattr(values, "mask", None) is None:
        return values
    hidden: Any = np.nan if values.dtype.kind in "fiub" else None
    return np.where(np.ma.getmaskarray(values), hidden, np.asarray(values))


def _common_length(columns: Mapping[Any, Any]) -> int:
    lengths = {len(values) if hasattr(values, "__len__") else -1 for values in columns.values()}
    if len(lengths) != 1 or -1 in lengths:
        raise InputError(
            "The dictionary's entries must be columns of one length. "
            "Give each of them one value per observation."
        )
    return lengths.pop()


def _describe(value: Any) -> str:
    shape = getattr(value, "shape", None)
    return f"a {type(value).__name__}" if shape is None else f"an array of shape {shape}"
