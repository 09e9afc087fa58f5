"""Sums that a pass over the rows fills in. Those of different rows add up."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.sums import MOST_UNITS, LossSums, UnitSums, sum_by_unit
from bestwhere.regions.outcomes import Outcomes, Savings

# Each row's unit in time and among the clusters, or None where there is no such thing.
Units: TypeAlias = Sequence[Ints | None]

# Several tallies of this many numbers are alive at once: about two for each thread.
MOST_NUMBERS = 4_000_000
_FEWEST_UNITS = 64


def units_for(n_parts: int, n_columns: int) -> int:
    return min(max(MOST_NUMBERS // (n_parts * (n_columns + 1)), _FEWEST_UNITS), MOST_UNITS)


@dataclass(frozen=True)
class UnitRuns:
    """Cuts the ranks in time and among the clusters into runs of equal length."""

    # How many ranks there are of each kind, or 0.
    counts: tuple[int, int]
    n_units: int

    def units(self, ranks: Units) -> Units:
        return [
            None
            if own is None
            else own
            if count <= self.n_units
            else own // -(-count // self.n_units)
            for own, count in zip(ranks, self.counts, strict=True)
        ]

    def tally(self, n_parts: int, n_columns: int) -> "Tally":
        return Tally(n_parts, [min(count, self.n_units) for count in self.counts], n_columns)


class Tally:
    """Weighted sums by part of the rows, such as a region, and by unit within each part."""

    def __init__(self, n_parts: int, n_units: Sequence[int], n_columns: int) -> None:
        self.n_parts = n_parts
        self.tables = [
            UnitSums(np.zeros((n_parts * count, n_columns)), np.zeros(n_parts * count))
            if count
            else None
            for count in n_units
        ]
        # By part: the rows, those of them without weight, and the loss of the models' average.
        self.rows = np.zeros(n_parts, dtype=np.int64)
        self.weightless = np.zeros(n_parts, dtype=np.int64)
        self.average = UnitSums(np.zeros((n_parts, 1)), np.zeros(n_parts))

    def add(self, values: Floats, weights: Floats | None, part: Ints, units: Units) -> None:
        for table, unit in zip(self.tables, units, strict=True):
            if table is not None and unit is not None:
                table.add(values, weights, part * (len(table.weights) // self.n_parts) + unit)
        np.add.at(self.rows, part, 1)
        if weights is not None and not weights.all():
            np.add.at(self.weightless, part[weights == 0], 1)

    def add_average(self, outcomes: Outcomes, part: Ints) -> None:
        if (losses := outcomes.losses_of_average()) is not None:
            self.average.add(losses[:, None], outcomes.design.weights, part)

    def __iadd__(self, other: "Tally") -> "Tally":
        for own, more in zip(
            (*self.tables, self.average), (*other.tables, other.average), strict=True
        ):
            if own is not None and more is not None:
                own.totals[...] += more.totals
                own.weights[...] += more.weights
        self.rows += other.rows
        self.weightless += other.weightless
        return self

    def sums(self, parts: slice = slice(None)) -> LossSums:
        """Of these parts together."""

        def joined(table: UnitSums) -> UnitSums:
            totals = table.totals.reshape(self.n_parts, -1, table.totals.shape[1])
            weights = table.weights.reshape(self.n_parts, -1)
            return UnitSums(totals[parts].sum(axis=0), weights[parts].sum(axis=0))

        n = int(self.rows[parts].sum() - self.weightless[parts].sum())
        return LossSums(n, *self.tables).mapped(joined)

    def riffled(self, factors: Floats) -> "Tally":
        """Each part spread evenly over the units in time, with its weight times its factor.

        In a table sorted by part, the steps from part to part would pass for slow waves.
        """
        table, riffled = self.tables[0], copy.deepcopy(self)
        assert table is not None
        weights = table.weights.reshape(self.n_parts, -1)
        n_units, whole = weights.shape[1], weights.sum(axis=1, keepdims=True)
        middles = (weights.cumsum(axis=1) - weights / 2) / np.where(whole > 0, whole, 1)
        units = (middles * n_units).astype(np.intp).clip(max=n_units - 1)
        units += n_units * np.arange(self.n_parts)[:, None]
        values = np.column_stack([table.totals, table.weights])
        sums = sum_by_unit(values, factors.repeat(n_units), units.ravel(), units.size).totals
        riffled.tables[0] = UnitSums(sums[:, :-1], sums[:, -1])
        riffled.average.totals[:, 0] *= factors
        riffled.average.weights[:] *= factors
        return riffled

    def savings(self, best: int, models: Ints) -> Savings:
        """What using each part's model saves over `best`. Parts with −1 are not judged."""
        parts = np.flatnonzero(models >= 0)

        def saved(table: UnitSums) -> UnitSums:
            totals = table.totals.reshape(self.n_parts, -1, table.totals.shape[1])
            single, chosen = totals[parts, :, best], totals[parts, :, models[parts]]
            return UnitSums(
                np.column_stack([(single - chosen).sum(axis=0), single.sum(axis=0)]),
                table.weights.reshape(self.n_parts, -1)[parts].sum(axis=0),
            )

        n_rows, weight = int(self.rows[parts].sum()), self.average.weights[parts].sum()
        sums = LossSums(n_rows - int(self.weightless[parts].sum()), *self.tables).mapped(saved)
        average = float(self.average.totals[parts].sum() / weight) if weight else None
        return Savings(sums, n_rows, average)
