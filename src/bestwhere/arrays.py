"""Type names, and the few operations on rows that all the numerical code shares."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None
# A column's name as the user gave it, or its position in a bare array.
Name: TypeAlias = Hashable


def rows_by_code(codes: Ints, n_codes: int) -> list[Ints]:
    """The rows of each region, group or class, in their original order."""
    # NumPy sorts 16-bit keys in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(n_codes)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=n_codes))[:-1])


def effective_size(weights: Floats, counts: Floats | None = None) -> float:
    """Kish's (Σw)² / Σw², with each row repeated `counts` times."""
    scaled = weights / weights.max()
    mass = scaled if counts is None else scaled * counts
    return float(mass.sum() ** 2 / (mass @ scaled))
