"""Numbers as people write them: 1,234.5, 1.234,5, (12), 5%, $3."""

from collections.abc import Callable

import polars as pl

_CURRENCY = "[$€£¥₹]"
_ENDING = r"(?:[eE][-+]?\d+)?"
# What a number looks like under each decimal mark. 12,34,567 is Indian grouping.
_FORMS = {
    ".": rf"^-?(?:(?:\d+\.?\d*|\.\d+){_ENDING}|[1-9]\d{{0,2}}(?:,\d\d\d?)*,\d{{3}}(?:\.\d*)?)$",
    ",": rf"^-?(?:(?:\d+,?\d*|,\d+){_ENDING}|[1-9]\d{{0,2}}(?:\.\d{{3}})+(?:,\d*)?)$",
}
_INFINITY = "^-?(?i:inf|infinity)$"
_LOOKALIKES = dict(zip("−–－．，％０１２３４５６７８９", "---.,%0123456789", strict=True))
_OTHER = {".": ",", ",": "."}
# One thousand and one, or one and a thousandth.
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


class UnreadableError(Exception):
    """A cell that stops its column being read. Whoever knows the file adds the row."""

    def __init__(self, cell: str, problem: str) -> None:
        self.cell, self.problem = cell, problem


def parse_numbers(
    text: pl.Series, decimal: str | None, usual_mark: Callable[[], str | None]
) -> pl.Series:
    """Integers if all are written as such, else floats; null where a cell is not a number.

    Unless `decimal` is given, the column's own cells settle the decimal mark. If none does,
    `usual_mark` is asked what the rest of the file shows.
    """
    if (plain := parse_plain(text, decimal)) is not None:
        return plain

    bare = _undress(text)
    mark = decimal or _settle_mark(text, bare, usual_mark)
    digits = bare.str.replace_all(_OTHER[mark], "", literal=True).str.replace(",", ".")
    valid = bare.str.contains(_FORMS[mark]) | bare.str.contains(_INFINITY)
    numbers = _cast(digits.set(~valid.fill_null(True), None))
    percent = text.str.ends_with("%").fill_null(False)
    return (numbers / 100).zip_with(percent, numbers.cast(pl.Float64)) if percent.any() else numbers


def parse_plain(text: pl.Series, decimal: str | None) -> pl.Series | None:
    """The quick way, for a column of nothing but digits and a mark that its start makes certain."""
    marks = {decimal} if decimal else shown_marks(text.head(200))
    if marks == {","}:
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    numbers = _cast(text)
    is_certain = len(marks) == 1 or numbers.dtype.is_integer()
    return numbers if is_certain and numbers.null_count() == text.null_count() else None


def looks_numeric(text: pl.Series) -> pl.Series:
    # Undressing is slow, and words and identifiers need none.
    possible = text.str.contains(r"^[^a-df-zA-DF-Z]*\d[^a-df-zA-DF-Z]*$|(?i:inf)")
    if not possible.any():
        return possible
    return _undress(text).str.contains("|".join([*_FORMS.values(), _INFINITY]))


def shown_marks(text: pl.Series) -> set[str]:
    """The decimal marks that some cell here can only be read with."""
    return {mark for mark, count in _votes(_undress(text)).items() if count}


def _votes(bare: pl.Series) -> dict[str, float]:
    fits = {mark: bare.str.contains(form) for mark, form in _FORMS.items()}
    return {mark: float((fits[mark] & ~fits[_OTHER[mark]]).sum()) for mark in fits}


def _settle_mark(text: pl.Series, bare: pl.Series, usual_mark: Callable[[], str | None]) -> str:
    votes = _votes(bare)
    if any(votes.values()):
        # Cells that need the other mark come out null, and are reported as not numbers.
        return max(votes, key=votes.__getitem__)
    ambiguous = text.filter(bare.str.contains(AMBIGUOUS))
    mark = usual_mark() if len(ambiguous) else "."
    if mark is None:
        raise UnreadableError(
            ambiguous[0],
            "whose mark may be a decimal mark or may group thousands. "
            'Name the decimal mark with `decimal="."` or `decimal=","`.',
        )
    return mark


def _undress(text: pl.Series) -> pl.Series:
    """Only a leading minus, digits and marks."""
    if not text.str.contains(r"[^-\d.,eE]|-$").any():
        return text
    # A column in two currencies is not one quantity, so only the first symbol is removed.
    for symbol in text.str.extract(f"({_CURRENCY})").drop_nulls().head(1):
        text = text.str.replace(rf"\s*[{symbol}]\s*", "")
    return (
        text.str.replace_many(_LOOKALIKES)
        .str.replace(r"\s*%$", "")
        .str.replace(r"^\+", "")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
        .str.replace_all(r"[\s'’](\d{3})\b", "${1}")
    )


def _cast(text: pl.Series) -> pl.Series:
    floats = text.cast(pl.Float64, strict=False)
    if text.head(200).str.contains(".", literal=True).any():
        return floats
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == floats.null_count() else floats
