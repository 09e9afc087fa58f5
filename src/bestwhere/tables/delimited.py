"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

import numpy as np
import polars as pl

from bestwhere.errors import InputError
from bestwhere.tables.content import Content
from bestwhere.tables.dates import has_short_year
from bestwhere.tables.header import SEARCHED_ROWS, Names, find_header
from bestwhere.tables.numbers import AMBIGUOUS
from bestwhere.tables.raw import RawTable, from_grid

Schema: TypeAlias = dict[str, type[pl.DataType]]

# Likeliest first where a header holds several: names hold commas more often than semicolons.
_SEPARATORS = "\t;,|"
# The unit separator, which parts nothing in a file of one column.
SINGLE_COLUMN = "\x1f"
_WORDS = re.compile(r"[\w .'\r\n-]+")
_OPEN_QUOTE = re.compile(r'(?:^|[\t;,|])"[^"]*$')
# R's write.table parts cells with spaces, and quotes every name.
_SPACED = re.compile(r'"[^"]*" (?:"|[-\d]|NA|TRUE|FALSE)')
_DECIMAL_COMMA = re.compile(r",-?\d+,\d+(?:,|\s*$)")
# Polars takes text that starts so, as "x^2" does, for compressed data, and finds no rows in it.
_ZLIB_MARKS = (b"x^", b"x\xda")
_BLOCK_SIZE = 2**17
_INTEGER = r"^-?(?:0|[1-9]\d{0,17})$"
_DECIMAL = r"^-?(?:(?:0|[1-9]\d*)\.\d+(?:[eE][-+]?\d+)?|\d[eE][-+]\d+)$"


def read_delimited(
    content: Content,
    wanted: Sequence[str],
    separator: str | None,
    decimal: str | None,
    *,
    as_text: Collection[str] | None,
) -> RawTable | None:
    """The table in UTF-8 text. Columns in `as_text`, or all for None, keep their characters."""
    with content.lines() as stream:
        lines = list(islice(stream, SEARCHED_ROWS))
    top = find_header((_split(_record_at(lines, n), separator) for n in range(len(lines))), wanted)
    if top is None:
        return None
    record = _record_at(lines, top)
    n_above = top + len(io.StringIO(record, newline="").readlines())
    rows = [line for line in lines[n_above:] if line.strip()]
    separator = separator or _separator_of(record)
    if separator == SINGLE_COLUMN and rows and all(map(_SPACED.match, rows)):
        separator = " "
    header = _split(record, separator)
    if record.startswith('"') and _have_names(rows, separator, len(header)):
        header.insert(0, "")
    line_end = "\n" if any("\n" in line for line in lines) else "\r"
    schema: Schema = {str(place): pl.String for place in range(len(header) + 1)}
    body = _Body(content, lines[:n_above], separator, line_end, schema)

    typed: set[int] = set()
    if as_text is not None and decimal != ",":
        names = Names(header)
        typed = {place for name in wanted or ["*"] for place in names.matching(name)}
        typed -= {place for name in as_text for place in names.matching(name)}
    cells = None if content.read(2) in _ZLIB_MARKS else body.parse_fast(typed)
    *columns, surplus = body.parse_slowly(top + 2) if cells is None else cells
    if surplus.null_count() < len(surplus):
        for row in (surplus.str.strip_chars() != "").arg_true().head(1):
            raise _ragged(top + 2 + row, len(header))
    raw = from_grid(header, pl.DataFrame(columns), first_row=top + 2)
    return replace(raw, separator=separator, implied_mark="." if separator == "," else None)


@dataclass(frozen=True)
class _Body:
    """The rows below the header."""

    content: Content
    lines_above: list[str]
    separator: str
    line_end: str
    # All text, with one column more than the header names, to catch what spills over.
    schema: Schema

    def parse_fast(self, typed: set[int]) -> pl.DataFrame | None:
        """By Polars, which also converts the columns that start as plain numbers or ISO dates."""
        sample = self._parse({}, n_rows=max(20, min(1000, 50_000 // len(self.schema))))
        # Polars keeps the quotes of a cell that has a space before them.
        if sample is None or sample.unpivot()["value"].str.contains(r'^ +"').any():
            return None
        plain = _plain_types(sample.select(map(str, typed))) if typed else {}
        cells = self._parse(plain) if plain else None
        return self._parse({}) if cells is None else cells

    def _parse(self, types: Schema, n_rows: int | None = None) -> pl.DataFrame | None:
        # Integers are parsed as text first, since 007 in any row makes the column one of codes.
        integers = {name: self.schema[name] for name in types if types[name] == pl.Int64}
        # With many such columns, it is quicker to see that the file has no leading zero at all.
        if 3 * len(integers) > len(self.schema) and not self._has_leading_zero():
            integers = {}
        digits = pl.selectors.by_name(integers).as_expr()
        is_padded = digits.str.starts_with("0") & (digits.str.len_bytes() > 1)
        try:
            query = pl.scan_csv(
                self.content.stored,
                has_header=False,
                schema=self.schema | types | integers,
                separator=self.separator,
                eol_char=self.line_end,
                skip_lines="".join(self.lines_above).rstrip("\r\n").count(self.line_end) + 1,
                missing_columns="insert",
                n_rows=n_rows,
                glob=False,
            )
            cells = query.with_columns(
                digits.cast(pl.Int64), padded=pl.any_horizontal(False, is_padded)
            ).collect(engine="streaming")
        except pl.exceptions.PolarsError:
            return None
        if cells["padded"].any() or any(has_short_year(c) for c in cells if c.dtype == pl.Date):
            return None
        return cells.drop("padded")

    def _has_leading_zero(self) -> bool:
        with self.content.open() as stream:
            while block := stream.read(_BLOCK_SIZE) + stream.readline():
                codes = np.frombuffer(b"\n" + block, np.uint8)
                # Spaces, line ends and the quote all come before "#".
                opens = (codes[:-2] == ord(self.separator)) | (codes[:-2] < ord("#"))
                if (opens & (codes[1:-1] == ord("0")) & (codes[2:] - ord("0") < 10)).any():
                    return True
        return False

    def parse_slowly(self, first_row: int) -> pl.DataFrame:
        """By the csv module, which takes quotes that Polars does not and can name a bad row."""
        width = len(self.schema)
        rows: list[list[str | None]] = []
        with self.content.lines() as stream:
            lines = islice(stream, len(self.lines_above), None)
            try:
                for cells in csv.reader(
                    lines, delimiter=self.separator, skipinitialspace=True, strict=True
                ):
                    if any(cell.strip() for cell in cells[width - 1 :]):
                        raise _ragged(first_row + len(rows), width - 1)
                    rows.append([cell or None for cell in (cells + [""] * width)[:width]])
            except csv.Error as error:
                raise InputError(
                    f"The file's row {first_row + len(rows):,} has a quote that does not close at "
                    'the end of its cell. Close it, and write a quote inside a quoted cell as "".'
                ) from error
        return pl.DataFrame(rows, schema=self.schema, orient="row")


def _have_names(rows: list[str], separator: str, width: int) -> bool:
    """Whether each row opens with a name of its own that the header has no cell for, as in R."""
    # Without R's quotes, the cell too many may as well be a last column that has no name.
    if not rows or not all(row.startswith('"') for row in rows):
        return False
    if separator == "," and all(map(_DECIMAL_COMMA.search, rows)):
        return False
    cells = (_split(row, separator) for row in rows)
    return len({own[0] for own in cells if len(own) == width + 1 and own[-1].strip()}) == len(rows)


def _plain_types(sample: pl.DataFrame) -> Schema:
    cell = pl.col("value")
    integer, decimal = cell.str.contains(_INTEGER), cell.str.contains(_DECIMAL)
    certain = decimal & ~cell.str.contains(AMBIGUOUS)
    shapes = (
        sample.unpivot()
        .drop_nulls()
        .with_columns(
            integer=integer,
            number=integer | decimal,
            certain=certain,
            date=cell.str.contains(r"^\d{4}-\d\d-\d\d$"),
        )
        .group_by("variable")
        .agg(pl.col("integer", "number", "date").all(), pl.col("certain").any())
    )
    return {
        name: pl.Int64 if integers else pl.Date if dates else pl.Float64
        for name, integers, numbers, dates, point_shown in shapes.iter_rows()
        if integers or dates or (numbers and point_shown)
    }


def _separator_of(line: str) -> str:
    if _SPACED.match(line):
        return " "
    # Rows mostly differ only in their words and digits, so one call serves many of them.
    return _sniff(_WORDS.sub("x", line[:2000].rstrip("\r\n")))


@lru_cache(maxsize=SEARCHED_ROWS)
def _sniff(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(line, _SEPARATORS).delimiter
    except csv.Error:
        return SINGLE_COLUMN


def _record_at(lines: list[str], start: int) -> str:
    """One line, or the few that a quoted name runs over."""
    record = lines[start]
    for line in lines[start + 1 : start + 6]:
        if record.count('"') % 2 == 0 or not _OPEN_QUOTE.search(record):
            break
        record += line
    return record


def _split(record: str, separator: str | None) -> list[str]:
    separator = separator or _separator_of(record)
    try:
        return next(csv.reader([record], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        # A cell past the csv module's limit on length: not a row of names.
        return []


def _ragged(row: int, width: int) -> InputError:
    return InputError(
        f"The file's row {row:,} has more cells than the {width:,} that its header names. "
        "Name every column, row names too, and quote any cell that holds the separator, "
        "or give the right one with `separator=`."
    )
