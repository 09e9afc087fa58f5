"""Dates and times as people write them. The order of day and month is never guessed."""

import re

import polars as pl

from bestwhere.tables.numbers import UnreadableError

ORDERS = ("day-first", "month-first", "year-first")

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[-/. ]+{_MONTH}[-/., ]+\d\d(?:\d\d)?|{_MONTH}[-/. ]+(?:\d\d?[-/., ]+)?\d{{4}}"
    r"|\d{4}-(?:0[1-9]|1[0-2])"
)
_STAMP = (
    rf"^(?<day>{_DAY})(?:(?:T|,? +)(?<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)"
    r" ?(?<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$"
)
# Formats of the day once its parts are joined by single spaces, each with the shape it reads.
_CERTAIN = {
    r"^\d{4} \d+ \d+$": "%Y %m %d",
    r"^\d+ [a-z]+ \d{4}$": "%d %B %Y",
    r"^\d+ [a-z]+ \d\d$": "%d %B %y",
    r"^[a-z]+ \d+ \d{4}$": "%B %d %Y",
}
_LONG, _SHORT = r"^\d\d? \d\d? \d{4}$", r"^\d\d? \d\d? \d\d$"
_BY_ORDER = {
    "day-first": {_LONG: "%d %m %Y", _SHORT: "%d %m %y"},
    "month-first": {_LONG: "%m %d %Y", _SHORT: "%m %d %y"},
    "year-first": {_SHORT: "%y %m %d"},
}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d(:\d\d)?(\.(?:\d{3}){1,3})?(Z|[-+][\d:]+)?")


def looks_dated(text: pl.Series) -> pl.Series:
    return text.str.contains(_STAMP)


def parse_dates(text: pl.Series, order: str | None) -> pl.Series:
    """Dates, or datetimes if any has a time; null where a cell is not one. Offsets become UTC."""
    if (stamps := parse_iso(text)) is not None:
        return stamps

    written = text.drop_nulls().unique(maintain_order=True)
    if written.is_empty():
        return text.cast(pl.Date)
    parts = written.str.extract_groups(_STAMP).struct.unnest()
    dates = _parse_days(written, parts["day"], order)
    if parts["clock"].null_count() < len(parts):
        dates = _add_times(written, parts.with_columns(day=dates))
    return dates.gather(text.cast(pl.Enum(written)).to_physical())


def parse_iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for ISO timestamps of one layout, which are often all distinct."""
    if text.is_empty() or not (iso := _ISO.fullmatch(text[0] or "")):
        return None
    joint, seconds, fraction, zone = iso.groups("")
    ending = (seconds and ":%S") + (fraction and f".%{len(fraction) - 1}f")
    ending += {"": "", "Z": "Z"}.get(zone, "%#z")
    form = f"%Y-%m-%d{joint}%H:%M{ending}"
    stamps = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    if stamps.null_count() > text.null_count() or has_short_year(stamps):
        return None
    return stamps.dt.replace_time_zone("UTC") if zone == "Z" else stamps


def has_short_year(dates: pl.Series) -> bool:
    """Polars' ISO parsers take 03-04-20 for a day in the year 3."""
    return (dates.to_frame().min().to_series().dt.year() < 1000).any()


def _parse_days(written: pl.Series, days: pl.Series, order: str | None) -> pl.Series:
    words = days.str.to_lowercase().str.replace_all("[-/., ]+", " ").str.replace("sept ", "sep ")
    # A month stands for its first day.
    words = words.str.replace(r"^(\d{4} \d+)$", "${1} 1").str.replace(r"^([a-z]+ \d{4})$", "1 ${1}")
    orders = [order] if order else ["day-first", "month-first"]
    # Only with dashes is a two-digit year commonly written first.
    if not order and days.str.contains(r"^\d\d-\d\d-\d\d$").any():
        orders.append("year-first")
    readings = {name: _read_days(words, _CERTAIN | _BY_ORDER[name]) for name in orders}
    fewest = min(reading.null_count() for reading in readings.values())
    (name, dates), *rivals = (item for item in readings.items() if item[1].null_count() == fewest)
    for rival, other in rivals:
        if not dates.equals(other):
            raise UnreadableError(
                written.filter(dates.ne_missing(other))[0],
                "a date that can be read in more than one order. "
                f'Name the order with `dates="{name}"` or `dates="{rival}"`.',
            )
    return dates


def _read_days(words: pl.Series, formats: dict[str, str]) -> pl.Series:
    dates = pl.repeat(None, len(words), dtype=pl.Date, eager=True)
    for shape, form in formats.items():
        fits = words.str.contains(shape).fill_null(False)
        if fits.any():
            dates = words.str.to_date(form, strict=False).zip_with(fits, dates)
    return dates


def _add_times(written: pl.Series, parts: pl.DataFrame) -> pl.Series:
    clock = pl.col("clock").fill_null("0:00").str.replace(" ", "")
    time = pl.coalesce(clock.str.to_time(form, strict=False) for form in _CLOCKS)
    stamp = pl.col("day").dt.combine(time, time_unit="us")
    if parts["zone"].null_count() == len(parts):
        return parts.select(stamp).to_series()

    local = written.filter(parts["zone"].is_null() & parts["day"].is_not_null())
    if len(local):
        raise UnreadableError(
            local[0], "which has no time zone while others do. Give all of them one, or none."
        )
    zone = pl.col("zone").str.replace("[A-Z]+", "+00").str.replace(":", "").str.pad_end(5, "0")
    hhmm = zone.cast(pl.Int64)
    offset = pl.duration(minutes=hhmm.sign() * (hhmm.abs() // 100 * 60 + hhmm.abs() % 100))
    return parts.select((stamp - offset).dt.replace_time_zone("UTC")).to_series()
