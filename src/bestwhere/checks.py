"""Checks of per-row values, shared by every public call. Those of options are in `errors`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bestwhere.arrays import Bools, Floats, Ints, Name
from bestwhere.errors import InputError, listing

REMOVE_THE_ROW = "Correct it, or remove that row for every model."


def check_finite(values: Floats, names: Sequence[Name], remedy: str, noun: str = "Column") -> None:
    """Refuse a NaN or infinity in (rows, columns). `noun` goes before the column's name."""
    finite = np.isfinite(values)
    if finite.all():
        return
    column = int(finite.all(axis=0).argmin())
    row, others = int(finite[:, column].argmin()), np.count_nonzero(~finite[:, column]) - 1
    fault = "missing" if np.isnan(values[row, column]) else "infinite"
    more = f" and unusable in {others:,} more" if others else ""
    raise InputError(f"{noun} {names[column]!r} is {fault} in row {row}{more}. {remedy}")


def check_length(values: Floats | Ints, noun: str, n_rows: int) -> None:
    if values.ndim != 1:
        raise InputError(f"The {noun}s have shape {values.shape}. Give one for each row.")
    if len(values) != n_rows:
        raise InputError(
            f"There are {len(values):,} {noun}s for {n_rows:,} rows. Give one for each row."
        )


def check_weights(weights: Floats, noun: str = "weight", *, partial: bool = False) -> None:
    """Finite, not negative and, unless these are only some of the rows, not all 0."""
    usable = np.isfinite(weights) & (weights >= 0)
    if not usable.all():
        row = int(usable.argmin())
        value = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError(
            f"The {noun} in row {row} is {value}. Give every row a finite {noun} of 0 or more."
        )
    if len(weights) and not partial and not weights.any():
        raise InputError(f"Every {noun} is 0. Give some rows a positive {noun}.")


def check_counts(counts: Floats) -> None:
    check_weights(counts, "count")
    if (fractional := counts != np.round(counts)).any():
        row = int(fractional.argmax())
        raise InputError(
            f"The count in row {row} is {counts[row]:g}, not a whole number. "
            "Pass sampling weights as `weights=`."
        )


@dataclass(frozen=True, eq=False)
class Dropped:
    """What `missing="drop"` removed. Those of different rows add up."""

    count: int
    n_rows: int
    # Whether each column lacks a value somewhere.
    lacking: Bools

    def __add__(self, other: "Dropped") -> "Dropped":
        return Dropped(
            self.count + other.count, self.n_rows + other.n_rows, self.lacking | other.lacking
        )

    def cautions(self, names: Sequence[Name], actual: Name | None = None) -> list[str]:
        if not self.count:
            return []
        lacking = list(compress(names, self.lacking))
        flatters = " That flatters a model that fails on hard rows." * (lacking != [actual])
        return [
            f"Dropped {self.count:,} of {self.n_rows:,} rows for every model, because of missing "
            f"or infinite values in {listing(lacking, 5)}.{flatters}"
        ]


def complete_rows(*blocks: Floats) -> tuple[Ints | None, Dropped]:
    """The rows that are finite in every (rows, columns) block, or None if all are."""
    finite = [np.isfinite(block) for block in blocks]
    complete = np.logical_and.reduce([own.all(axis=1) for own in finite])
    lacking = ~np.concatenate([own.all(axis=0) for own in finite])
    dropped = Dropped(int(np.count_nonzero(~complete)), len(complete), lacking)
    return np.flatnonzero(complete) if dropped.count else None, dropped
