"""A file's cells as they were saved, and the columns asked for as typed values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from bestwhere.errors import InputError, listing, suggestion
from bestwhere.tables.cells import Conventions, Kind, interpret, tidy
from bestwhere.tables.header import Names, are_numbers, is_pattern
from bestwhere.tables.numbers import UnreadableError, looks_numeric, shown_marks

_TOTALS = (
    r"(?i)^(?:(?:grand |sub)?total(?:s|e|\b.{0,10})|totaal|sum|summe|somme|suma|gesamt\w*"
    "|average|mean|合計|合计|总计|итого):?$"
)


@dataclass(frozen=True, eq=False)
class RawTable:
    """One table of a file.

    `cells` has a column for each name in `header`, in that order, under unique names of its own.
    `rows` holds each row's number as someone who opens the file would count it.
    """

    header: tuple[str, ...]
    cells: pl.DataFrame
    rows: pl.Series
    first_row: int = 1
    # Parquet and Arrow declare their types, so their text is text.
    declared: bool = False
    separator: str | None = None
    encoding: str = "utf_8"
    # The decimal mark that the format itself implies, if no column says otherwise.
    implied_mark: str | None = None
    decimal: str | None = None
    dates: str | None = None
    # From a spreadsheet or delimited text, where nothing marks a cell as text.
    is_grid: bool = False
    check_totals: bool = False

    @classmethod
    def of(cls, cells: pl.DataFrame, *, declared: bool) -> Self:
        """For a format that names its columns itself, and counts its rows from 1."""
        rows = pl.int_range(1, cells.height + 1, dtype=pl.UInt32, eager=True)
        return cls(tuple(cells.columns), cells, rows, declared=declared, implied_mark=".")

    @property
    def titles(self) -> list[str]:
        return [name.strip() or f"column_{place}" for place, name in enumerate(self.header, 1)]

    @cached_property
    def names(self) -> Names:
        return Names(self.header)

    def read(self, columns: Sequence[str] | None, kinds: Mapping[str, Kind]) -> pl.DataFrame:
        """The columns, each under the name it was asked by; all of them for None."""
        places = self._places(columns)
        expected = {place: kind for name, kind in kinds.items() for place in self._find(name)}
        stored = self.cells.get_columns()
        self.refuse_totals([stored[place] for place in places.values()])
        return pl.DataFrame(
            [
                self._typed(name, stored[place], expected.get(place)).alias(name)
                for name, place in places.items()
            ]
        )

    def column(self, name: str, kind: Kind) -> pl.Series:
        """One column, whose name is not a pattern."""
        return self._typed(name, self.written(name), kind).alias(name)

    def written(self, name: str) -> pl.Series:
        """One column's cells as they were saved."""
        places = self.names.named(name)
        if len(places) != 1:
            raise _repeated(name) if places else self._absent(name)
        return self.cells.to_series(places[0])

    def labelled(self) -> pl.DataFrame:
        """Every column, as whichever kind fits all of it. Repeated names are numbered."""
        columns: dict[str, pl.Series] = {}
        for place, (title, cells) in enumerate(zip(self.titles, self.cells, strict=True), 1):
            while title in columns:
                title = f"{title}_{place}"
            columns[title] = self._typed(title, cells, "label")
        return pl.DataFrame(columns)

    @property
    def cautions(self) -> list[str]:
        """In a file of one column, an empty cell cannot be told from a blank line."""
        if len(self.header) > 1 or self.rows.is_empty():
            return []
        n_skipped = self.rows[-1] - self.first_row + 1 - len(self.rows)
        return [f"Empty rows were left out: {n_skipped:,}."] if n_skipped else []

    def name_row(self, position: int) -> str:
        return f"the file's row {self.rows[position]:,}"

    @property
    def has_decimal_comma(self) -> bool:
        if self.decimal:
            return self.decimal == ","
        commas = self.cells[:1000, :100].select(pl.selectors.string().str.contains(",").any())
        return any(column[0] for column in commas) and self.marks == {","}

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the file's columns of numbers show."""
        marks: set[str] = set()
        for column in self.cells[:1000, :100]:
            if column.dtype == pl.String:
                text = tidy(column).drop_nulls()
                if 2 * looks_numeric(text).sum() > len(text):
                    marks |= shown_marks(text)
            elif column.dtype.is_float() and self.separator:
                marks.add(".")
        return marks

    def _typed(self, name: str, cells: pl.Series, kind: Kind | None) -> pl.Series:
        if cells.dtype != pl.String or (self.declared and kind in (None, "text", "label")):
            return _retyped(name, cells, kind)
        conventions = Conventions(self.decimal, self.dates, lambda: self._mark_for(cells))
        try:
            return interpret(cells, kind, conventions)
        except UnreadableError as error:
            found = tidy(cells).str.to_lowercase() == error.cell.lower()
            row = self.name_row(found.arg_true()[0])
            raise InputError(
                f"Column {name!r} holds {error.cell[:40]!r} in {row}, {error.problem}"
            ) from None

    def _mark_for(self, cells: pl.Series) -> str | None:
        """Commas between cells show that 1.001 is a decimal, but not that "1,001" is none."""
        if len(self.marks) == 1:
            return next(iter(self.marks))
        return None if self.marks or cells.str.contains(",").any() else self.implied_mark

    def _places(self, columns: Sequence[str] | None) -> dict[str, int]:
        titles = self.titles
        pairs = [(title, place) for place, title in enumerate(titles)] if columns is None else []
        for name in columns or ():
            is_exact = bool(self.names.named(name))
            pairs += [(name if is_exact else titles[place], place) for place in self._find(name)]
        places: dict[str, int] = {}
        for title, place in pairs:
            if places.setdefault(title, place) != place:
                raise _repeated(title)
        return places

    def _find(self, name: str) -> list[int]:
        if found := self.names.matching(name):
            return found
        raise self._absent(name)

    def _absent(self, name: str) -> InputError:
        if are_numbers(self.header):
            return InputError(
                f"There is no column {name!r}: the file starts with {listing(self.header, 3)}. "
                "Add a first row that names the columns."
            )
        problem = "No column matches" if is_pattern(name) else "There is no column"
        advice = suggestion(name, filter(None, self.header))
        pieces = [piece for cell in self.header for piece in re.split(r"[\s,;|]+", cell)]
        if self.separator and (name in pieces or self.separator in name):
            advice += " If the cells were parted wrongly, give `separator=`."
        return InputError(f"{problem} {name!r}. {advice}")

    def refuse_totals(self, used: Sequence[pl.Series] = ()) -> None:
        if not self.check_totals or self.cells.height < 3:
            return
        last = self.cells.row(-1)
        words = [place for place, cell in enumerate(last) if isinstance(cell, str)]
        labels = pl.Series([last[place] for place in words], dtype=pl.String).str.strip_chars()
        labelled = any(
            (self.cells.to_series(words[found]) == last[words[found]]).sum() == 1
            for found in labels.str.contains(_TOTALS).arg_true()
        )
        if labelled or self._ends_in_sums(used):
            raise InputError(
                f"The file's last row, {self.rows[-1]:,}, looks like a row of totals. "
                "Leave it out with `footer=1`, or keep it with `footer=0`."
            )

    def _ends_in_sums(self, used: Sequence[pl.Series]) -> bool:
        """Whether each column of numbers ends in the sum of the rest."""
        conventions = Conventions(self.decimal, None, lambda: None)
        n_sums = 0
        # Columns that are numbers already come first: they are quick to test.
        for column in sorted(used, key=lambda column: column.dtype == pl.String):
            if column[-1] is None:
                continue
            values = (
                interpret(column, "label", conventions) if column.dtype == pl.String else column
            )
            if not values.dtype.is_numeric() or values[-1] is None:
                continue
            rest = values[:-1].cast(pl.Float64)
            if not abs(rest.sum() - values[-1]) <= 1e-6 * abs(values[-1]):
                return False
            # Few or small numbers can add up by chance.
            n_sums += (rest != 0).sum() >= 5 and (rest.abs() < abs(values[-1])).all()
        return n_sums > 0


def from_grid(header: Sequence[str], cells: pl.DataFrame, first_row: int) -> RawTable:
    """A table without the blank rows and unnamed empty columns that spreadsheets leave."""
    kept = [
        (name, column)
        for name, column in zip(header, cells, strict=True)
        if name.strip() or not _blank(column).all()
    ]
    cells = pl.DataFrame([column for _, column in kept])
    rows = pl.int_range(first_row, first_row + cells.height, dtype=pl.UInt32, eager=True)
    # Text is slow to test, and one full column of numbers shows that no row is blank.
    if all(column.has_nulls() or column.dtype == pl.String for column in cells):
        blank = pl.repeat(True, cells.height, eager=True)
        for column in cells:
            blank &= _blank(column)
            if not blank.any():
                break
        else:
            cells, rows = cells.filter(~blank), rows.filter(~blank)
    return RawTable(tuple(name for name, _ in kept), cells, rows, first_row, is_grid=True)


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and column.null_count() < len(column):
        return (column.str.strip_chars() == "").fill_null(True)
    return column.is_null()


def _retyped(name: str, column: pl.Series, kind: Kind | None) -> pl.Series:
    """A column that the file has already typed."""
    if kind == "text" and not column.dtype.is_nested():
        return as_text(column)
    if kind == "date" and column.dtype.is_numeric() and column.null_count() < len(column):
        raise InputError(f"Column {name!r} holds numbers, not dates. Write them as 2020-01-31.")
    return column


def as_text(column: pl.Series) -> pl.Series:
    """A code is spelt alike where it is stored as a float because some are missing."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def _repeated(name: str) -> InputError:
    return InputError(f"More than one column is named {name!r}. Rename one of them.")
