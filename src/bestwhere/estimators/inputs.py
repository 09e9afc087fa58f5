"""`X` for the members, as it came, and the same rows as a table for the partition."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from bestwhere.arrays import Ints, Name
from bestwhere.comparison.inputs import as_names
from bestwhere.errors import InputError
from bestwhere.limits import check_limit
from bestwhere.tables.frames import Table, as_series

_MOST_SPARSE_CELLS = 50_000_000


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def read_input(X: Any) -> Any:
    """`X` in a form whose rows can be taken. Its values are for the members to check."""
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise InputError("X is a dictionary. Make it a pandas or Polars dataframe first.")
    if is_frame(X) or _is_documents(X):
        return X
    mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
    return check_array(
        X,
        accept_sparse="csr",
        dtype=object if mixed else None,
        ensure_all_finite=False,
        allow_nd=True,
        input_name="X",
    )


def take(X: Any, rows: Ints) -> Any:
    return X.take(rows, axis=0) if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def in_order(frame: Any, names: list[Name]) -> Any:
    """The frame's columns as they were in `fit`."""
    table = Table(frame)
    if table.names == names:
        return frame
    table.require(names)
    return frame.select(names) if hasattr(type(frame), "column_names") else frame[names]


def as_table(X: Any, names: list[Name] | None = None) -> Table:
    """`names` are those that the columns had in `fit`, if it was given a frame."""
    return Table(X) if is_frame(X) else _Unlabelled(X, names)


def choose_features(table: Table, features: Any) -> list[Name]:
    names = table.names if features is None else list(dict.fromkeys(as_names(features, table)))
    table.require(names)
    remedy = "List the columns that might decide the model with `features=`, which may be empty."
    check_limit("features", len(names), remedy)
    if sparse.issparse(table.source) and table.n_rows * len(names) > _MOST_SPARSE_CELLS:
        raise InputError(f"X is sparse, and too large to search whole for regions. {remedy}")
    return names


class _Unlabelled(Table):
    """An array or sparse matrix. Texts and images have rows but no columns."""

    def __init__(self, source: Any, names: list[Name] | None) -> None:
        shape: tuple[int, ...] = getattr(source, "shape", None) or (len(source),)
        self.source, self.n_rows = source, shape[0]
        self.names = names or list(range(shape[1] if len(shape) == 2 else 0))
        self._known = set(self.names)
        self._places = {name: place for place, name in enumerate(self.names)}
        self._by_column = None

    @property
    def is_named(self) -> bool:
        return True

    def column(self, name: Name) -> pl.Series:
        self.require([name])
        place = self._places[name]
        if not sparse.issparse(self.source):
            return as_series(self.source[:, place]).alias(str(name))
        if self._by_column is None:
            self._by_column = self.source.tocsc()
        assert self._by_column is not None
        return as_series(self._by_column[:, [place]].toarray().ravel()).alias(str(name))

    def is_categorical(self, name: Name) -> bool:
        return False


def _is_documents(X: Any) -> bool:
    """One text or dictionary a row, as vectorisers take."""
    is_flat = isinstance(X, Sequence | pl.Series) or getattr(X, "ndim", None) == 1
    return is_flat and isinstance(next(iter(X), None), str | bytes | Mapping)
