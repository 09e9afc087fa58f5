"""A column of text as what it holds: numbers, dates, true and false, or text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from bestwhere.tables.dates import looks_dated, parse_dates, parse_iso
from bestwhere.tables.numbers import UnreadableError, looks_numeric, parse_numbers, parse_plain

# "label" is whichever kind fits every cell, and text if none does: for names of groups and items.
Kind: TypeAlias = Literal["number", "date", "boolean", "text", "label"]

# Missing in a column of numbers or dates. In a column of text they are names like any other.
MISSING = [
    spelling
    for word in ("NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "Null", "None", "-", "–", "—", ".", "?")
    for spelling in dict.fromkeys((word, word.lower(), word.upper()))
] + ["\\N"]
# Text that a spreadsheet would run. Written files shield it with an apostrophe.
FORMULA_START = r"[-+=@\t\r]"
TRUTH = {"true": 1, "false": 0}
_SAMPLE_SIZE = 500
_UNTIDY = r"^$|^[\s']|\s$|[\p{M}\p{Hangul}‘’]"
_PLAIN = r"^[-+]?[0-9.,]+$"
_CODES = r"^(?:0\d+|\d{20,}|9[3-9]\d{17})$"


@dataclass(frozen=True)
class Conventions:
    decimal: str | None
    dates: str | None
    # The decimal mark that the rest of the file shows, worked out only when a column needs it.
    usual_mark: Callable[[], str | None]


def interpret(cells: pl.Series, kind: Kind | None, conventions: Conventions) -> pl.Series:
    """The column as `kind`, or as the kind that most of its cells are."""
    if kind == "number" or (kind is None and cells.head(20).str.contains(_PLAIN).any()):
        plain = parse_plain(cells, conventions.decimal)
        if plain is not None and (kind or not _are_codes(cells)):
            return plain
    elif kind in (None, "date", "label") and (stamps := parse_iso(cells)) is not None:
        return stamps

    text = tidy(cells)
    if kind == "text":
        return text
    likely = kind if kind not in (None, "label") else _likely_kind(text)
    if likely == "text":
        return text

    filled = _without_missing(text)
    try:
        values = _parse(filled, likely, conventions)
    except UnreadableError:
        if kind == "label":
            return text
        raise
    if likely != kind and likely == "number" and _are_codes(filled):
        return text
    if values.null_count() == filled.null_count():
        # Versions 1.1 and 1.10 are one number and two names.
        merged = (
            kind == "label" and values.dtype.is_float() and values.n_unique() < filled.n_unique()
        )
        return text if merged else values

    strays = filled.filter(values.is_null()).drop_nulls()
    if kind == "label" or (kind is None and _are_categories(filled, strays)):
        return text
    wanted = {"number": "a number", "date": "a date", "boolean": "true or false"}[likely]
    if len(strays) > 1 and values.null_count() == len(values):
        raise UnreadableError(strays[0], f"and no cell of it is {wanted}. Choose another column.")
    remedy = "Correct or empty that cell" + ("." if kind else ", or list the column in `text=`.")
    raise UnreadableError(strays[0], f"which is not {wanted} like the rest. {remedy}")


def tidy(cells: pl.Series) -> pl.Series:
    """Text without outer spaces and with accents composed, so that equal names are equal."""
    repetitive = cells.head(_SAMPLE_SIZE).n_unique() < _SAMPLE_SIZE / 2
    some = cells.unique() if repetitive else cells
    # Quicker than the pattern: ASCII is tidy if it starts after "'" and does not end in a space.
    last = some.cast(pl.Binary).bin.get(-1, null_on_oob=True)
    is_suspect = (some < "(") | (last <= ord(" ")) | (some.str.len_chars() < some.str.len_bytes())
    if not some.filter(is_suspect).str.contains(_UNTIDY).any():
        return cells
    unshielded = cells.str.strip_chars().str.replace(f"^'({FORMULA_START})", "${1}")
    text = unshielded.str.normalize("NFC").replace("", None)
    # A curly apostrophe is a slip only where the column also has the name with a straight one.
    straight = text.str.replace_all("[‘’]", "'")
    return straight.zip_with(straight.is_in(text.implode()).fill_null(False), text)


def truth_as_digits(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace(TRUTH)


def _without_missing(text: pl.Series) -> pl.Series:
    missing = text.is_in(MISSING).fill_null(False)
    return text.set(missing, None) if missing.any() else text


def _likely_kind(text: pl.Series) -> Kind:
    if text.null_count() == len(text):
        return "number"
    sample = _without_missing(_spread(text)).drop_nulls()
    if len(sample) < _SAMPLE_SIZE / 10 < len(text):
        sample = _spread(_without_missing(text))
    if sample.is_empty():
        return "text"
    if 2 * looks_dated(sample).sum() > len(sample):
        return "date"
    if 2 * looks_numeric(sample).sum() > len(sample):
        return "number"
    return "boolean" if 2 * sample.str.to_lowercase().is_in(TRUTH).sum() > len(sample) else "text"


def _spread(text: pl.Series) -> pl.Series:
    text = text.drop_nulls()
    # An odd step, so that rows which alternate are both seen.
    return text.gather_every(len(text) // _SAMPLE_SIZE | 1)


def _parse(text: pl.Series, kind: Kind, conventions: Conventions) -> pl.Series:
    if kind == "date":
        return parse_dates(text, conventions.dates)
    if kind == "boolean":
        spellings = TRUTH | {"1": 1, "0": 0, "1.0": 1, "0.0": 0}
        return text.str.to_lowercase().replace_strict(spellings, default=None).cast(pl.Boolean)
    if text.head(_SAMPLE_SIZE).str.to_lowercase().is_in(TRUTH).any():
        text = truth_as_digits(text)
    return parse_numbers(text, conventions.decimal, conventions.usual_mark)


def _are_codes(text: pl.Series) -> bool:
    """Digits that a number would not keep: 007, or more than a 64-bit integer holds."""
    has_marks = (part.str.contains("[.,]").any() for part in (text.head(_SAMPLE_SIZE), text))
    return not any(has_marks) and text.str.contains(_CODES).any()


def _are_categories(text: pl.Series, strays: pl.Series) -> bool:
    """A few levels that all recur, such as 1, 2, 3 and "4+", rather than a slip among numbers."""
    recurring = len(strays) >= max(3, 0.02 * len(text))
    return recurring and text.n_unique() <= 20 and not strays.str.starts_with("#").any()
