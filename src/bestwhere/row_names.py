"""Rewording errors about a row, which the library counts from 0 in the table it was given."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bestwhere.errors import InputError

# Quoted text is matched first, so that a cell or a name which says "row 5" is left alone.
_ROW = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(?<!file's )\b[Rr]ow (\d+(?:,\d{3})*)""")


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
        return row[0].upper() + row[1:] if found[0].startswith("R") else row

    return _ROW.sub(reword, message)
