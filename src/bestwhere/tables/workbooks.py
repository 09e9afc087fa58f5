"""Excel and OpenDocument workbooks."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import time

import fastexcel
import polars as pl

from bestwhere.errors import InputError, listing, suggestion
from bestwhere.tables.header import SEARCHED_ROWS, Names, count_found, find_header
from bestwhere.tables.raw import RawTable, from_grid

# It logs every empty column, which Python would otherwise print.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())

_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}


@dataclass(frozen=True, eq=False)
class _Sheet:
    name: str
    # Every cell as text, from the sheet's first row. Numbers are rounded in it.
    text: pl.DataFrame
    top: int
    header: list[str]


def read_workbook(
    data: bytes, wanted: Sequence[str], sheet: str | int | None, title: str
) -> RawTable | None:
    try:
        return _read(fastexcel.read_excel(data), wanted, sheet)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{title} is a ZIP archive, or a workbook that is damaged or has a password. "
            "Unpack it, or save the sheet again."
        ) from error


def _read(
    book: fastexcel.ExcelReader, wanted: Sequence[str], sheet: str | int | None
) -> RawTable | None:
    names = book.sheet_names if sheet is None else [_sheet_name(book.sheet_names, sheet)]
    loaded = [_load(book, name, wanted, even_if_hidden=len(names) == 1) for name in names]
    sheets = [found for found in loaded if found is not None]
    if not sheets:
        return None
    whole = [found for found in sheets if count_found(found.header, wanted) == len(wanted) > 0]
    if len(whole) > 1:
        raise InputError(
            f"Sheets {listing(found.name for found in whole)} all hold the columns asked for. "
            "Choose one with `sheet=`."
        )
    best = max(
        sheets,
        key=lambda found: (count_found(found.header, wanted), found.text.height * found.text.width),
    )
    return from_grid(best.header, _cells(book, best), first_row=best.top + 2)


def _sheet_name(names: list[str], sheet: str | int) -> str:
    if isinstance(sheet, str) and (found := Names(names).named(sheet)):
        return names[found[0]]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"There is no sheet {sheet!r}. {suggestion(sheet, names)}")


def _load(
    book: fastexcel.ExcelReader, name: str, wanted: Sequence[str], *, even_if_hidden: bool
) -> _Sheet | None:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width or (sheet.visible != "visible" and not even_if_hidden):
        return None
    batch, errors = sheet.to_arrow_with_errors()
    text = pl.DataFrame(batch)
    # fastexcel empties a cell that holds an error, which would pass for a missing value.
    broken: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else []:
        row, column = error.offset_position
        code = error.detail.rpartition("(")[2].rstrip(")'")
        broken.setdefault(column, {})[row] = _ERRORS.get(code, f"#{code.upper()}!")
    text = text.with_columns(
        text.to_series(column).scatter(list(cells), list(cells.values()))
        for column, cells in broken.items()
    )
    rows = text.head(SEARCHED_ROWS).fill_null("").rows()
    top = find_header(rows, wanted)
    return None if top is None else _Sheet(name, text, top, list(rows[top]))


def _cells(book: fastexcel.ExcelReader, sheet: _Sheet) -> pl.DataFrame:
    """Each column in its own type if all its cells share one, and otherwise as text."""
    text = sheet.text.slice(sheet.top + 1)
    if text.is_empty():
        return text

    def load(dtypes: fastexcel.DType | None) -> pl.DataFrame:
        return pl.DataFrame(
            book.load_sheet(
                sheet.name,
                header_row=None,
                skip_rows=sheet.top + 1,
                schema_sample_rows=None,
                dtypes=dtypes,
            )
        )

    columns = []
    floats = None
    for written, typed in zip(text, load(None), strict=True):
        if typed.dtype != pl.String and typed.null_count() == written.null_count():
            columns.append(_plainest(typed))
            continue
        shown = written.cast(pl.Float64, strict=False)
        if shown.null_count() < len(shown):
            floats = load("float") if floats is None else floats
            exact = floats[written.name]
            written = exact.cast(pl.String).zip_with((shown != exact).fill_null(False), written)
        columns.append(written)
    return pl.DataFrame(columns)


def _plainest(column: pl.Series) -> pl.Series:
    """A workbook keeps every number as a float and every date with a time."""
    if column.dtype == pl.Datetime:
        at_midnight = (column.dt.time() == time()).all()
        return column.dt.date() if at_midnight else column.dt.cast_time_unit("us")
    if column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    return column
