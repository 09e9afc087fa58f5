"""Tables written whole or not at all, in the format that the file's name asks for."""

import gzip
import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, cast

import polars as pl
from polars.io.plugins import register_io_source

from bestwhere.errors import InputError
from bestwhere.storage import PathLike, replacing
from bestwhere.tables.cells import FORMULA_START
from bestwhere.tables.delimited import SINGLE_COLUMN
from bestwhere.tables.raw import RawTable

FORMATS = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".arrow": "arrow",
    ".feather": "arrow",
    ".ipc": "arrow",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
# What starts like a formula and is only a number, or a lone sign.
_HARMLESS = r"^[-+](?:[$€£¥₹]?[\d.,'’ \u{a0}\u{202f}]*(?:[eE][-+]?\d+)?[%$€£¥₹]?|(?i:inf))$"


class Dialect(NamedTuple):
    """How a CSV file is written."""

    separator: str = ","
    decimal_comma: bool = False
    # Excel reads a file without a byte-order mark in the computer's own code page.
    byte_order_mark: bool = False


def format_of(path: PathLike) -> str:
    """The format that a name asks for. "-" is CSV on standard output."""
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if path != "-" and suffix not in FORMATS:
        raise InputError(
            f"The name {str(path)!r} does not say which format to write. "
            "End it in .csv, .tsv, .parquet, .arrow or .jsonl."
        )
    return FORMATS.get(suffix, "csv")


def write_extended(
    raw: RawTable, added: pl.DataFrame, path: PathLike, *, shield: bool = True
) -> int:
    """Write every row and column of `raw`, then the columns of `added`.

    Text goes into CSV and TSV as it was written. The other formats have types, so there a column
    of text becomes numbers or dates if all of it is. Returns the count of `write_batches`.
    """
    if format_of(path) not in ("csv", "tsv"):
        typed = raw.labelled() if raw.is_grid else raw.cells
        return write_batches([typed.hstack(added)], path)

    decimal_comma = raw.has_decimal_comma
    separator = raw.separator
    if separator is None or separator in (SINGLE_COLUMN, "\t", " "):
        separator = ";" if decimal_comma else ","
    cells = pl.DataFrame(
        [column.alias(str(place)) for place, column in enumerate([*raw.cells, *added])]
    )
    dialect = Dialect(separator, decimal_comma, raw.encoding != "utf_8")
    header = [*raw.header, *added.columns]
    return write_batches([cells], path, header=header, dialect=dialect, shield=shield)


def write_batches(
    batches: Iterable[pl.DataFrame],
    path: PathLike,
    *,
    header: Sequence[str] | None = None,
    dialect: Dialect | None = None,
    shield: bool = True,
) -> int:
    """Write one or more batches of a table's rows, and count the cells that were shielded.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe,
    which the reader takes off again. `header` may repeat names, as the table's own cannot.
    """
    form, remaining = format_of(path), iter(batches)
    first = next(remaining)
    with ExitStack() as stack:
        stream: IO[bytes] = io.BytesIO()
        if path != "-":
            stream = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if str(path).lower().endswith(".gz"):
            stream = cast(IO[bytes], stack.enter_context(gzip.open(stream, "wb", compresslevel=6)))
        if form not in ("csv", "tsv"):
            _sink(first, remaining, stream, form)
            return 0
        count, header, dialect = 0, header or first.columns, dialect or Dialect()
        for place, column in enumerate(first):
            if column.dtype.is_nested() or column.dtype == pl.Binary:
                raise InputError(
                    f"Column {header[place]!r} holds {column.dtype}, which CSV cannot. "
                    "Write a .parquet file instead."
                )
        separator = "\t" if form == "tsv" else dialect.separator
        names = pl.Series(header, dtype=pl.String).to_frame().transpose()
        for table in chain([names, first], remaining):
            cells, n_shielded = _shielded(table) if shield else (table, 0)
            count += n_shielded
            cells.with_columns(pl.selectors.duration().dt.to_string()).write_csv(
                stream,
                include_header=False,
                include_bom=dialect.byte_order_mark and table is names,
                separator=separator,
                decimal_comma=dialect.decimal_comma,
            )
            if isinstance(stream, io.BytesIO):
                # Written by Python, because Polars reports a closed pipe as any other failure.
                sys.stdout.buffer.write(stream.getbuffer())
                stream = io.BytesIO()
        return count


def _sink(
    first: pl.DataFrame, others: Iterator[pl.DataFrame], stream: IO[bytes], form: str
) -> None:
    failures: list[BaseException] = []

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield first
            yield from (_typed_like(first, table) for table in others)
        except Exception as error:
            # Polars would pass it on as an error of its own.
            failures.append(error)

    table = register_io_source(batches, schema=first.schema)
    if form == "parquet":
        table.sink_parquet(stream)
    elif form == "arrow":
        table.sink_ipc(stream)
    else:
        table.sink_ndjson(stream)
    if failures:
        raise failures[0]


def _typed_like(first: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    if table.schema == first.schema:
        return table
    table = pl.concat([first.clear(), table], how="vertical_relaxed")
    for name, dtype in first.schema.items():
        if table.schema[name] != dtype:
            raise InputError(
                f"Column {name!r} holds {dtype} in the first rows and {table.schema[name]} later. "
                "Give it one type throughout."
            )
    return table


def _shielded(table: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    def is_formula(text: pl.Expr) -> pl.Expr:
        return text.str.contains(f"^{FORMULA_START}") & ~text.str.contains(_HARMLESS)

    text = (pl.selectors.string(include_categorical=True) | pl.selectors.enum()).cast(pl.String)
    # Every start of a formula sorts before the digits or between them and the letters, and
    # comparing is much quicker than matching.
    suspects = text.filter((text < "0") | ((text >= "=") & (text < "A")))
    counts = {column.name: column[0] for column in table.select(is_formula(suspects).sum())}
    text = pl.selectors.by_name([name for name in counts if counts[name]]).cast(pl.String)
    shielded = pl.when(is_formula(text)).then(text.str.replace("^", "'")).otherwise(text)
    return table.with_columns(shielded), sum(counts.values())
