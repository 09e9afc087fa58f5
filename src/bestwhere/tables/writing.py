"""Tables written whole or not at all, in the format that the file's name asks for."""

import gzip
import io
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import polars as pl

from bestwhere.errors import InputError
from bestwhere.storage import PathLike, replacing
from bestwhere.tables.cells import FORMULA_START
from bestwhere.tables.delimited import SINGLE_COLUMN
from bestwhere.tables.source import Source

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


@dataclass(frozen=True)
class Dialect:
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
    source: Source, added: pl.DataFrame, path: PathLike, *, shield: bool = True
) -> int:
    """Write every row and column of `source`, then the columns of `added`.

    Text goes into CSV and TSV as it was written. The other formats have types, so there a column
    of text becomes numbers or dates if all of it is. Returns the count of `write_table`.
    """
    for name in added.columns:
        if source.names.named(name):
            raise InputError(
                f"The file already has a column {name!r}. Set the new ones apart with `prefix=`."
            )
    if format_of(path) not in ("csv", "tsv"):
        return write_table(
            (source.labelled() if source.is_grid else source.cells).hstack(added), path
        )

    decimal_comma = (source.decimal or "".join(source.marks)) == ","
    separator = source.separator
    if separator is None or separator in (SINGLE_COLUMN, "\t", " "):
        separator = ";" if decimal_comma else ","
    cells = pl.DataFrame(
        [column.alias(str(place)) for place, column in enumerate([*source.cells, *added])]
    )
    dialect = Dialect(separator, decimal_comma, source.encoding != "utf_8")
    header = [*source.header, *added.columns]
    return write_table(cells, path, header=header, dialect=dialect, shield=shield)


def write_table(
    table: pl.DataFrame,
    path: PathLike,
    *,
    header: Sequence[str] | None = None,
    dialect: Dialect | None = None,
    shield: bool = True,
) -> int:
    """Write `table`, gzipped if the name ends in .gz, and count the cells that were shielded.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe,
    which the reader takes off again. `header` may repeat names, as the table's own cannot.
    """
    form = format_of(path)
    with ExitStack() as stack:
        stream: IO[bytes]
        if path == "-":
            # Written by Python, because Polars reports a closed pipe as any other failure.
            stream = held = io.BytesIO()
            stack.callback(lambda: sys.stdout.buffer.write(held.getbuffer()))
        else:
            stream = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if str(path).lower().endswith(".gz"):
            stream = cast(IO[bytes], stack.enter_context(gzip.open(stream, "wb", compresslevel=6)))
        if form == "parquet":
            table.write_parquet(stream)
        elif form == "arrow":
            table.write_ipc(stream)
        elif form == "jsonl":
            table.write_ndjson(stream)
        else:
            dialect = dialect or Dialect()
            return _write_text(table, stream, header or table.columns, dialect, form, shield)
    return 0


def _write_text(
    table: pl.DataFrame,
    stream: IO[bytes],
    header: Sequence[str],
    dialect: Dialect,
    form: str,
    shield: bool,
) -> int:
    for column in table:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            raise InputError(
                f"Column {header[table.get_column_index(column.name)]!r} holds {column.dtype}, "
                "which CSV cannot. Write a .parquet file instead."
            )
    columns = [pl.Series(header, dtype=pl.String), *table]
    shielded = [_shielded(column) if shield else (column, 0) for column in columns]
    names, *columns = (column for column, _ in shielded)
    separator = "\t" if form == "tsv" else dialect.separator
    names.to_frame().transpose().write_csv(
        stream, include_header=False, separator=separator, include_bom=dialect.byte_order_mark
    )
    pl.DataFrame(columns).write_csv(
        stream, include_header=False, separator=separator, decimal_comma=dialect.decimal_comma
    )
    return sum(count for _, count in shielded)


def _shielded(column: pl.Series) -> tuple[pl.Series, int]:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column, 0
    text = column.cast(pl.String)
    # Every start of a formula sorts before the digits or between them and the letters, and
    # comparing is much quicker than matching.
    suspects = ((text < "0") | ((text >= "=") & (text < "A"))).arg_true()
    suspects = suspects.filter(~text.gather(suspects).str.contains(_HARMLESS))
    formulas = suspects.filter(text.gather(suspects).str.contains(f"^{FORMULA_START}"))
    if formulas.is_empty():
        return column, 0
    return text.clone().scatter(formulas, "'" + text.gather(formulas)), len(formulas)
