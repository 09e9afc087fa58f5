"""Options that the commands share, and lists as they are typed."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter, Token

from bestwhere.errors import InputError

COLUMNS, METHOD, OUTPUT, READING = map(
    Group.create_ordered, ("Columns", "Method", "Output", "Reading the file")
)

_ITEM = re.compile(r'\s*"([^"]*)"\s*(?:,|$)|((?:\([^()]*\)|\[[^\[\]]*\]|[^,])+)')


def split_list(text: str) -> list[str]:
    """Split at commas, except inside brackets or double quotes: ARIMA(1,1,1) is one name."""
    items = (quoted or bare.strip() for quoted, bare in _ITEM.findall(text))
    return [item for item in items if item]


def _join_lists(_: Any, tokens: Sequence[Token]) -> list[str]:
    return [item for token in tokens for item in split_list(token.value)]


def given(**options: Any) -> dict[str, Any]:
    """The options that were typed. The library's own defaults serve for the rest."""
    return {name: value for name, value in options.items() if value is not None}


LISTED = Parameter(converter=_join_lists, json_list=False, metavar="A,B")
File: TypeAlias = Annotated[str, Parameter(allow_leading_hyphen=True)]
Column: TypeAlias = Annotated[str | None, Parameter(group=COLUMNS, metavar="COLUMN")]
Columns: TypeAlias = Annotated[list[str] | None, LISTED, Parameter(group=COLUMNS)]
Word: TypeAlias = Annotated[str | None, Parameter(group=METHOD, metavar="WORD")]
Number: TypeAlias = Annotated[float | None, Parameter(group=METHOD, metavar="NUMBER")]
Count: TypeAlias = Annotated[int | None, Parameter(group=METHOD, metavar="N")]
Seed: TypeAlias = Annotated[Count, Parameter(alias="--seed")]
Scheduler: TypeAlias = Annotated[str | None, Parameter(group=METHOD, metavar="ADDRESS")]
Destination: TypeAlias = Annotated[
    str | None, Parameter(group=OUTPUT, metavar="FILE", allow_leading_hyphen=True)
]


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class Reading:
    sheet: str | None = None
    "A workbook's sheet, by name or counted from 1. By default, the one with the columns."

    separator: str | None = None
    "The character between cells, or tab or space. By default, the one in the header."

    encoding: str | None = None
    "Needed for anything but UTF-8, UTF-16 and Windows-1252."

    decimal: str | None = None
    "The decimal mark, . or , for when the file leaves 1.001 open."

    dates: Literal["day-first", "month-first", "year-first"] | None = None
    "The order in dates, for when a column leaves 03/04/2020 open."

    footer: int | None = None
    "How many rows to leave out at the end, such as a row of totals."


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True, kw_only=True)
class Output:
    json: bool = False
    "Print the result as JSON and nothing else."

    report: Destination = None
    "Also write one self-contained HTML page."

    save: Destination = None
    "Also save the result as JSON, for bestwhere apply."


DEFAULT_READING, DEFAULT_OUTPUT = Reading(), Output()


def is_streamed(file: str, reading: Reading, *asked: object) -> bool:
    """Whether the file is read a piece at a time. `asked` are the options that say it should be."""
    from bestwhere.tables.streams import is_large, is_streamable

    is_asked = any(option is not None for option in asked)
    if not (is_streamable(file) if is_asked else is_large(file)):
        return False
    for option in given(**asdict(reading)):
        raise InputError(f"`{option}=` does not apply to streamed Parquet files. Leave it out.")
    return True
