"""Feature columns as arrays, with what is needed to speak of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from bestwhere.arrays import Ints, Name

# Floats for an ordered feature, integer codes for the others.
Column: TypeAlias = np.ndarray[Any, Any]

# The code of a missing category. One never seen in training has the code len(categories).
MISSING = -1


@dataclass(frozen=True)
class Feature:
    name: Name
    kind: Literal["number", "date", "category", "boolean"]
    categories: tuple[str, ...] = ()
    # Whether the dates came with a time zone, and so are held as instants in UTC.
    in_utc: bool = False
    # Whether the numbers came as integers, which SQL can compare as they stand.
    is_whole: bool = False
    # Whether the numbers are the seconds in a duration, or since midnight.
    is_duration: bool = False

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("number", "date")


@dataclass(frozen=True, eq=False)
class Features:
    """Ordered features are float64 with NaN for missing, dates in microseconds since 1970.

    The others are integer codes into `Feature.categories`.
    """

    schema: tuple[Feature, ...]
    # By position in the schema. New rows bring only the columns that a map uses.
    columns: Mapping[int, Column]
    n_rows: int
    # A subset is gathered one column at a time, so that the table is never copied whole.
    rows: Ints | None = None

    def column(self, index: int) -> Column:
        values = self.columns[index]
        return values if self.rows is None else values[self.rows]

    def take(self, rows: Ints) -> "Features":
        return replace(self, n_rows=len(rows), rows=rows if self.rows is None else self.rows[rows])

    def joined(self, other: "Features") -> "Features":
        """These features, then those of `other`, for the same rows."""
        columns = {index: self.column(index) for index in self.columns}
        columns |= {len(self.schema) + index: other.column(index) for index in other.columns}
        return Features(self.schema + other.schema, columns, self.n_rows)
