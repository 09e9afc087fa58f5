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
        # The usual file needs no more than its first two rows read.
        is_second = len(seen) == 2 and _has_number(cells) and _width(cells) == _width(seen[0]) > 2
        if is_second and found[0] == len(wanted) > 0:
            return 0
        found.append(count_found(cells, wanted) if wanted else 0)

    by_shape = _by_shape(seen)
    if by_shape is None or not any(found):
        return by_shape
    top = found.index(max(found))
    # Notes may list the names too. The header then follows them at once, or is wider.
    for position in range(top + 1, len(seen)):
        if _has_number(seen[position]):
            break
        follows = not any(map(_width, seen[top + 1 : position]))
        if found[position] == found[top] and (
            follows or _width(seen[position]) > _width(seen[top])
        ):
            top = position
    # A row of data can hold the name asked for by chance.
    is_data = top > by_shape and _has_number(seen[top]) and not _has_number(seen[by_shape])
    return by_shape if is_data and _width(seen[top]) <= _width(seen[by_shape]) else top


def _by_shape(rows: list[Sequence[str]]) -> int | None:
    """The first row that is as wide as most."""
    widths = {position: width for position, cells in enumerate(rows) if (width := _width(cells))}
    if not widths:
        return None
    usual = median_low(widths.values())
    first = next(position for position, width in widths.items() if width >= usual)
    above = max((position for position in widths if position < first), default=None)
    if above is None or not _has_number(rows[first]):
        return first
    # Decimal commas, or row names, make the data wider than their header.
    return (
        above if are_numbers(rows[first]) or (above == first - 1 and widths[above] > 1) else first
    )


def _has_number(cells: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in cells)


def are_numbers(cells: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(cell.strip()) for cell in cells if cell.strip())


def _width(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)
