"""A result put into words, once, for the terminal, the notebook and the report page."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module

from bestwhere.results import Result

MOST_ROWS = 40


@dataclass(frozen=True)
class Grid:
    """A table of formatted cells. Every string is plain text, never markup."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    # One letter a column: "l" for words, "r" for numbers.
    align: str
    note: str = ""


@dataclass(frozen=True)
class Summary:
    title: str
    # A sentence or two that someone without statistics can act on.
    answer: str
    grids: tuple[Grid, ...]
    cautions: tuple[str, ...]
    # Paragraphs, shown on the report page only.
    method: tuple[str, ...] = ()
    # The Python call that reproduces the result.
    call: str = ""


def summarise(result: Result) -> Summary:
    return import_module(f"bestwhere.report.summaries.{result.kind}").summarise(result)


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e12 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if math.isfinite(share) else number(share)


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):.6g}%"


def confidence(alpha: float) -> str:
    return f"{level(alpha)} confidence"


def level_in_each(alpha: float, part: str) -> str:
    return f"The {level(alpha)} level holds in each {part}, not in all at once."


def aic_gap(value: float) -> str:
    return f"{value:,.1f}" if value < 1e12 else number(value)


def span(low: float, high: float, digits: int = 4) -> str:
    return f"{number(low, digits)} to {number(high, digits)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def not_shown(total: int, noun: str, which: str = "first") -> str:
    """A note for a table of `total` rows that was cut to `MOST_ROWS`."""
    if total <= MOST_ROWS:
        return ""
    return f"These are the {which} {MOST_ROWS} of {total:,} {noun}s; `to_dict()` has them all."


def sentences(*parts: object) -> str:
    """The parts that are not empty or false."""
    return " ".join(str(part) for part in parts if part)


def pvalue(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def spoken(names: Iterable[object], most: int = 6) -> str:
    """Names as in a sentence: "a, b and c", or "a, b and 9 others"."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
