"""Rows reduced to weighted sums over a bounded number of units. Sums add across chunks of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import types

from bestwhere.arrays import Floats, Ints
from bestwhere.compiled import njit
from bestwhere.confidence.design import Design

# Only the slowest waves of a series are used, and this many units hold them well.
MOST_UNITS = 1024
# One of two equal models wins all of five rows in one sample out of 16.
FEWEST_ROWS = 6


@dataclass(frozen=True, eq=False)
class UnitSums:
    """One entry per unit: a run of consecutive rows or periods, or a group of whole clusters."""

    # Σ weight × loss, of shape (units, models).
    totals: Floats
    # Σ weight. Units without weight are allowed, and ignored.
    weights: Floats

    def add(self, losses: Floats, weights: Floats | None, units: Ints) -> None:
        """Add rows in place. `units` holds each row's unit, which must be one of these."""
        weights = np.broadcast_to(1.0, len(losses)) if weights is None else weights
        _add_rows(losses, weights, units.astype(np.int64, copy=False), self.totals, self.weights)

    def occupied(self) -> "UnitSums":
        used = self.weights > 0
        return self if used.all() else UnitSums(self.totals[used], self.weights[used])

    def means(self) -> Floats:
        # In one layout, so that every kind of table rounds alike.
        return np.einsum("ij->j", np.ascontiguousarray(self.totals)) / self.weights.sum()

    def shares(self, means: Floats) -> Floats:
        """Each unit's contribution to the error of each mean: (units, models)."""
        shares = np.multiply(self.weights[:, None], -means, out=np.empty_like(self.totals))
        shares += self.totals
        shares /= self.weights.sum()
        return shares


@dataclass(frozen=True, eq=False)
class LossSums:
    """All that a confidence set needs to know of the rows. Each table sums every row once."""

    # Rows of positive weight.
    n: int
    # In time order, or row order where there is neither time nor cluster; else None.
    in_time: UnitSums | None
    # In any order; None without clusters.
    by_cluster: UnitSums | None = None

    @property
    def tables(self) -> list[UnitSums]:
        return [table for table in (self.in_time, self.by_cluster) if table is not None]

    def mapped(self, change: Callable[[UnitSums], UnitSums]) -> "LossSums":
        in_time, by_cluster = self.in_time, self.by_cluster
        return LossSums(self.n, in_time and change(in_time), by_cluster and change(by_cluster))

    def shortfall(self) -> str:
        """Why these rows cannot measure sampling error, or "" if they can."""
        if self.n < FEWEST_ROWS:
            return {0: "no row has any weight", 1: "there is only one row"}.get(
                self.n, f"there are only {self.n} rows"
            )
        for table, unit in ((self.in_time, "period"), (self.by_cluster, "cluster")):
            if table is not None and np.count_nonzero(table.weights) < 2:
                return f"all the rows are from one {unit}"
        return ""


def sum_losses(losses: Floats, design: Design, most_units: int = MOST_UNITS) -> LossSums:
    """Reduce (rows, models) losses in one pass for each kind of dependence."""
    weights = design.weights
    counted = None if weights is None or weights.all() else weights > 0
    n = len(losses) if counted is None else int(np.count_nonzero(counted))

    def table(codes: Ints | None) -> UnitSums:
        if codes is None and weights is None and n <= most_units:
            return UnitSums(losses, np.ones(n))
        if codes is None:
            ranks = np.arange(n) if counted is None else np.maximum(np.cumsum(counted) - 1, 0)
            count = n
        else:
            ranks, count = _ranks(codes, codes if counted is None else codes[counted])
        length = max(1, -(-count // most_units))
        ranks //= length
        return sum_by_unit(losses, weights, ranks, max(1, -(-count // length)))

    ordered = design.period is not None or design.cluster is None
    return LossSums(
        n,
        table(design.period) if ordered else None,
        None if design.cluster is None else table(design.cluster),
    )


def sum_by_unit(losses: Floats, weights: Floats | None, units: Ints, n_units: int) -> UnitSums:
    """Sums of the rows by `units`, which holds each row's unit, from 0 to `n_units` − 1."""
    sums = UnitSums(np.zeros((n_units, losses.shape[1])), np.zeros(n_units))
    sums.add(losses, weights, units)
    return sums


def _ranks(codes: Ints, used: Ints) -> tuple[Ints, int]:
    """Each code's rank among those in use, and their number. Unused codes get any valid rank."""
    if not len(used):
        return np.zeros(len(codes), np.int64), 0
    span = int(codes.max()) + 1
    if span > 8 * len(codes):
        distinct = np.unique(used)
        return np.searchsorted(distinct[:-1], codes), len(distinct)
    seen = np.zeros(span, np.bool_)
    seen[used] = True
    ranks = np.maximum(np.cumsum(seen) - 1, 0)
    return ranks[codes], int(ranks[-1]) + 1


def _any_layout(kind: types.Type, dimensions: int) -> types.Array:
    return types.Array(kind, dimensions, "A", readonly=True)


# One signature for every memory layout, so that this compiles once.
@njit(
    types.void(
        _any_layout(types.float64, 2),
        _any_layout(types.float64, 1),
        _any_layout(types.int64, 1),
        types.float64[:, ::1],
        types.float64[::1],
    ),
    cache=True,
    nogil=True,
)
def _add_rows(losses: Floats, weights: Floats, units: Ints, totals: Floats, mass: Floats) -> None:
    for row in range(losses.shape[0]):
        unit, weight = units[row], weights[row]
        mass[unit] += weight
        for model in range(losses.shape[1]):
            totals[unit, model] += weight * losses[row, model]
