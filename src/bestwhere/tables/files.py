"""The one reader of files. A file's first bytes, not its name, say what it is."""

import codecs
import re
import warnings
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import polars as pl
from charset_normalizer import from_bytes

from bestwhere.errors import InputError, check_choice, check_whole, suggests_options
from bestwhere.storage import PathLike
from bestwhere.tables.cells import Kind
from bestwhere.tables.content import PARQUET_MARK, Content, damaged
from bestwhere.tables.dates import ORDERS
from bestwhere.tables.delimited import read_delimited
from bestwhere.tables.header import Names
from bestwhere.tables.raw import RawTable
from bestwhere.tables.records import read_records

# A table has too few words to tell one code page from another, so only the commonest is tried.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_COLUMNAR = {PARQUET_MARK: "Parquet", b"ARROW1\0": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}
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
        A `UnicodeWarning` shows the characters of a file that is taken for Windows-1252.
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
    raw = open_table(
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
    return raw.read(columns, kinds)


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
) -> RawTable:
    """The table whose header holds `wanted`. With `whole`, every cell is kept as it was saved."""
    separator = _check_options(separator, encoding, decimal, dates, footer)
    title = "Standard input" if path == "-" else repr(str(path))
    content = Content.of(path)
    raw: RawTable | None
    try:
        start = content.read(_START_SIZE)
        if start[:4] in _WORKBOOKS:
            from bestwhere.tables.workbooks import read_workbook

            raw = read_workbook(content.read(), wanted, sheet, title)
        elif sheet is not None:
            raise InputError(f"{title} is not a workbook, so it has no sheets. Leave out `sheet=`.")
        elif forms := [form for mark, form in _COLUMNAR.items() if start.startswith(mark)]:
            raw = _read_columnar(content, forms[0], () if whole else wanted, title)
        else:
            content, encoding = _as_utf8(content, start, encoding, title)
            opening = content.read(4000).decode("utf-8-sig", "ignore")
            if _JSON.search(opening):
                raw = read_records(content.read().removeprefix(codecs.BOM_UTF8))
            else:
                raw = read_delimited(
                    content, wanted, separator, decimal, as_text=None if whole else as_text
                )
    except (OSError, EOFError, zlib.error) as error:
        if not content.is_gzipped:
            raise
        raise damaged(title, "gzip") from error
    except UnicodeError as error:
        tried = codecs.lookup(encoding).name if encoding else "UTF-8 or Windows-1252"
        raise InputError(
            f"{title} is not {tried} text throughout. Save it as UTF-8, or name its encoding, "
            f'as in `encoding="{"cp1252" if tried == "utf-8" else "cp1251"}"`.'
        ) from error
    if raw is None:
        raise InputError(f"{title} is empty. Give a table with a header and rows.")
    n_rows = max(0, raw.cells.height - (footer or 0))
    return replace(
        raw,
        cells=raw.cells.head(n_rows),
        rows=raw.rows.head(n_rows),
        encoding=encoding or "utf_8",
        decimal=decimal,
        dates=dates,
        check_totals=raw.is_grid and footer is None,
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
    if footer is not None:
        check_whole("footer", footer, 0)
    if separator is None:
        return None
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator, separator)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError(f"{separator!r} cannot part cells. Give `separator=` one ASCII character.")
    return separator


def _as_utf8(content: Content, start: bytes, named: str | None, title: str) -> tuple[Content, str]:
    """The text in UTF-8, which is all that Polars reads, and the encoding that it was saved in."""
    if len(start) == _START_SIZE:
        # Cut between characters. In UTF-16 and UTF-32, the byte-order mark says it all.
        start = start[:8] if start.startswith(_WIDE_MARKS) else start.rstrip(bytes(range(128, 256)))
    # Judged on one character, only decoding counts. Judged on more, "£5" passes for "Â£5".
    options: Any = {"steps": 1, "chunk_size": 1, "threshold": 1e9, "preemptive_behaviour": False}
    found = from_bytes(start, cp_isolation=_ENCODINGS, **options).best()
    encoding = named or (found and found.encoding)
    if not encoding or "\0" in start[:20].decode(encoding, "ignore"):
        raise UnicodeError
    if codecs.lookup(encoding).name == "utf-8":
        return content, encoding
    text = content.read().decode(encoding)
    if encoding == "cp1252" and not named:
        characters = "".join(sorted(c for c in set(text[:_START_SIZE]) if not c.isascii()))
        warnings.warn(
            f"{title} does not say its encoding. Read as Windows-1252, it holds {characters!r}. "
            'If those are wrong, name the right one, as in `encoding="cp1250"`.',
            UnicodeWarning,
            stacklevel=2,
        )
    return Content(text.encode()), encoding


def _read_columnar(content: Content, form: str, wanted: Sequence[str], title: str) -> RawTable:
    stored = content.read() if content.is_gzipped else content.stored
    try:
        if form == "Arrow stream":
            lazy = pl.read_ipc_stream(content.read()).lazy()
        else:
            lazy = (pl.scan_ipc if form == "Arrow" else pl.scan_parquet)(stored, glob=False)
        header = lazy.collect_schema().names()
        names = Names(header)
        found = [names.matching(name) for name in wanted]
        # If a name is not there, all are kept so that the message can offer the nearest.
        if found and all(found):
            lazy = lazy.select(pl.nth(sorted({place for places in found for place in places})))
        cells = (lazy if all(found) else lazy.head(0)).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise damaged(title, form) from error
    return RawTable.of(cells, declared=True)
