"""Finding the header among titles and notes, and the columns asked for in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from statistics import median_low

SEARCHED_ROWS = 50

_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


def fold(name: str) -> str:
    """A name without the differences that people do not see or mean."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split()).removeprefix("'")


def is_pattern(name: object) -> bool:
    return isinstance(name, str) and any(wildcard in name for wildcard in "*?[")


class Names:
    """Looks up a name as typed: exactly, else in any letter case, else as a pattern."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._folded.setdefault(fold(name), []).append(position)

    def named(self, asked: str) -> list[int]:
        alike = self._folded.get(fold(asked), [])
        return [position for position in alike if self._names[position] == asked] or alike

    def matching(self, asked: str) -> list[int]:
        if (named := self.named(asked)) or not is_pattern(asked):
            return named
        names = [(position, name.strip()) for position, name in enumerate(self._names) if name]
        return [position for position, name in names if fnmatchcase(name, asked)] or [
            position for position, name in names if fnmatchcase(fold(name), fold(asked))
        ]


def count_found(cells: Sequence[str], wanted: Sequence[str]) -> int:
    names = Names(cells)
    return sum(bool(names.matching(name)) for name in wanted)


def find_header(rows: Iterable[Sequence[str]], wanted: Sequence[str]) -> int | None:
    """The position of the row that names the columns, or None if every row is blank."""
    # A bare * would be found in a title too.
    wanted = [name for name in wanted if name.strip("*")]
    seen: list[Sequence[str]] = []
    found: list[int] = []
    for cells in rows:
        seen.append(cells)
        matches = list(map(Names(cells).matching, wanted)) if wanted else []
        if all(matches) and sum(map(len, matches)) > 1:
            return len(seen) - 1
        found.append(sum(map(bool, matches)))

    widths = {position: width for position, cells in enumerate(seen) if (width := _width(cells))}
    if not widths:
        return None
    usual = median_low(widths.values())
    if any(found):
        # A title may repeat the one name asked for, but it is narrower than the table.
        return max(widths, key=lambda position: (found[position], widths[position] >= usual))
    first = next(position for position, width in widths.items() if width >= usual)
    above = [position for position in widths if position < first]
    # Decimal commas make the rows of a single column look wider than their header.
    return above[-1] if above and are_numbers(seen[first]) else first


def are_numbers(cells: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(cell.strip()) for cell in cells if cell.strip())


def _width(cells: Sequence[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)
