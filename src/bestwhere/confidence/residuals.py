"""Sums put in a form that keeps their digits: centred, scaled, and with copies set aside."""

from dataclasses import dataclass

import numpy as np

from bestwhere.arrays import Floats, Ints
from bestwhere.confidence.elimination import Elimination
from bestwhere.confidence.sums import LossSums, UnitSums

_ROUNDING = 16 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Residuals:
    """Models are in order of rising mean, and losses in units of `size`."""

    size: float
    # Each mean less the lowest, and a bound on its rounding error.
    gaps: Floats
    tie: Floats
    # For each model, the first that it equals up to a constant; usually itself.
    source: Ints
    distinct: Ints
    # Centred sums of the distinct models, less those of a typical one.
    sums: LossSums

    def restore(self, found: Elimination) -> Elimination:
        """Extend a result on the distinct models to all. Copies share it; worse copies leave."""
        if len(self.distinct) == len(self.source):
            return found
        slot = np.searchsorted(self.distinct, self.source)
        worse = self.gaps - self.gaps[self.source] > self.tie + self.tie[self.source]
        return Elimination(
            np.where(worse, 0.0, found.pvalues[slot]),
            np.where(worse, np.inf, found.statistics[slot]),
            found.margins[:, slot],
            np.lexsort((np.argsort(found.order)[slot], worse)),
            found.degrees_of_freedom,
        )


def residuals_of(sums: LossSums, means: Floats, ranked: Ints) -> Residuals:
    """`ranked` puts the models of `sums` and `means` in order of rising mean."""
    magnitudes = sums.tables[0].magnitudes()
    size = float(np.sort(magnitudes)[(len(means) - 1) // 2] or magnitudes.max() or 1.0)
    tie = _ROUNDING / size * magnitudes[ranked]
    centred = sums.mapped(lambda table: table.centred(size))
    source = _originals([table.totals for table in centred.tables], ranked, tie)
    distinct = np.flatnonzero(source == np.arange(len(source)))

    # What all models share is removed by subtracting one of them. A wild one would swamp the rest.
    first, columns = centred.tables[0].totals, ranked[distinct]
    spreads = np.einsum("ij,ij->j", first, first)[columns]
    typical = columns[np.argsort(spreads, kind="stable")[(len(columns) - 1) // 2]]

    def relative(table: UnitSums) -> UnitSums:
        totals = table.totals.take(columns, axis=1)
        totals -= table.totals[:, typical, None]
        return UnitSums(totals, table.weights)

    gaps = (means[ranked] - means[ranked[0]]) / size
    return Residuals(size, gaps, tie, source, distinct, centred.mapped(relative))


def _originals(tables: list[Floats], ranked: Ints, rounding: Floats) -> Ints:
    """For each of the `ranked` columns, the first from which it differs by rounding alone.

    `rounding` bounds a column's error in Euclidean norm. Columns that close stay close along any
    direction, so one sort finds the few pairs worth comparing in full.
    """
    residuals = tables[0] if len(tables) == 1 else np.vstack(tables)
    # Irregular, so that no pattern in the rows is blind to it, and of norm below one.
    golden = np.arange(1.0, len(residuals) + 1) ** 2 * 0.6180339887498949
    marks = ((golden - np.rint(golden)) @ residuals)[ranked] / len(residuals) ** 0.5
    by_mark = np.argsort(marks, kind="stable")
    marks, slack = marks[by_mark], rounding[by_mark]
    apart = marks[1:] - marks[:-1] > slack[1:] + slack[:-1]
    source = np.arange(len(ranked))
    if apart.all():
        return source
    for run in np.split(by_mark, np.flatnonzero(apart) + 1):
        run.sort()
        while len(run) > 1:
            columns = residuals[:, ranked[run]]
            distances = np.linalg.norm(columns - columns[:, :1], axis=0)
            same = distances <= rounding[run] + rounding[run[0]]
            same[0] = True
            source[run[same]] = run[0]
            run = run[~same]
    return source
