"""Parquet files as one table: a file, a folder with or without key=value subfolders, or a glob."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from bestwhere.errors import InputError
from bestwhere.progress import track
from bestwhere.tables.content import damaged
from bestwhere.tables.folders import folder_keys, list_files
from bestwhere.tables.raw import as_text
from bestwhere.tables.streams import (
    Chunk,
    R,
    Stream,
    Work,
    at_least,
    chunk_rows,
    join_chunks,
    piece_rows,
)
from bestwhere.tables.workers import Workers

# Reading through a buffer keeps memory bounded however large a row group is.
_READING = {"pre_buffer": False, "buffer_size": 1 << 16, "page_checksum_verification": True}
# pandas saves its unnamed index under such a name, but only if it is not a plain range.
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


@dataclass(frozen=True, eq=False)
class _File:
    # As the user would write it, and as a worker in any folder can open it.
    title: str
    path: str
    # The rows in each row group.
    groups: tuple[int, ...]
    # The columns that its folders' names give.
    keys: Mapping[str, Any]


class ParquetFiles(Stream):
    is_stable = True

    def __init__(self, location: str, workers: Workers) -> None:
        self.workers = workers
        paths, root = list_files(location)
        keys = folder_keys(paths, root)
        self._stamps = {path: _stamp(path) for path in paths}
        self._files: list[_File] = []
        # The first file with each distinct schema.
        layouts: dict[Any, str] = {}
        listed = track(enumerate(paths), "Listing files", len(paths))
        for place, path in listed:
            with _reading(str(path)), pq.ParquetFile(path) as file:
                footer, schema = file.metadata, file.schema_arrow
                groups = [footer.row_group(k).num_rows for k in range(footer.num_row_groups)]
            own = {name: column[place] for name, column in keys.items()}
            self._files.append(_File(str(path), str(path.resolve()), tuple(groups), own))
            if any(groups) or (place == len(paths) - 1 and not layouts):
                layouts.setdefault(schema.remove_metadata(), str(path))
        given = {name: column.dtype for name, column in keys.items()}
        self._schemas = {title: _schema_of(own, title, given) for own, title in layouts.items()}
        self.names = [
            name
            for name in dict.fromkeys(itertools.chain(*self._schemas.values()))
            if not _UNNAMED_INDEX.fullmatch(name) or all(name in s for s in self._schemas.values())
        ]
        self._starts = list(itertools.accumulate((sum(f.groups) for f in self._files), initial=0))

    @property
    def n_rows(self) -> int:
        return self._starts[-1]

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self._files]

    def name_row(self, position: int) -> str:
        place = bisect.bisect_right(self._starts, position) - 1
        return f"row {position - self._starts[place] + 1:,} of {self._files[place].title!r}"

    def pieces(self, columns: Sequence[str]) -> list["_Piece"]:
        schema, most = {name: self._common_type(name) for name in columns}, piece_rows(len(columns))
        pieces, position = [_Piece(0, [], schema)], 0
        for file in self._files:
            for group, size in enumerate(file.groups):
                if position > pieces[-1].start and position + size - pieces[-1].start > most:
                    pieces.append(_Piece(position, [], schema))
                parts = pieces[-1].parts
                if size and not (parts and parts[-1][0] is file):
                    parts.append((file, []))
                if size:
                    parts[-1][1].append(group)
                position += size
        return pieces

    def reduce(self, work: Work[R], columns: Sequence[str], doing: str) -> R:
        pieces = [replace(piece, as_codes=True) for piece in self.pieces(columns)]
        result = self.workers.reduce(work, pieces, doing)
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise InputError(
                    f"{str(path)!r} changed as it was read. Wait until it is complete."
                )
        return result

    def collect(self, columns: Sequence[str]) -> pl.DataFrame:
        return pl.concat(self.workers.each(join_chunks, self.pieces(columns)))

    def _common_type(self, name: str) -> pl.DataType:
        """The type that holds every file's column, if they all hold the same kind of thing."""
        first, common = next((t, s[name]) for t, s in self._schemas.items() if name in s)
        for title, schema in self._schemas.items():
            if name not in schema:
                raise InputError(
                    f"{title!r} has no column {name!r}, though {first!r} has. "
                    "Write that file again with it, or move the file away."
                )
            own = schema[name]
            if common == pl.Null:
                first, common = title, own
            elif own not in (common, pl.Null):
                if _kind(own) != _kind(common):
                    raise InputError(
                        f"Column {name!r} holds {own} in {title!r} but {common} in {first!r}. "
                        "Write them with one type, or move the odd file away."
                    )
                empty = [pl.DataFrame(schema={name: dtype}) for dtype in (common, own)]
                is_text = _kind(own) == "text"
                common = (
                    pl.String() if is_text else pl.concat(empty, how="vertical_relaxed")[name].dtype
                )
        return pl.String() if name in self.as_text else common


@dataclass(frozen=True, eq=False)
class _Piece:
    """Consecutive row groups, of one file or several."""

    start: int
    parts: list[tuple[_File, list[int]]]
    schema: Mapping[str, pl.DataType]
    # Whether text that is stored as codes may stay so, which is faster to read and to look up.
    as_codes: bool = False

    def __iter__(self) -> Iterator[Chunk]:
        size = chunk_rows(len(self.schema))
        return at_least(size // 2, self._chunks(size))

    def _chunks(self, size: int) -> Iterator[Chunk]:
        start = self.start
        if not self.parts:
            yield Chunk(start, pl.DataFrame(schema=self.schema))
        for file, groups in self.parts:
            for frame in self._read(file, groups, size):
                yield Chunk(start, frame)
                start += frame.height

    def _read(self, file: _File, groups: list[int], size: int) -> Iterator[pl.DataFrame]:
        with _reading(file.title):
            footer = pq.read_metadata(file.path)
            coded = self._coded(footer.row_group(groups[0])) if self.as_codes else []
            present = set(footer.schema.to_arrow_schema().names)
            stored = [name for name in self.schema if name in present]
            opened = pq.ParquetFile(file.path, metadata=footer, read_dictionary=coded, **_READING)
            with opened:
                for group in groups:
                    # Batches of one length, so that no short one is left to be joined to the next.
                    n_batches = -(-file.groups[group] // size)
                    length = -(-file.groups[group] // n_batches)
                    for batch in opened.iter_batches(length, [group], stored, use_threads=False):
                        yield self._completed(pl.DataFrame(batch), len(batch), file, coded)

    def _completed(
        self, stored: pl.DataFrame, n_rows: int, file: _File, coded: list[str]
    ) -> pl.DataFrame:
        found = {column.name: column for column in stored}
        for name in self.schema.keys() - found.keys():
            found[name] = pl.Series(name, [file.keys[name]]).new_from_index(0, n_rows)
        return pl.DataFrame(
            [
                found[name] if name in coded else _as_type(found[name], dtype)
                for name, dtype in self.schema.items()
            ]
        )

    def _coded(self, group: Any) -> list[str]:
        """Text that takes under three bytes a row has few distinct values."""
        return [
            column.path_in_schema
            for column in map(group.column, range(group.num_columns))
            if self.schema.get(column.path_in_schema) == pl.String
            and column.physical_type == "BYTE_ARRAY"
            and column.total_uncompressed_size < 3 * group.num_rows
        ]


def _stamp(path: Path) -> tuple[int, int]:
    with _reading(str(path)):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


def _as_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype == dtype:
        return column
    return as_text(column) if dtype == pl.String else column.cast(dtype)


def _schema_of(stored: Any, title: str, keys: Mapping[str, pl.DataType]) -> dict[str, pl.DataType]:
    if len(set(stored.names)) < len(stored.names):
        raise InputError(f"{title!r} has two columns of one name. Rename one of them.")
    with _reading(title):
        own = dict(pl.Schema(stored))
    return own | {name: dtype for name, dtype in keys.items() if name not in own}


def _kind(dtype: pl.DataType) -> object:
    if dtype.base_type() in (pl.String, pl.Categorical, pl.Enum):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return ("date", getattr(dtype, "time_zone", None))
    return "number" if dtype.is_numeric() else dtype


@contextmanager
def _reading(title: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"{title!r} cannot be opened. Check its rights and, on a cluster, that every worker "
            "sees it under the same path."
        ) from error
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise damaged(repr(title), "Parquet") from error
