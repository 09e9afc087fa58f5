"""The one reader of files. A file's first bytes, not its name, say what it is."""

import codecs
import gzip
import re
import sys
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import polars as pl
from charset_normalizer import from_bytes

from bestwhere.errors import InputError, check_choice, suggests_options
from bestwhere.storage import PathLike
from bestwhere.tables.cells import Kind
from bestwhere.tables.dates import ORDERS
from bestwhere.tables.delimited import read_delimited
from bestwhere.tables.header import Names
from bestwhere.tables.records import read_records
from bestwhere.tables.source import Source

# Likeliest first: almost any bytes can be read as Windows-1252.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_COLUMNAR = {b"PAR1\x15": "Parquet", b"ARROW1\0": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\A(?:(?://|#|```).*\n)?\s*(?:\[\s*)?\{\s*"')
_START_SIZE = 2**20


@suggests_options
def read_table(
    path: PathLike,
    *,
    columns: Sequence[str] | None = None,
    kinds: Mapping[str, Kind] | None = None,
    text: Sequence[str] = (),
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    footer: int | None = None,
) -> pl.DataFrame:
    """Read a table as people save it, refusing whatever could be read in two ways.

    Parameters
    ----------
    path : str or path
        A CSV, TSV, Excel, Parquet, Arrow or JSON Lines file, gzipped or not. ``"-"`` is standard
        input. The name is taken literally.
    columns : sequence of str, optional
        The columns to read, by name or by a pattern such as ``"pred_*"``; all by default. Letter
        case and stray spaces do not matter, and a column comes back under the name asked for.
        They locate the header below any title, and only they can cause a refusal.
    kinds : mapping of str to {"number", "date", "boolean", "text", "label"}, optional
        What some columns must hold. Others are what most of their cells are. A label is of
        whichever kind fits every cell, and text if none does.
    text : sequence of str, optional
        Columns to read as text: short for giving them that kind.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. By default, the one that has `columns`.
    separator : str, optional
        The character between cells. By default the tab, semicolon, comma or bar in the header.
    encoding : str, optional
        Needed for anything but UTF-8, UTF-16 or UTF-32 with a byte-order mark, and Windows-1252.
    decimal : {".", ","}, optional
        The decimal mark, for when the file leaves ``1.001`` open.
    dates : {"day-first", "month-first", "year-first"}, optional
        The order in dates, for when a column leaves ``03/04/2020`` open.
    footer : int, optional
        How many rows to leave out at the end. By default none, and a row of totals is refused.

    Returns
    -------
    polars.DataFrame
        One row for each row of the file that is not blank.

    Raises
    ------
    InputError
        Naming the column, the row and the option that settles the matter.
    """
    if columns is not None:
        columns = [columns] if isinstance(columns, str) else list(map(str, columns))
    kinds = {**(kinds or {}), **dict.fromkeys([text] if isinstance(text, str) else text, "text")}
    for kind in kinds.values():
        check_choice("kinds", kind, get_args(Kind))
    source = open_table(
        path,
        columns or (),
        as_text=[name for name, kind in kinds.items() if kind in ("text", "label")],
        sheet=sheet,
        separator=separator,
        encoding=encoding,
        decimal=decimal,
        dates=dates,
        footer=footer,
    )
    return source.read(columns, kinds)


def open_table(
    path: PathLike,
    wanted: Sequence[str] = (),
    *,
    as_text: Collection[str] = (),
    whole: bool = False,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    footer: int | None = None,
) -> Source:
    """The table whose header holds `wanted`. With `whole`, every cell is kept as it was saved."""
    separator = _check_options(separator, encoding, decimal, dates, footer)
    title = "Standard input" if path == "-" else repr(str(path))
    start, content = _content(path, title)
    source: Source | None
    if start[:4] in _WORKBOOKS:
        source = _read_workbook(_as_bytes(content), wanted, sheet, title)
    elif sheet is not None:
        raise InputError(f"{title} is not a workbook, so it has no sheets. Leave out `sheet=`.")
    elif form := next((form for mark, form in _COLUMNAR.items() if start.startswith(mark)), None):
        source = _read_columnar(content, form, () if whole else wanted, title)
    else:
        encoding = encoding or _encoding_of(start)
        read_csv = partial(
            read_delimited,
            wanted=wanted,
            separator=separator,
            decimal=decimal,
            as_text=None if whole else as_text,
        )
        try:
            source = _read_text(content, start, encoding, read_csv)
        except UnicodeError as error:
            raise InputError(
                f"{title} is not {codecs.lookup(encoding).name} text throughout. Save it as UTF-8, "
                'or name its encoding, as in `encoding="cp1252"`.'
            ) from error
    if source is None:
        raise InputError(f"{title} is empty. Give a table with a header and rows.")
    n_rows = max(0, source.cells.height - (footer or 0))
    return replace(
        source,
        cells=source.cells.head(n_rows),
        rows=source.rows.head(n_rows),
        encoding=encoding or "utf_8",
        decimal=decimal,
        dates=dates,
        check_totals=source.is_grid and footer is None,
    )


def _check_options(
    separator: str | None,
    encoding: str | None,
    decimal: str | None,
    dates: str | None,
    footer: int | None,
) -> str | None:
    try:
        b"a".decode(encoding or "utf_8", "ignore")
    except LookupError as error:
        raise InputError(f'{encoding!r} is not an encoding. Try `encoding="cp1252"`.') from error
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if dates is not None:
        check_choice("dates", dates, ORDERS)
    if footer is not None and (not isinstance(footer, int) or footer < 0):
        raise InputError(f"`footer=` counts rows, so it cannot be {footer!r}. Give 0 or more.")
    if separator is None:
        return None
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError(f"{separator!r} cannot part cells. Give `separator=` one ASCII character.")
    return separator


def _content(path: PathLike, title: str) -> tuple[bytes, Path | bytes]:
    """The first bytes, and the file itself if it can be read in place or else all its bytes."""
    file = Path(path).expanduser()
    if path != "-" and not file.exists():
        raise InputError(f"There is no file {title}. Check its name and folder.")
    if path != "-" and file.is_dir():
        raise InputError(f"{title} is a folder. Give one file.")
    content: Path | bytes = file
    if path != "-" and file.is_file():
        with file.open("rb") as stream:
            start = stream.read(_START_SIZE)
    else:
        content = sys.stdin.buffer.read() if path == "-" else file.read_bytes()
        start = content[:_START_SIZE]
    if not start.startswith(b"\x1f\x8b"):
        return start, content
    try:
        data = gzip.decompress(_as_bytes(content))
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(title, "gzip file") from error
    return data[:_START_SIZE], data


def _as_bytes(content: Path | bytes) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content


def _read_text(
    content: Path | bytes,
    start: bytes,
    encoding: str,
    read_csv: Callable[[Path | bytes], Source | None],
) -> Source | None:
    opening = start[:4000].decode(encoding, "ignore").removeprefix("\ufeff")
    if "\0" in opening[:20]:
        raise UnicodeError
    if codecs.lookup(encoding).name != "utf-8":
        content = _as_bytes(content).decode(encoding).encode()
    if _JSON.search(opening):
        return read_records(_as_bytes(content).removeprefix(codecs.BOM_UTF8))
    return read_csv(content)


def _encoding_of(start: bytes) -> str:
    if len(start) == _START_SIZE:
        # Cut between two characters, in whichever of the encodings it is.
        start = start[: next((n for n in range(_START_SIZE - 4, 0, -4) if start[n] < 0x80), 0)]
    # Every encoding that fits is kept, because the library's own ranking takes symbols for noise.
    matches = from_bytes(start, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default="utf_8")


def _read_workbook(
    data: bytes, wanted: Sequence[str], sheet: str | int | None, title: str
) -> Source | None:
    from fastexcel import FastExcelError

    from bestwhere.tables.workbooks import read_workbook

    try:
        return read_workbook(data, wanted, sheet)
    except FastExcelError as error:
        raise InputError(
            f"{title} is a ZIP archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save the sheet again."
        ) from error


def _read_columnar(content: Path | bytes, form: str, wanted: Sequence[str], title: str) -> Source:
    try:
        if form == "Arrow stream":
            lazy = pl.read_ipc_stream(_as_bytes(content)).lazy()
        elif form == "Arrow":
            lazy = pl.scan_ipc(content, glob=False)
        else:
            lazy = pl.scan_parquet(content, glob=False)
        header = lazy.collect_schema().names()
        names = Names(header)
        found = [names.matching(name) for name in wanted]
        # If a name is not there, all are kept so that the message can offer the nearest.
        if found and all(found):
            lazy = lazy.select(pl.nth(sorted({place for places in found for place in places})))
        cells = (lazy if all(found) else lazy.head(0)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _damaged(title, f"{form} file") from error
    rows = pl.int_range(1, cells.height + 1, dtype=pl.UInt32, eager=True)
    return Source(tuple(cells.columns), cells, rows, declared=True, implied_mark=".")


def _damaged(title: str, form: str) -> InputError:
    return InputError(f"{title} is a damaged or unfinished {form}. Write or copy it again.")
