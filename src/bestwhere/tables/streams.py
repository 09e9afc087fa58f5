"""Tables that are read a piece at a time. Rows are numbered as if the pieces were one table."""

import glob
import itertools
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import polars as pl

from bestwhere.arrays import Ints
from bestwhere.errors import InputError
from bestwhere.progress import track
from bestwhere.row_names import naming_rows
from bestwhere.tables.content import PARQUET_MARK, Content
from bestwhere.tables.frames import Table
from bestwhere.tables.workers import Dask, Threads, Workers, connected

R = TypeVar("R")

# A chunk is scored at once: shorter ones would queue for the interpreter. A piece is one task.
_CHUNK_CELLS = 1 << 21
_PIECE_CELLS = 1 << 24
_MOST_CHUNK_ROWS = 1 << 17
_CHUNKS_IN_PIECE = 8
# Up to this, reading a table whole takes a few hundred megabytes.
CELLS_READ_WHOLE = 20_000_000


class Chunk(NamedTuple):
    # The position of the first row in the whole table.
    start: int
    frame: pl.DataFrame


Work: TypeAlias = Callable[[Iterable[Chunk]], R]


def chunk_rows(n_columns: int) -> int:
    return max(1024, min(_MOST_CHUNK_ROWS, _CHUNK_CELLS // max(n_columns, 1)))


def piece_rows(n_columns: int) -> int:
    return max(4096, min(_CHUNKS_IN_PIECE * _MOST_CHUNK_ROWS, _PIECE_CELLS // max(n_columns, 1)))


def join_chunks(chunks: Iterable[Chunk]) -> pl.DataFrame:
    return pl.concat([chunk.frame for chunk in chunks], how="vertical_relaxed")


def at_least(n_rows: int, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Short chunks joined, since each costs something whatever its length."""
    held: list[Chunk] = []
    for chunk in chunks:
        held.append(chunk)
        if chunk.start + chunk.frame.height - held[0].start >= n_rows:
            yield Chunk(held[0].start, join_chunks(held).rechunk()) if held[1:] else chunk
            held = []
    if held:
        yield Chunk(held[0].start, join_chunks(held).rechunk())


@contextmanager
def renumbered(positions: Sequence[int] | Ints) -> Iterator[None]:
    """Make errors about some of the rows speak of the whole table."""
    try:
        with naming_rows(lambda row, _: f"row {positions[row]}"):
            yield
    except InputError as error:
        raise InputError(str(error).replace(" unusable in ", " unusable in at least ")) from None


class Stream(ABC):
    names: list[str]
    workers: Workers
    # Columns of files to read as text, whatever they hold.
    as_text: Sequence[str] = ()
    # Whether every pass is sure to get the same rows in the same order.
    is_stable = False

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

    @abstractmethod
    def pieces(self, columns: Sequence[str]) -> Iterable[Any]:
        """At least one. To a worker, each has a `start` and can be iterated for its chunks."""

    @abstractmethod
    def collect(self, columns: Sequence[str]) -> Any:
        """The columns as one table in memory."""

    @property
    def paths(self) -> list[str]:
        """The files that the rows are known to come from."""
        return []

    def name_row(self, position: int) -> str:
        return f"row {position}"

    def reduce(self, work: Work[R], columns: Sequence[str], doing: str) -> R:
        """One pass, in which text may come as categories. The results are added with `+=`."""
        return self.workers.reduce(work, self.pieces(columns), doing)

    def map_chunks(
        self, work: Callable[[Chunk], R], columns: Sequence[str]
    ) -> Generator[R, None, None]:
        """Every chunk's result, in order."""
        pieces = self.pieces(columns)
        listed = track(pieces, "Writing rows", len(pieces) if isinstance(pieces, list) else None)
        if isinstance(self.workers, Dask):
            for results in self.workers.each(lambda piece: list(map(work, piece)), listed):
                yield from results
        else:
            # A piece is at least a row group, which may be too large to hold.
            yield from self.workers.each(work, itertools.chain.from_iterable(listed))


@dataclass(frozen=True, eq=False)
class _Held:
    """A piece that is already in memory."""

    start: int
    frame: pl.DataFrame

    def __iter__(self) -> Iterator[Chunk]:
        size = chunk_rows(self.frame.width)
        for offset in range(0, max(self.frame.height, 1), size):
            yield Chunk(self.start + offset, self.frame.slice(offset, size))


class LazyQuery(Stream):
    """A Polars LazyFrame, run again for each pass by the streaming engine."""

    def __init__(self, query: pl.LazyFrame, workers: Workers) -> None:
        if isinstance(workers, Dask):
            raise InputError(
                "A Polars LazyFrame runs on this machine alone. Leave out `scheduler=`, or pass "
                "Parquet files or a Dask DataFrame."
            )
        self._query, self.workers = query, workers
        self.names = query.collect_schema().names()

    @cached_property
    def n_rows(self) -> int:
        return self._query.select(pl.len().cast(pl.Int64)).collect(engine="streaming").item()

    def pieces(self, columns: Sequence[str]) -> Iterator[_Held]:
        query, start = self._query.select(pl.selectors.by_name(columns)), 0
        # The engine holds several batches of its own, so these are smaller than other pieces.
        for frame in query.collect_batches(chunk_size=piece_rows(len(columns)) // 4):
            yield _Held(start, frame)
            start += frame.height
        if not start:
            yield _Held(0, query.clear().collect())

    def collect(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._query.select(pl.selectors.by_name(columns)).collect()


class DaskFrame(Stream):
    workers: Dask

    def __init__(self, frame: Any, workers: Dask) -> None:
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        self._frame, self.workers = frame, workers
        self.names = list(frame.columns)
        self._parts: list[Any] = []
        self._starts: list[int] = []
        self._columns: set[str] = set()

    @cached_property
    def n_rows(self) -> int:
        return int(self.workers.compute(self._frame.shape[0])[0])

    def pieces(self, columns: Sequence[str]) -> list[Any]:
        from dask import delayed

        if not all(isinstance(name, str) for name in columns):
            raise InputError(
                "A Dask DataFrame is streamed only if its columns are named with text. "
                "Rename them with .rename(columns=str)."
            )
        # Dask may cut the rows differently for different columns, so one choice of them is kept.
        if not self._columns.issuperset(columns):
            # Its full optimiser would join files into partitions several times as large.
            query, self._columns = self._frame[list(columns)].simplify(), set(columns)
            self._parts = query.to_delayed(optimize_graph=False)
            lengths = self.workers.compute(*map(delayed(len), self._parts))
            self._starts = list(itertools.accumulate(lengths[:-1], initial=0))
        convert = delayed(partial(_from_pandas, tuple(columns)))
        return list(map(convert, self._starts, self._parts))

    def collect(self, columns: Sequence[str]) -> Any:
        return self.workers.compute(self._frame[list(columns)])[0]


def _from_pandas(columns: Sequence[str], start: int, part: Any) -> _Held:
    table = Table(part)

    def column(name: str) -> pl.Series:
        series = table.column(name)
        # Polars would forget that these numbers are categories.
        is_code = series.dtype.is_integer() and table.is_categorical(name)
        return series.cast(pl.String) if is_code else series

    return _Held(start, pl.DataFrame([column(name) for name in columns]))


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_streamable(source: Any) -> bool:
    """Whether it is a Parquet file, a folder, a glob, a Polars LazyFrame or a Dask DataFrame."""
    if not is_path(source):
        # Without importing Dask: one of its frames shows that it is loaded already.
        dask_frame: Any = getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())
        return isinstance(source, (Stream, pl.LazyFrame, dask_frame))
    # A file's literal name wins over a pattern.
    path = Path(source).expanduser()
    return path.is_dir() or is_parquet(path) if path.exists() else glob.has_magic(str(path))


def is_large(location: str) -> bool:
    """Whether a path names several files, or one Parquet file that is better not read whole."""
    path = Path(location).expanduser()
    if not is_parquet(path):
        return is_streamable(location)
    try:
        query = pl.scan_parquet(path, glob=False)
        n_rows = query.select(pl.len()).collect().item()
        return n_rows * len(query.collect_schema()) > CELLS_READ_WHOLE
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        # Either reader says that it is damaged.
        return False


def is_parquet(path: Path) -> bool:
    return path.is_file() and Content(path).read(len(PARQUET_MARK)) == PARQUET_MARK


@contextmanager
def open_stream(source: Any, scheduler: Any, n_jobs: int) -> Iterator[Stream]:
    if isinstance(source, Stream):
        yield source
        return
    with connected(scheduler) as client:
        workers = Threads(n_jobs) if client is None else Dask(client)
        if is_path(source):
            from bestwhere.tables.parquet import ParquetFiles

            yield ParquetFiles(os.fspath(source), workers)
        elif isinstance(source, pl.LazyFrame):
            yield LazyQuery(source, workers)
        else:
            yield DaskFrame(source, Dask(client))
