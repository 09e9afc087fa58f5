"""The library's messages in the command line's terms: flags, and the file's own row numbers."""

import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from bestwhere.errors import InputError

# The command as it was typed, for a report to show.
typed_call: ContextVar[str] = ContextVar("typed_call", default="")

_OPTION = re.compile(r"`(\w+)=([^`]*)`")
# Quoted text is matched first, so that a cell or a name which says "row 5" is left alone.
_ROW = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|(?<!file's )\b[Rr]ow (\d+(?:,\d{3})*)(?: of the data)?"""
)
_FLAGS = {
    "region": "--above and --below",
    "weights": "--weight",
    "higher_is_better=False": "--lower-is-better",
}


def respell(message: str) -> str:
    """`missing="drop"` becomes --missing drop."""
    return _OPTION.sub(_as_flag, message)


def _as_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    if special := _FLAGS.get(f"{name}={value}") or _FLAGS.get(name):
        return special
    flag = "--" + name.replace("_", "-")
    if value in ("", "True"):
        return flag
    typed = re.sub(r"""[][{}"']|(?<=[,:]) """, "", value).replace(":", "=")
    return f"{flag} {shlex.quote(typed)}"


@contextmanager
def naming_rows(name_row: Callable[[int, InputError], str]) -> Iterator[None]:
    """Reword errors about a row of the table, which the library counts from 0."""

    try:
        yield
    except InputError as error:
        cause = error
        raise InputError(renumber(str(error), lambda row: name_row(row, cause))) from error


def renumber(message: str, name_row: Callable[[int], str]) -> str:
    def reword(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        row = name_row(int(found[1].replace(",", "")))
        return row.capitalize() if found[0].startswith("R") else row

    return _ROW.sub(reword, message)


def print_error(message: str) -> None:
    print_note(f"Error: {message}")


def print_note(message: str) -> None:
    """One line on standard error, whatever the names in it hold."""
    from bestwhere.report.terminal import plain

    print(plain(respell(message)).plain, file=sys.stderr)
