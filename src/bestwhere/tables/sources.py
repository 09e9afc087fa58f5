"""Telling a table that is read in pieces from one in memory or in a single small file."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bestwhere.tables.partitioned import Partitioned

_LAZY = ("polars", "LazyFrame")
_DASK = ("dask.dataframe", "DataFrame")
_OPENED = ("bestwhere.tables.partitioned", "Partitioned")
# Up to this, reading a table whole takes a few hundred megabytes.
CELLS_READ_WHOLE = 20_000_000


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_partitioned(source: Any) -> bool:
    """Whether it is a Parquet file, a folder, a glob, a Polars LazyFrame or a Dask DataFrame."""
    if not is_path(source):
        return any(_is_a(source, *kind) for kind in (_LAZY, _DASK, _OPENED))
    # A file's literal name wins over a pattern.
    path = Path(source).expanduser()
    return path.is_dir() or is_parquet(path) if path.exists() else glob.has_magic(str(path))


def is_large(location: str) -> bool:
    """Whether a path names several files, or one Parquet file that is better not read whole."""
    path = Path(location).expanduser()
    if not is_parquet(path):
        return is_partitioned(location)

    import polars as pl

    try:
        query = pl.scan_parquet(path, glob=False)
        n_rows = query.select(pl.len()).collect().item()
        return n_rows * len(query.collect_schema()) > CELLS_READ_WHOLE
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        # Either reader says that it is damaged.
        return False


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(5) == b"PAR1\x15"


@contextmanager
def open_partitioned(source: Any, scheduler: Any, n_jobs: int) -> Iterator["Partitioned"]:
    from bestwhere.tables.partitioned import DaskFrame, LazyQuery
    from bestwhere.tables.workers import Dask, Threads, connected

    if _is_a(source, *_OPENED):
        yield source
        return
    with connected(scheduler) as client:
        workers = Threads(n_jobs) if client is None else Dask(client)
        if is_path(source):
            from bestwhere.tables.parquet import ParquetFiles

            yield ParquetFiles(os.fspath(source), workers)
        elif _is_a(source, *_LAZY):
            yield LazyQuery(source, workers)
        else:
            yield DaskFrame(source, Dask(client))


def _is_a(source: Any, module: str, name: str) -> bool:
    """Without importing the library: an object of its class shows that it is loaded already."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))
